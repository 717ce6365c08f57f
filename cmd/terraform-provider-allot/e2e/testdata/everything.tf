# Every resource and data source, in spellings that the cluster does not use. With "second", each that can be updated is.
variable "second" { default = false }

locals {
  v    = var.second ? "2" : "1"
  note = var.second ? null : "first"
}

resource "allot_space" "it" {
  name        = "lab${local.v}"
  description = local.note
}

resource "allot_block" "it" {
  space = allot_space.it.name
  name  = "site${local.v}"
  cidrs = concat(["10.1.0.0/16", "10.0.0.0/16"], var.second ? ["10.8.0.0/16"] : [])
}

resource "allot_block" "child" {
  space         = allot_space.it.name
  name          = "rack"
  parent        = allot_block.it.name
  prefix_length = 20
  growth        = { grow_from = allot_block.it.name, grow_by = 20, keep_free = "/28", shrink_after = "15m" }
}

resource "allot_pool" "it" {
  space  = allot_space.it.name
  name   = "vlans${local.v}"
  kind   = "vlan"
  ranges = ["150-199", "100-149"]
}

resource "allot_pool" "macs" {
  space  = allot_space.it.name
  name   = "macs"
  kind   = "mac"
  ranges = ["02:00:5E:00:00:00-02:00:5E:00:00:FF"]
}

resource "allot_policy" "it" {
  space       = allot_space.it.name
  name        = "edges${local.v}"
  offsets     = ["-3..-2", "2"]
  last_octets = var.second ? null : [255, 0]
}

resource "allot_network" "it" {
  space       = allot_space.it.name
  name        = "prod${local.v}"
  vlan_pool   = allot_pool.it.name
  labels      = var.second ? null : { tier = "front" }
  ipv4_growth = { grow_from = allot_block.child.name, grow_by = 26, grow_labels = { grown = "yes" } }
}

resource "allot_subnet" "it" {
  space         = allot_space.it.name
  name          = "web${local.v}"
  block         = allot_block.child.name
  prefix_length = var.second ? 23 : 24
  network       = allot_network.it.name
  policy        = allot_policy.it.name
  cooldown      = var.second ? null : "1d"
  options = {
    dhcp_lease_time = "90m"
    mtu             = var.second ? null : 9000
    routes          = var.second ? null : [{ destination = "10.9.0.0/16" }]
  }
}

resource "allot_subnet" "six" {
  space    = allot_space.it.name
  name     = "six"
  cidr     = "2001:0DB8:0::/64"
  gateway  = var.second ? null : "2001:DB8::00FE"
  vlan     = var.second ? null : 7
  strategy = var.second ? null : "lowest"
  exclude  = ["2001:DB8::20-2001:DB8::2F", "2001:DB8::10/124"]
  options  = { dns_servers = ["2001:DB8::0053"], search_domains = ["Example.NET"] }
}

resource "allot_address" "it" {
  space    = allot_space.it.name
  subnet   = allot_subnet.it.name
  owner    = "vm${local.v}"
  hostname = var.second ? null : "VM.example.net"
  mac      = var.second ? null : "AA-BB-CC-00-00-01"
}

resource "allot_address" "six" {
  space       = allot_space.it.name
  subnet      = allot_subnet.six.name
  address     = "2001:DB8:0::0099"
  owner       = "router"
  mac_pool    = allot_pool.macs.name
  members     = [{ owner = "r2" }, { owner = "r1", interface = "eth0" }]
  description = local.note
}

resource "allot_address" "spare" {
  space   = allot_space.it.name
  network = allot_subnet.it.network
  owner   = "spare"
}

resource "allot_address" "floating" {
  space    = allot_space.it.name
  subnet   = allot_subnet.it.name
  owner    = "nat"
  floating = true
}

resource "allot_floating_attachment" "it" {
  space         = allot_space.it.name
  address       = allot_address.floating.address
  fixed_space   = allot_space.it.name
  fixed_address = var.second ? allot_address.spare.address : allot_address.it.address
}

resource "allot_reservation" "it" {
  space       = allot_space.it.name
  subnet      = allot_subnet.it.name
  mac         = "AABB.CC00.0002"
  description = local.note
}

resource "allot_reservation" "range" {
  space   = allot_space.it.name
  subnet  = allot_subnet.six.name
  address = "2001:DB8::100-2001:DB8::1FF"
}

resource "allot_claim" "it" {
  space       = allot_space.it.name
  network     = allot_subnet.it.network
  owner       = "pod"
  host        = var.second ? "h1" : null
  description = local.note
}

resource "allot_token" "it" {
  name        = "ci"
  role        = "tenant-admin"
  ttl         = "90d"
  description = "for the pipeline"
  scope       = { owner_prefixes = ["ci-"] }
}

data "allot_space" "it" { name = allot_space.it.name }

data "allot_block" "it" {
  space = allot_block.it.space
  name  = allot_block.it.name
}

data "allot_network" "it" {
  space = allot_network.it.space
  name  = allot_network.it.name
}

data "allot_subnet" "it" {
  space = allot_subnet.six.space
  name  = allot_subnet.six.name
}

data "allot_policy" "it" {
  space = allot_policy.it.space
  name  = allot_policy.it.name
}

data "allot_pool" "it" {
  space = allot_network.it.space
  name  = allot_network.it.vlan_pool
}

data "allot_reservation" "it" {
  space   = allot_reservation.it.space
  address = allot_reservation.it.address
}

data "allot_claim" "it" {
  space = allot_claim.it.space
  owner = allot_claim.it.owner
}

data "allot_address" "it" {
  space   = allot_address.six.space
  address = allot_address.six.address
}

data "allot_addresses" "it" {
  space = allot_address.six.space
  owner = allot_address.six.owner
}

data "allot_subnets" "it" {
  space   = allot_subnet.it.space
  network = allot_subnet.it.network
}

data "allot_search" "it" { query = allot_address.six.owner }

data "allot_free_prefixes" "it" {
  space         = allot_block.child.space
  block         = allot_block.child.parent
  prefix_length = 16
}

output "found" {
  value = join(" ", [
    data.allot_space.it.tenant, data.allot_block.it.cidrs[0], data.allot_network.it.vlan, data.allot_subnet.it.gateway,
    length(data.allot_policy.it.offsets), data.allot_pool.it.usage.used, data.allot_reservation.it.mac, data.allot_claim.it.state,
    data.allot_address.it.mac, data.allot_addresses.it.allocations[0].address, data.allot_subnets.it.subnets[0].cidr,
    data.allot_search.it.results[0].name, data.allot_free_prefixes.it.cidrs[0],
  ])
}
