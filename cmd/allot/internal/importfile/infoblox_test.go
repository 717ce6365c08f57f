package importfile

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"
)

const infobloxMixed = `Header-DhcpRange,start_address*,end_address*,exclusion_ranges,disabled,routers
DhcpRange,10.1.0.100,10.1.0.200,"10.1.0.110-10.1.0.119/Lab, east,10.1.0.150-10.1.0.151/",False,10.1.0.3
dhcprange,10.2.0.100,10.2.0.200,,True
arecord,10.1.0.9,www.example
header-arecord,address*,fqdn*
header-networkcontainer,address*,netmask*,domain_name_servers
header-network,address*,netmask*,routers,comment,EA-Site,OPTION-26
header-sharednetwork,name*,networks*
header-hostaddress,address*,parent*,mac_address
header-hostrecord,fqdn*,addresses,ipv6_addresses
header-reservedrange,start_address*,end_address*,comment
sharednetwork,hq,"10.1.0.0/24,10.2.0.0/24"
network,10.1.0.0,255.255.255.0,"10.1.0.2,10.1.0.254,",Desks,Oslo,1400
network,10.2.0.0,255.255.255.0
networkcontainer,10.1.0.0,16,10.9.0.1
hostaddress,10.1.0.9,web.example,02:00:00:00:00:09
hostrecord,web.example,10.1.0.9,2001:db8::9
reservedrange,10.1.0.20,10.1.0.29,Switches
`

func TestInfobloxMixed(t *testing.T) {
	expect(t, infobloxMixed, `block{name:"block-10-1-0-0_16" cidrs:"10.1.0.0/16"}
network{name:"hq"}
allocation{address:"10.1.0.9" owner:"web.example" interface:"10.1.0.9" hostname:"web.example" mac:"02:00:00:00:00:09"`+
		labels("aliases", "www.example")+`}
allocation{address:"2001:db8::9" owner:"web.example" interface:"2001:db8::9" hostname:"web.example"}
subnet{cidr:"10.1.0.0/24" network:"hq" gateway:"10.1.0.2" ranges:"10.1.0.100-10.1.0.200" description:"Desks"`+labels("site", "Oslo")+
		` options{dhcp_dynamic:true mtu:1400 dns_servers:"10.9.0.1"}}
subnet{cidr:"10.2.0.0/24" network:"hq" ranges:"10.2.0.0"}
reservation{address:"10.1.0.3-10.1.0.3" description:"Router"}
reservation{address:"10.1.0.20-10.1.0.29" description:"Switches"}
reservation{address:"10.1.0.110-10.1.0.119" description:"Lab"}
reservation{address:"10.1.0.150-10.1.0.151" description:"Excluded from DHCP"}
reservation{address:"10.1.0.254-10.1.0.254" description:"Router"}`)
}

func TestInfobloxAsPeopleSaveIt(t *testing.T) {
	const plain = "header-ipv6network,address*,cidr*,network_view\nipv6network,2001:db8::,64,red\n"
	book := excelize.NewFile()
	for i, line := range strings.Fields(plain) {
		cells := strings.Split(line, ",")
		if err := book.SetSheetRow("Sheet1", "A"+string(rune('1'+i)), &cells); err != nil {
			t.Fatal(err)
		}
	}
	saved, err := book.WriteToBuffer()
	if err != nil {
		t.Fatal(err)
	}
	files := []string{saved.String(), "Our networks\n\n" + plain, strings.Replace(plain, "header-ipv6network", `"HEADER-IPv6Network"`, 1)}
	for _, delimiter := range []string{";", "\t", "|", " ", " , "} {
		files = append(files, strings.ReplaceAll(plain, ",", delimiter))
	}
	for _, file := range files {
		expect(t, file, "space{name:\"red\"}\n"+`subnet{space:"red" cidr:"2001:db8::/64"}`)
	}
}

func TestInfobloxFixedAddresses(t *testing.T) {
	expect(t, "header-fixedaddress,ip_address*,match_option,mac_address,dhcp_client_identifier,"+
		`circuit_id,disabled,IMPORT-ACTION,_new_ip_address
fixedaddress,10.1.0.1,MAC_ADDRESS,02:00:00:00:00:01
fixedaddress,10.1.0.2,RESERVED,00:00:00:00:00:00
fixedaddress,10.1.0.3,CLIENT_ID,,01:02:00:00:00:00:03
fixedaddress,10.1.0.4,CIRCUIT_ID,,,port4
fixedaddress,10.1.0.5,,02:00:00:00:00:05,,,TRUE
fixedaddress,10.1.0.6,,02:00:00:00:00:06,,,,D
fixedaddress,10.1.0.7,CLIENT_ID,,kiosk,,,O,10.1.0.8`, `
reservation{address:"10.1.0.1" mac:"02:00:00:00:00:01"}
reservation{address:"10.1.0.2" owner:"imported:10.1.0.2"}
reservation{address:"10.1.0.3" mac:"02:00:00:00:00:03"}
reservation{address:"10.1.0.4" owner:"imported:10.1.0.4"`+labels("circuit-id", "port4")+`}
reservation{address:"10.1.0.5" owner:"imported:10.1.0.5"`+labels("disabled", "true", "mac", "02:00:00:00:00:05")+`}
reservation{address:"10.1.0.8" owner:"dhcp:id:6b696f736b"}`, "deletes them: line 7")
}

func TestInfobloxDoubts(t *testing.T) {
	const network = "header-network,address*,netmask*,network_view\nnetwork,10.1.0.0,24,red\n"
	expect(t, network+"header-arecord,address*,fqdn*\narecord,10.1.0.5,a.example", `space{name:"red"}
allocation{space:"red" address:"10.1.0.5" owner:"a.example" hostname:"a.example"}
subnet{space:"red" cidr:"10.1.0.0/24"}`)
	r := readBytes([]byte(network+"header-gadget,where*\ngadget,10.1.0.5"), testOptions)
	if at := r.Mentions[Located{Prefix: netip.MustParsePrefix("10.1.0.5/32")}]; at.Line != 4 {
		t.Errorf("the address of an unknown type is not mentioned: %v", r.Mentions)
	}
	for rows, want := range map[string]string{
		"fixedaddress,10.1.0.5":       "f:3: no row has the titles",
		"network,10.2.0.0,24,red,odd": "has 5 cells",
		"network,10.1.0.0,24,blue\nheader-arecord,address*\narecord,10.1.0.5":                         "several network views",
		"header-dhcprange,start_address*,end_address*,exclusion_ranges\ndhcprange,::1,::9,::2 to ::3": "exclusion_ranges",
	} {
		expectVendorProblem(t, network+rows, want)
	}
}

func TestInfobloxVisibleData(t *testing.T) {
	expect(t, `IP Address,Name,MAC Address,Status,Type,Usage
10.1.0.0,,,Used,IPv4 Network,
10.1.0.1,gw.example,,Used,Host,DNS
10.1.0.2,,,Unused,,
10.1.0.3,,,Unused,Reserved Range,
10.1.0.4,,,Unused,Reserved Range,
10.1.0.255,,,Used,Broadcast,`, `allocation{address:"10.1.0.1" owner:"gw.example" hostname:"gw.example"}
reservation{address:"10.1.0.3-10.1.0.4" description:"Reserved Range"}`)
}

func FuzzInfoblox(f *testing.F) { fuzzFormat(f, "infoblox", infobloxMixed) }
