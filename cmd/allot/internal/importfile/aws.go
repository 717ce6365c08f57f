package importfile

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

// This file reads a VPC, a subnet or a network interface from a row, or from the JSON that aws_json.go has made into one.

type awsKind int

const (
	awsVPC awsKind = iota
	awsSubnet
	awsInterface
)

// awsResource waits for [Join].
type awsResource struct {
	at                   Place
	kind                 awsKind
	id, vpc              string
	name, description    string
	labels               map[string]string
	owner, mac, hostname string
	// prefixes are, for an interface, its addresses and the prefixes delegated to it.
	prefixes []netip.Prefix
	// available is how many IPv4 addresses of a subnet are free, or none.
	available int64
}

// awsKept is how many addresses of a subnet AWS keeps: the first four and the last.
const awsKept = 5

var (
	awsID = regexp.MustCompile(`^(vpc|subnet|eni)-[0-9A-Za-z]{1,40}\b`)

	awsPrefixTitles  = strings.Fields("cidrblock ipv4cidr ipv4cidrblock subnetcidr cidr ipv6cidr ipv6cidrblock")
	awsAddressTitles = strings.Fields("privateipaddress primaryprivateipv4address secondaryprivateipv4addresses ipv6address " +
		"ipv6addresses ipv4prefix ipv6prefix ipv4prefixdelegation ipv6prefixdelegation")
	awsLabels = map[string][]string{
		"availability-zone": {"availabilityzone", "az"}, "account": {"ownerid", "accountid"}, "region": {"region"},
	}
)

var awsTable = &tableSource{
	titles: [][]string{
		{"subnetid", "cidrblock"}, {"subnetid", "ipv4cidr"}, {"subnetid", "ipv4cidrblock"}, {"subnetid", "ipv6cidrblock"},
		{"subnetid", "cidr", "availabilityzone"}, {"subnetid", "cidr", "az"}, {"subnetid", "subnetcidr", "vpcid"},
		{"vpcid", "cidrblock"}, {"vpcid", "ipv4cidr"}, {"vpcid", "cidr"}, {"cidrblock", "availabilityzone"},
		{"networkinterfaceid", "privateipaddress"}, {"networkinterfaceid", "primaryprivateipv4address"},
	},
	read: func(s *recordSet, cell func(...string) string) {
		s.notes.add("read as a table from AWS, with only its IDs, prefixes, addresses, names, descriptions, zones and accounts", "")
		s.mention("", "Gateway", cell("gateway"))
		s.mention("", "Reserved", cell("reserved", "exclude"))
		s.readAWSResource(cell, map[string]string{})
	},
}

// readAWSResource takes over labels.
func (f *File) readAWSResource(cell func(...string) string, labels map[string]string) {
	r := &awsResource{
		at: f.at, vpc: f.awsID("vpc", cell("vpcid", "vpc")), labels: labels, available: none,
		name: cell("name", "subnetname", "nametag", "tagname"),
	}
	r.description, _ = cutAt(asDescription(cell("description")+"\n\n"+cell(remarkTitles...)), maxDescriptionBytes)
	subnet, titles := f.awsID("subnet", cell("subnetid")), awsPrefixTitles
	switch r.id = f.awsID("eni", cell("networkinterfaceid")); {
	case r.id != "":
		r.kind, titles = awsInterface, awsAddressTitles
		r.owner, r.hostname = oneLine(cmp.Or(cell("instanceid"), r.id)), oneLine(cell("privatednsname"))
		if mac := cell("macaddress"); mac != "" {
			var err error
			r.mac, err = normalizeMAC(mac)
			f.check("MacAddress", err)
		}
		setLabel(labels, "name", r.name)
		setLabel(labels, "public-ip", cell("publicip", "publicipv4address"))
	case subnet != "" || r.vpc == "" || cell("availabilityzone", "az", "subnetname", "availableipaddresscount") != "":
		r.kind, r.id = awsSubnet, subnet
		setLabel(labels, "subnet-id", subnet)
		if count, err := parseWhole(cell("availableipaddresscount", "availableipv4addresses"), 0, 1<<32); err == nil {
			r.available = count
		}
		if state := strings.ToLower(cell("state", "status")); state != "available" {
			setLabel(labels, "state", state)
		}
	default:
		r.kind, r.id, r.name = awsVPC, r.vpc, cmp.Or(r.name, cell("vpcname"))
	}
	setLabel(labels, "vpc-id", r.vpc)
	for key, titles := range awsLabels {
		setLabel(labels, key, cell(titles...))
	}
	if r.prefixes = f.awsPrefixes(r, cell, titles); len(r.prefixes) > 0 {
		f.cloud = append(f.cloud, r)
	}
}

