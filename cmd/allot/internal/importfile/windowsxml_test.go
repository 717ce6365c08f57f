package importfile

import (
	"strings"
	"testing"
)

const windowsExport = `<?xml version="1.0" encoding="utf-16"?>
<DHCPServer xmlns="http://schemas.microsoft.com/windows/DHCPServer"><IPv4>
<OptionValues><OptionValue><OptionId>6</OptionId><Value>10.9.0.1</Value><Value>10.9.0.2</Value></OptionValue></OptionValues>
<Scopes><Scope><ScopeId>10.1.0.0</ScopeId><Name>desks</Name><SubnetMask>255.255.255.0</SubnetMask><SuperScopeName>hq</SuperScopeName>
<StartRange>10.1.0.10</StartRange><EndRange>10.1.0.99</EndRange><State>Active</State>
<ExclusionRanges><IPRange><StartRange>10.1.0.10</StartRange><EndRange>10.1.0.19</EndRange></IPRange></ExclusionRanges>
<Policies><Policy><Name>phones</Name><Enabled>true</Enabled>
<IPRanges><IPRange><StartRange>10.1.0.80</StartRange><EndRange>10.1.0.89</EndRange></IPRange></IPRanges>
<OptionValues><OptionValue><OptionId>3</OptionId><Value>10.1.0.253</Value></OptionValue></OptionValues></Policy></Policies>
<OptionValues><OptionValue><OptionId>3</OptionId><Value>10.1.0.254</Value></OptionValue>
<OptionValue><OptionId>3</OptionId><Value>1</Value><VendorClass>Other</VendorClass></OptionValue></OptionValues>
<Reservations><Reservation><Name>plotter</Name><IPAddress>10.1.0.12</IPAddress><ClientId>02-00-00-00-00-12</ClientId></Reservation>
</Reservations><Leases><Lease><IPAddress>10.1.0.12</IPAddress><AddressState>ActiveReservation</AddressState></Lease>
<Lease><IPAddress>10.1.0.30</IPAddress><ClientId>02-00-00-00-00-30</ClientId><AddressState>Active</AddressState>
<HostName>pc&#x1;</HostName><LeaseExpiryTime>2030-02-03T13:00:00Z</LeaseExpiryTime></Lease></Leases></Scope></Scopes></IPv4>
<IPv6><Scopes><Scope><Prefix>2001:db8::</Prefix><Name>six</Name><Reservations><Reservation><IPAddress>2001:db8::5</IPAddress>
<ClientDuid>00-03-00-01-02-00-00-00-00-05</ClientDuid></Reservation></Reservations></Scope></Scopes></IPv6></DHCPServer>`

func TestWindowsXML(t *testing.T) {
	expect(t, windowsExport, `network{name:"hq"}
reservation{address:"10.1.0.12" mac:"02:00:00:00:00:12" hostname:"plotter"}
reservation{address:"2001:db8::5" mac:"02:00:00:00:00:05"}
subnet{name:"desks" cidr:"10.1.0.0/24" network:"hq" gateway:"10.1.0.254" ranges:"10.1.0.10-10.1.0.99" `+
		`options{dhcp_dynamic:true dns_servers:["10.9.0.1","10.9.0.2"]}}
subnet{name:"six" cidr:"2001:db8::/64" options{dhcp_dynamic:true}}
reservation{address:"10.1.0.10-10.1.0.19" description:"Excluded from DHCP"}
reservation{address:"10.1.0.80-10.1.0.89" description:"For the DHCP policy phones"}
reservation{address:"10.1.0.253-10.1.0.253" description:"Router"}
allocation{address:"10.1.0.30" owner:"dhcp:02:00:00:00:00:30" interface:"10.1.0.0/16" mac:"02:00:00:00:00:30" hostname:"pc" `+
		`expire_time{seconds:1896354000}}`)
	expectVendorProblem(t, windowsExport[:len(windowsExport)/2], "export it again")
	expectVendorProblem(t, strings.Replace(windowsExport, "255.255.255.0", "255.0.255.0", 1), "f:4: the scope")
	expectVendorProblem(t, "<DHCPServer>"+strings.Repeat("<a>", maxWindowsDepth), "nested")
	expectVendorProblem(t, "<DHCPServer></DHCPServer>", "no scope")
}

func FuzzWindowsXML(f *testing.F) { fuzzFormat(f, "windows-xml", windowsExport) }
