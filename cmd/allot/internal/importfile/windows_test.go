package importfile

import (
	"strings"
	"testing"
)

func expectVendorProblem(t *testing.T, file, want string) {
	t.Helper()
	if r := readBytes([]byte(file), testOptions); len(r.Problems) == 0 || !strings.Contains(r.Problems[0].String(), want) {
		t.Errorf("%q: got %v, want a problem with %q", file, r.Problems, want)
	}
}

const windowsScopeFile = `#TYPE Microsoft.Management.Infrastructure.CimInstance#root/Microsoft/Windows/DHCP/DhcpServerv4Scope
"ScopeId","SubnetMask","StartRange","EndRange","Description","LeaseDuration","Name","State","Type","PSComputerName"
"10.1.0.0","255.255.255.0","10.1.0.50","10.1.0.99","First floor","1.02:00:00","desks","Active","Dhcp",
"10.2.0.0","255.255.254.0","10.2.0.9","10.2.1.9","","10675199.02:48:05.4775807","old","InActive","Both",
`

func TestWindowsScopes(t *testing.T) {
	for _, file := range []string{
		windowsScopeFile, strings.ReplaceAll(windowsScopeFile, ",", ";"), strings.ReplaceAll(windowsScopeFile, "ScopeId", "SCOPEID"),
	} {
		expect(t, file, `subnet{name:"desks" cidr:"10.1.0.0/24" ranges:"10.1.0.50-10.1.0.99" description:"First floor" `+
			`options{dhcp_dynamic:true dhcp_lease_time{seconds:93600}}}
subnet{name:"old" cidr:"10.2.0.0/23" ranges:"10.2.0.9-10.2.1.9" draining:true options{dhcp_dynamic:true}}`)
	}
	expect(t, "ScopeId,SubnetMask\n10.1.0.0,255.255.255.0", `subnet{cidr:"10.1.0.0/24" ranges:"10.1.0.0"}`, "choose no address")
	expect(t, "Prefix,PrefixLength,Name,State,Preference\n2001:db8::,64,six,Active,0",
		`subnet{name:"six" cidr:"2001:db8::/64" options{dhcp_dynamic:true}}`)
	expect(t, "ScopeId,StartRange,EndRange\n10.1.0.0,10.1.0.5,10.1.0.9\n10.1.0.0,10.1.0.8,10.1.0.12",
		`reservation{address:"10.1.0.5-10.1.0.12" description:"Excluded from DHCP"}`)
	expect(t, "Prefix,StartRange,EndRange\n2001:db8::,2001:db8::1,2001:db8::ff",
		`reservation{address:"2001:db8::1-2001:db8::ff" description:"Excluded from DHCP"}`)
	expect(t, "ScopeId,OptionId,Value\n10.1.0.0,3,10.1.0.254", `reservation{address:"10.1.0.254-10.1.0.254" description:"Router"}`)
	expect(t, "ScopeId,OptionId,Value\n10.1.0.0,3,10.1.0.254\nScopeId,SubnetMask,StartRange,EndRange\n10.1.0.0,24,10.1.0.5,10.1.0.6",
		`subnet{cidr:"10.1.0.0/24" gateway:"10.1.0.254" ranges:"10.1.0.5-10.1.0.6" options{dhcp_dynamic:true}}`)
}

func TestWindowsClients(t *testing.T) {
	expect(t, `IPAddress,ScopeId,AddressState,ClientId,HostName,LeaseExpiryTime,ServerIP
10.1.0.5,10.1.0.0,InactiveReservation,02-00-00-00-00-05,plotter,,10.1.0.2
10.1.0.6,10.1.0.0,Active,02-00-00-00-00-06,pc,2/3/2030 1:00:00 PM UTC,10.1.0.2
10.1.0.7,10.1.0.0,Expired,02-00-00-00-00-07,gone,2/3/2030 1:00:00 PM UTC,10.1.0.2
10.1.0.8,10.1.0.0,Active,02-00-00-00-00-08,late,1/31/2020 1:00:00 PM UTC,10.1.0.2
10.1.0.9,10.1.0.0,Declined,09-00-01-0a,BAD_ADDRESS,2/3/2030 1:00:00 PM UTC,10.1.0.2`, `
reservation{address:"10.1.0.5" mac:"02:00:00:00:00:05" hostname:"plotter"}
allocation{address:"10.1.0.6" owner:"dhcp:02:00:00:00:00:06" interface:"10.1.0.0/16" mac:"02:00:00:00:00:06" hostname:"pc" `+
		`expire_time{seconds:1896354000}}
allocation{address:"10.1.0.9" owner:"imported:10.1.0.9" expire_time{seconds:1896354000}}`, endedLeases)
	expect(t, "Client IP Address\tName\tLease Expiration\tType\tUnique ID\tDescription\n"+
		"10.1.0.5\tplotter\tReservation (active)\tDHCP\t020000000005\tHall\t\n"+
		"10.1.0.6\t\tInfinite\tDHCP\t0000000100030001020000000006\t\t\n", `
reservation{address:"10.1.0.5" mac:"02:00:00:00:00:05" hostname:"plotter" description:"Hall"}
allocation{address:"10.1.0.6" owner:"dhcp:id:ff0000000100030001020000000006" interface:"10.1.0.0/16"}`)
	expect(t, "IPAddress,ClientDuid,Iaid,LeaseExpiryTime\n2001:db8::5,00-04-aa,17,2030-02-03T13:00:00Z",
		`allocation{address:"2001:db8::5" owner:"dhcp:duid:0004aa" interface:"2001:db8::/64/00000011" expire_time{seconds:1896354000}}`)
	expect(t, "Reservations\n[10.1.0.5] plotter", `reservation{address:"10.1.0.5" owner:"imported:10.1.0.5" hostname:"plotter"}`)
	expect(t, "IP address,Client ID,Owner\n10.1.0.5,1042,acme",
		`allocation{address:"10.1.0.5" owner:"acme"`+labels("client-id", "1042")+`}`)
}

func TestWindowsProblems(t *testing.T) {
	for file, want := range map[string]string{
		"ScopeId,Name,StartRange,EndRange\n10.1.0.0,a,10.1.0.5,10.1.0.6":                                  "f:2: the scope",
		"ScopeId,SubnetMask,StartRange,EndRange\n10.1.0.0,24,10.1.0.5,10.2.0.6":                           "reaches outside",
		"ScopeId,SubnetMask,State\n10.1.0.0,24,Odd":                                                       "is not known",
		"IPAddress,AddressState\n10.1.0.5,Odd":                                                            "is not known",
		"OptionId,Name,Value\n3,Router,System.String[]":                                                   "-join",
		"Start IP Address,End IP Address,Description\n10.1.0.5,10.1.0.9,Address range for distribution\n": "its mask",
	} {
		expectVendorProblem(t, file, want)
	}
}

func FuzzWindowsTables(f *testing.F) {
	fuzzFormat(f, "csv", windowsScopeFile, "IPAddress,ClientId,LeaseExpiryTime\n10.0.0.1,02-00-00-00-00-01,1/2/2030",
		"ScopeId,OptionId,Value\n10.1.0.0,3,10.1.0.254")
}