func setLabel(labels map[string]string, key, value string) {
	if value != "" {
		labels[key], _ = cutAt(oneLine(value), maxLabelValueBytes)
	}
}

// awsID leaves out the name that the console writes after one.
func (f *File) awsID(kind, text string) string {
	id := awsID.FindString(text)
	if text != "" && !strings.HasPrefix(id, kind+"-") {
		f.problem(`%s is no ID of AWS's, such as %s-0a1b2c3d: correct it or, if the table is not from AWS, retitle its column`,
			quote(text), kind)
	}
	return id
}

func (f *File) awsPrefixes(r *awsResource, cell func(...string) string, titles []string) (prefixes []netip.Prefix) {
	seen := map[netip.Prefix]bool{}
	for _, title := range titles {
		text := cell(title)
		for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == ';' || isBlank(r) }) {
			prefix, err := alloc.ParsePrefix(word)
			if addr, failure := alloc.ParseAddr(word); failure == nil && r.kind == awsInterface {
				prefix, err = netip.PrefixFrom(addr, addr.BitLen()), nil
			}
			switch {
			case err != nil:
				f.problem(`%s is no list of prefixes (%v): write them out, or import the JSON of "aws ec2"`, quote(text), err)
				return nil
			case r.kind == awsSubnet && prefix.Addr().BitLen()-prefix.Bits() < 3:
				f.problem("%s is too small for a subnet of AWS, which keeps %d addresses of each: correct it", prefix, awsKept)
				return nil
			case !seen[prefix]:
				prefixes, seen[prefix] = append(prefixes, prefix), true
			}
		}
	}
	if len(prefixes) == 0 {
		f.problem(`%s has no CidrBlock or, if it is an interface, no address: import all that "aws ec2 describe-vpcs", `+
			`"describe-subnets" or "describe-network-interfaces" prints`, cmp.Or(r.id, "this"))
	}
	return prefixes
}

// addAWS adds VPCs before subnets, so that names do not depend on how they are parted into files.
func addAWS(sets []*recordSet) {
	named, declared := map[identity]netip.Prefix{}, map[identity]declaration{}
	var all []*awsResource
	for _, s := range sets {
		s.named, s.declared, all = named, declared, append(all, s.cloud...)
	}
	apart, unplaced := overlappingVPCs(all)
	listed := listedAddresses(all)
	for _, kind := range []awsKind{awsVPC, awsSubnet, awsInterface} {
		for _, s := range sets {
			for _, r := range s.cloud {
				if r.kind != kind {
					continue
				}
				space := ""
				if s.at = r.at; unplaced[r] {
					s.problem("it lies where several VPCs overlap, and does not say which it is in: export it again with its VpcId")
					continue
				} else if apart[r.vpc] {
					space = s.declareSpace(r.vpc, "", true)
					s.notes.add("VPCs that overlap another, and so have a space of their own", space)
				}
				for i, prefix := range r.prefixes {
					s.addAWSPrefix(r, space, prefix, i > 0)
					s.withholdUnlisted(r, Located{space, prefix}, listed)
				}
			}
		}
	}
}

// overlappingVPCs also returns the resources that may be in one of them, and name no VPC.
func overlappingVPCs(all []*awsResource) (apart map[string]bool, unplaced map[*awsResource]bool) {
	type claim struct {
		*awsResource
		prefix netip.Prefix
	}
	var claims []claim
	for _, r := range all {
		for _, prefix := range r.prefixes {
			claims = append(claims, claim{r, prefix})
		}
	}
	slices.SortFunc(claims, func(a, b claim) int {
		return cmp.Or(a.prefix.Addr().Compare(b.prefix.Addr()), a.prefix.Bits()-b.prefix.Bits())
	})
	apart, unplaced = map[string]bool{}, map[*awsResource]bool{}
	var nests [][]claim // Each has a prefix, and all that lie in it.
	for len(claims) > 0 {
		end, vpcs := 0, map[string]bool{}
		for ; end < len(claims) && claims[0].prefix.Overlaps(claims[end].prefix); end++ {
			vpcs[claims[end].vpc] = true
		}
		if delete(vpcs, ""); len(vpcs) > 1 {
			maps.Copy(apart, vpcs)
		}
		nests, claims = append(nests, claims[:end]), claims[end:]
	}
	for _, nest := range nests {
		if slices.ContainsFunc(nest, func(c claim) bool { return apart[c.vpc] }) {
			for _, c := range nest {
				unplaced[c.awsResource] = c.vpc == ""
			}
		}
	}
	return apart, unplaced
}

