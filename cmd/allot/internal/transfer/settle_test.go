package transfer

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/allot-ipam/allot/cmd/allot/internal/importfile"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

// settled returns a line for each record, problem and note of some files, beside these subnets of a cluster.
func settled(t *testing.T, existing []*allotv1.Subnet, texts ...string) (records []string, said string) {
	t.Helper()
	source := Source{Space: "default", Progress: quiet, Options: importfile.Options{Columns: new(importfile.ColumnMap)}}
	source.Subnets = func(string) ([]*allotv1.Subnet, error) { return existing, nil }
	for i, text := range texts {
		source.Paths = append(source.Paths, filepath.Join(t.TempDir(), fmt.Sprint(i)))
		if err := os.WriteFile(source.Paths[i], []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	plan, err := Load(t.Context(), source)
	if err != nil {
		t.Fatal(err)
	}
	for i := range plan.rows {
		plan.rows[i].outcome = uint8(created)
	}
	for change := range plan.Changes() {
		for name := range change.Values {
			if name == "owner" || name == "gatewayAssumed" || name == "cidrs" || strings.HasPrefix(name, "labels.") {
				delete(change.Values, name)
			}
		}
		_, line, _ := strings.Cut(change.String(), ": create ")
		records = append(records, line)
	}
	for _, file := range plan.Files {
		said += strings.Join(file.Notes, "\n") + "\n"
	}
	for _, problem := range plan.Problems() {
		said += "problem: " + problem.Message + "\n"
	}
	return records, said
}

func TestFilesAreSettledAgainstEachOtherAndTheCluster(t *testing.T) {
	assumed := []*allotv1.Subnet{{Cidr: "10.0.0.0/24", Gateway: "10.0.0.1", GatewayAssumed: true}}
	known := []*allotv1.Subnet{{Cidr: "10.0.0.0/24", Gateway: "10.0.0.1"}}
	for name, c := range map[string]struct {
		existing    []*allotv1.Subnet
		files, want []string
		said        string
	}{
		"a prefix around another file's is a block": {
			files: []string{"CIDR\n10.1.1.0/24\n10.1.0.0/16\n", "CIDR\n10.0.0.0/8\n"},
			want:  []string{"block block-10-0-0-0_8", "block block-10-1-0-0_16", "subnet 10.1.1.0/24"},
		},
		"and so is one around the cluster's": {existing: known, files: []string{"CIDR\n10.0.0.0/8\n"},
			want: []string{"block block-10-0-0-0_8"}},
		"with addresses of its own it stays a subnet": {
			files: []string{"CIDR\n10.0.0.0/24\n10.0.0.128/28\n10.0.0.128/29\n", "IP\n10.0.0.5\n"},
			want:  []string{"subnet 10.0.0.0/24", "allocation 10.0.0.5", "reservation 10.0.0.128/29", "reservation 10.0.0.136/29"},
		},
		"a stray address of a block gets a subnet": {
			files: []string{"CIDR,Gateway\n10.0.0.0/16,\n10.0.1.0/24,10.0.1.1\n", "IP\n10.0.0.5/16\n10.0.9.9\n"},
			want: []string{
				"block block-10-0-0-0_16", "subnet 10.0.1.0/24 gateway=10.0.1.1",
				"subnet 10.0.0.0/24 draining=true gateway=none ranges=10.0.0.0 useFirstAndLast=true",
				"subnet 10.0.8.0/21 draining=true gateway=none ranges=10.0.8.0 useFirstAndLast=true", "allocation 10.0.0.5",
				"allocation 10.0.9.9",
			},
		},
		"two with settings overlap": {
			files: []string{"CIDR,Gateway\n10.0.0.0/8,10.0.0.1\n10.1.0.0/16,10.1.0.1\n"}, said: "problem: 10.0.0.0/8 contains 10.1.0.0/16",
		},
		"an aggregate and its container are one block": {
			files: []string{"prefix,rir,description\n10.0.0.0/8,RFC 1918,a\n", "prefix,status,description\n10.0.0.0/8,container,b\n"},
			want:  []string{`block block-10-0-0-0_8 description="a\n\nb"`},
		},
		"a reserved prefix chooses nothing": {
			files: []string{"prefix,status\n10.0.0.0/24,reserved\n"}, want: []string{"subnet 10.0.0.0/24 ranges=10.0.0.0"},
		},
		"a mask makes a subnet that chooses nothing": {
			files: []string{"IP\n10.0.0.1/24\n10.0.0.9/32\n"},
			want:  []string{"subnet 10.0.0.0/24 gateway=none ranges=10.0.0.0", "allocation 10.0.0.1", "allocation 10.0.0.9"},
		},
		"but not from a network address": {files: []string{"IP,Mask\n10.0.0.0,24\n"},
			said: "problem: 10.0.0.0 is the network or broadcast"},
		"an assumed gateway gives way to a server": {
			existing: assumed, files: []string{"IP,Description\n10.0.0.254,router\n10.0.0.1,server\n"}, said: "gives way to line 3",
			want: []string{
				"subnet 10.0.0.0/24 gateway=10.0.0.254", "allocation 10.0.0.254 allowGateway=true description=router",
				"allocation 10.0.0.1 description=server",
			},
		},
		"to none if no router shows": {
			files: []string{"CIDR\n10.0.0.0/24\n", "IP,Owner\n10.0.0.1,db\n"},
			want:  []string{"subnet 10.0.0.0/24 gateway=none", "allocation 10.0.0.1"},
		},
		"not to a router": {
			existing: assumed, files: []string{"IP,Owner\n10.0.0.1,core-rtr1\n10.0.0.2,router2\n"},
			want: []string{"allocation 10.0.0.1", "allocation 10.0.0.2"},
		},
		"a known one stays": {existing: known, files: []string{"IP,Owner\n10.0.0.1,db\n"}, want: []string{"allocation 10.0.0.1"}},
		"an unknown column names a free address": {
			files: []string{"CIDR,Next hop\n10.0.0.0/24,10.0.0.254\n"}, said: `problem: column "Next hop" is not known`,
		},
		"or one that is not free": {
			files: []string{"CIDR,Monitor\n10.0.0.0/24,10.0.0.9\n", "IP\n10.0.0.9\n"},
			want:  []string{"subnet 10.0.0.0/24", "allocation 10.0.0.9"},
		},
		"a hosts file holds only what needs it": {
			existing: known, files: []string{"IP,Owner\n10.0.0.5,web\n", "10.0.0.5 a\n10.0.0.6 b\n10.0.0.255 all\n192.0.2.1 far\n"},
			want: []string{"allocation 10.0.0.5", "allocation 10.0.0.6 hostname=b"},
		},
		"and not nothing": {files: []string{"10.0.0.5 a\n10.0.0.6 b\n"}, said: "problem: none of its addresses is in a known subnet"},
		"what is carved comes last": {
			files: []string{"Name,Parent,Prefix length\na,10.0.0.0/16,24\nb,corp,25\n", "Name,CIDR\ncorp,10.0.0.0/16\nold,10.0.0.0/24\n"},
			want: []string{
				"block corp", "subnet 10.0.0.0/24 name=old", "subnet a block=corp prefixLength=24", "subnet b block=corp prefixLength=25",
			},
		},
		"a name alone moves no gateway": {
			existing: assumed, files: []string{"IP,Owner\n10.0.0.60,gateway\n"}, want: []string{"allocation 10.0.0.60"},
		},
		"a device's gateway is its subnet's": {
			existing: assumed, files: []string{"IP,Default Gateway\n10.0.0.5,10.0.0.254\n"},
			want: []string{"subnet 10.0.0.0/24 gateway=10.0.0.254", "allocation 10.0.0.5"},
		},
		"and so is one in a remark": {
			files: []string{"CIDR,Notes\n10.0.0.0/24,gw 10.0.0.254 nas 10.0.0.9\n"}, said: "a description names them: 10.0.0.9",
			want: []string{`subnet 10.0.0.0/24 description="gw 10.0.0.254 nas 10.0.0.9" gateway=10.0.0.254`},
		},
		"servers are reserved": {
			files: []string{"CIDR,DNS\n10.0.0.0/24,10.0.0.2\n"},
			want:  []string{"subnet 10.0.0.0/24 options.dnsServers=10.0.0.2", `reservation 10.0.0.2 description="DNS server"`},
		},
		"short addresses are spelled out": {
			files: []string{"CIDR,Gateway,Ranges\n10.0.0.0/24,.254,.100-.200\n", "IP,Hostname\n10.0.0.10 - 20,printers\n"},
			want: []string{
				"subnet 10.0.0.0/24 gateway=10.0.0.254 ranges=10.0.0.100-10.0.0.200",
				"reservation 10.0.0.10-10.0.0.20 description=printers",
			},
		},
		"or asked about": {files: []string{"CIDR,DHCP\n10.0.0.0/24,100-200\n"}, said: `problem: column "DHCP" is not known`},
		"a free row with a machine": {
			existing: known, files: []string{"IP,Hostname,Status\n10.0.0.2,db,Available\n"}, said: "problem: the row says that it is free",
		},
		"a warranty ends no lease": {
			existing: known, files: []string{"IP,Expiry date\n10.0.0.2,2020-01-01\n"}, want: []string{"allocation 10.0.0.2"},
		},
		"a row for each address": {
			existing: known, files: []string{"IP,Owner\n10.0.0.0/24,Network\n10.0.0.2/24,a\n10.0.0.255/24,Broadcast\n"},
			want: []string{"allocation 10.0.0.2"},
		},
		"masks say whose an address is": {
			files: []string{"CIDR\n10.0.0.0/24\n10.0.0.0/28\n", "IP\n10.0.0.15/24\n"},
			want:  []string{"subnet 10.0.0.0/24", "allocation 10.0.0.15", "reservation 10.0.0.0/28"},
		},
		"rows of one subnet join": {
			files: []string{"CIDR,Name\n10.0.0.0/24,lan\n", "CIDR,MTU\n10.0.0.0/24,9000\n"},
			want:  []string{"subnet 10.0.0.0/24 name=lan options.mtu=9000"},
		},
		"a range finds its network in another file": {
			files: []string{
				"header-dhcprange,start_address*,end_address*\ndhcprange,10.0.0.100,10.0.0.200\n",
				"header-network,address*,netmask*\nnetwork,10.0.0.0,255.255.255.0\n",
			},
			want: []string{"subnet 10.0.0.0/24 options.dhcpDynamic=true ranges=10.0.0.100-10.0.0.200"},
		},
		"a VLAN is set": {files: []string{"CIDR,VLAN\n10.0.0.0/24,10\n"}, want: []string{"subnet 10.0.0.0/24 vlan=10"}},
	} {
		t.Run(name, func(t *testing.T) {
			got, said := settled(t, c.existing, c.files...)
			refused := strings.HasPrefix(c.said, "problem")
			if !strings.Contains(said, c.said) || !refused && (strings.Contains(said, "problem: ") || !slices.Equal(got, c.want)) {
				t.Errorf("got %q, want %q; and %q in:\n%s", got, c.want, c.said, said)
			}
		})
	}
}

func TestAColumnThatIsMappedLeavesNoAddressFree(t *testing.T) {
	for meaning, want := range map[string]string{
		"address": "allocation 10.0.0.3", "exclude": "reservation 10.0.0.3", "gateway": "subnet 10.0.0.0/24", "mtu": "",
	} {
		source := Source{Paths: []string{"-"}, Stdin: strings.NewReader("IP,iLO\n10.0.0.2,10.0.0.3\n"), Space: "default", Progress: quiet}
		source.Subnets = func(string) ([]*allotv1.Subnet, error) {
			return []*allotv1.Subnet{{Cidr: "10.0.0.0/24", Gateway: "10.0.0.1", GatewayAssumed: true}}, nil
		}
		source.Columns = new(importfile.ColumnMap)
		if err := source.Columns.Set("iLO=" + meaning); err != nil {
			t.Fatal(err)
		}
		plan, err := Load(t.Context(), source)
		if err != nil {
			t.Fatal(err)
		}
		found := slices.ContainsFunc(plan.rows, func(r row) bool { return identify(r.record(), "default").label("default") == want })
		if asked := len(plan.Problems()) > 0; asked != (want == "") || asked == found {
			t.Errorf("=%s: want %q, which is there: %t; problems %v", meaning, want, found, plan.Problems())
		}
	}
}