func (s *recordSet) addAWSPrefix(r *awsResource, space string, prefix netip.Prefix, further bool) {
	name, labels := cmp.Or(r.name, r.id), maps.Clone(r.labels)
	if further && prefix.Addr().Is6() && name != "" {
		name += "-ipv6"
	}
	span := alloc.RangeOf(prefix)
	switch {
	case r.kind == awsVPC:
		s.addBlock(&allotv1.Block{Space: space, Name: name, Labels: labels, Description: r.description}, prefix)
	case r.kind == awsSubnet:
		gateway := span.First.Next()
		subnet := &allotv1.Subnet{
			Space: space, Cidr: prefix.String(), Gateway: gateway.String(), Description: r.description,
			Exclude: []string{alloc.Range{First: span.First, Last: gateway.Next().Next()}.String(), span.Last.String()},
		}
		if state := labels["state"]; strings.HasPrefix(state, "failed") || state == "unavailable" {
			ChooseNothing(subnet, prefix)
			s.noteRow("subnets that have failed or are unavailable, from which automatic choice gives nothing")
		}
		subnet.Name, subnet.Labels = s.nameFor(space, name, prefix, labels)
		// It is not loose: a subnet that overlaps it is another network's, and must be refused.
		s.keep(&allotv1.Record{Kind: &allotv1.Record_Subnet{Subnet: subnet}}, space, prefix, true)
	case prefix.IsSingleIP():
		s.addAllocation(&allotv1.Allocation{
			Space: space, Owner: r.owner, Interface: r.id, Mac: r.mac, Hostname: r.hostname, Labels: labels, Description: r.description,
		}, prefix.Addr())
	default:
		s.addReservedRange(&allotv1.Reservation{Space: space, Owner: r.owner, Interface: r.id, Labels: labels}, span)
	}
}

// listedAddresses returns the IPv4 prefixes of each VPC's interfaces, in order.
func listedAddresses(all []*awsResource) map[string][]netip.Prefix {
	listed := map[string][]netip.Prefix{}
	for _, r := range all {
		for _, prefix := range r.prefixes {
			if r.kind == awsInterface && prefix.Addr().Is4() {
				listed[r.vpc] = append(listed[r.vpc], prefix)
			}
		}
	}
	for vpc, prefixes := range listed {
		slices.SortFunc(prefixes, func(a, b netip.Prefix) int { return a.Addr().Compare(b.Addr()) })
		listed[vpc] = slices.Compact(prefixes)
	}
	return listed
}

// withholdUnlisted keeps a subnet from choosing if some of its addresses are in use, and no file says which.
func (f *File) withholdUnlisted(r *awsResource, at Located, listed map[string][]netip.Prefix) {
	prefix := at.Prefix
	if r.available == none || !prefix.Addr().Is4() {
		return
	}
	unlisted, inUse := alloc.Size(prefix).Int64()-awsKept-r.available, listed[r.vpc]
	i, _ := slices.BinarySearchFunc(inUse, prefix.Addr(), func(p netip.Prefix, first netip.Addr) int { return p.Addr().Compare(first) })
	for ; unlisted > 0 && i < len(inUse) && prefix.Contains(inUse[i].Addr()); i++ {
		unlisted -= 1 << (32 - inUse[i].Bits())
	}
	if unlisted > 0 {
		f.Loose[at] = LoosePrefix{Holds: true, Withheld: true}
		f.notes.add(`AWS counts addresses in use that these files do not list, so their subnets choose none; `+
			`import the output of "aws ec2 describe-network-interfaces" too`, fmt.Sprintf("%d in %s", unlisted, prefix))
	}
}
