package importfile

import (
	"slices"
	"strings"
	"testing"
)

const (
	awsSubnets = `{"Subnets": [{"AvailableIpAddressCount": 233, "CidrBlock": "10.0.1.0/24", "State": "available",
	"SubnetId": "subnet-1", "VpcId": "vpc-a", "Tags": [{"Key": "Name", "Value": "web"}, {"Key": "Team", "Value": "shop"}],
	"Ipv6CidrBlockAssociationSet": [{"Ipv6CidrBlock": "2001:db8::/64", "Ipv6CidrBlockState": {"State": "associated"}},
		{"Ipv6CidrBlock": "2001:db8:1::/64", "Ipv6CidrBlockState": {"State": "disassociated"}}]}]}`
	awsInterfaces = `{"NetworkInterfaces": [{"NetworkInterfaceId": "eni-1", "SubnetId": "subnet-1", "VpcId": "vpc-a",
	"Attachment": {"InstanceId": "i-1"}, "MacAddress": "02:00:5e:10:00:01", "PrivateIpAddress": "10.0.1.9",
	"PrivateIpAddresses": [{"PrivateIpAddress": "10.0.1.9"}, {"PrivateIpAddress": "10.0.1.10"}],
	"Ipv4Prefixes": [{"Ipv4Prefix": "10.0.1.16/28"}]}]}`
	awsLayout = `cidr:"10.0.1.0/24" gateway:"10.0.1.1" exclude:["10.0.1.0/30","10.0.1.255"]`
)

func TestAWSSubnetsAndInterfaces(t *testing.T) {
	tags, vpc := labels("team", "shop", "subnet-id", "subnet-1", "vpc-id", "vpc-a"), labels("vpc-id", "vpc-a")
	expect(t, awsSubnets, `subnet{name:"web" `+awsLayout+tags+`}
subnet{name:"web-ipv6" cidr:"2001:db8::/64" gateway:"2001:db8::1" exclude:["2001:db8::/126","2001:db8::ffff:ffff:ffff:ffff"]`+tags+`}`,
		"18 in 10.0.1.0/24")
	expect(t, awsInterfaces, `allocation{address:"10.0.1.9" owner:"i-1" interface:"eni-1" mac:"02:00:5e:10:00:01"`+vpc+`}
allocation{address:"10.0.1.10" owner:"i-1" interface:"eni-1" mac:"02:00:5e:10:00:01"`+vpc+`}
reservation{address:"10.0.1.16-10.0.1.31" owner:"i-1" interface:"eni-1"`+vpc+`}`)
	if _, said := readJoined(awsSubnets, awsInterfaces); strings.Contains(said, "AWS counts") {
		t.Error(said)
	}
}

func TestAWSInEveryShape(t *testing.T) {
	const item = `{"CidrBlock": "10.0.1.0/24", "SubnetId": "subnet-0a1b2c3d"}`
	for name, file := range map[string]string{
		"pages":     `{"Subnets": [], "NextToken": "x"}` + "\n" + `{"Subnets": [` + item + `]}`,
		"bare list": "[" + item + "]",
		"jq":        item + "\n" + item,
		"renamed":   `[{"ID": "subnet-0a1b2c3d", "Range": "10.0.1.0/24"}]`,
		"no keys":   `[["subnet-0a1b2c3d", "10.0.1.0/24"]]`,
		"table":     "CidrBlock,State,SubnetId\n10.0.1.0/24,available,subnet-0a1b2c3d\n",
		"console":   "Name,Subnet ID,State,IPv4 CIDR,IPv6 CIDR\n–,subnet-0a1b2c3d,Available,10.0.1.0/24,–\n",
	} {
		t.Run(name, func(t *testing.T) {
			expect(t, file, `subnet{name:"subnet-0a1b2c3d" `+awsLayout+labels("subnet-id", "subnet-0a1b2c3d")+`}`)
		})
	}
	expect(t, "Name,VPC ID,State,IPv4 CIDR\nprod,vpc-a,Available,10.0.0.0/16",
		`block{name:"prod" cidrs:"10.0.0.0/16"`+labels("vpc-id", "vpc-a")+`}`)
}

func TestOverlappingVPCsStayApartHoweverTheyAreFiled(t *testing.T) {
	const vpcs = `{"Vpcs": [{"VpcId": "vpc-a", "CidrBlock": "10.0.0.0/16"}, {"VpcId": "vpc-c", "CidrBlock": "10.2.0.0/16"},
		{"VpcId": "vpc-b", "CidrBlock": "10.1.0.0/16", "CidrBlockAssociationSet": [{"CidrBlock": "10.0.128.0/17"}]}]}`
	const subnets = `{"Subnets": [{"SubnetId": "subnet-1", "VpcId": "vpc-a", "CidrBlock": "10.0.1.0/24"},
		{"SubnetId": "subnet-2", "VpcId": "vpc-b", "CidrBlock": "10.1.1.0/24"}]}`
	one, said := readJoined(vpcs + subnets)
	two, _ := readJoined(subnets, vpcs)
	all := strings.Join(one, "\n")
	if !slices.Equal(one, two) || len(one) != 8 || strings.Count(all, `space:"vpc-a"`) != 2 || strings.Count(all, `space:"vpc-b"`) != 3 {
		t.Errorf("%s\n%v\n%s", all, two, said)
	}
	if _, said := readJoined(vpcs, "CidrBlock,SubnetId\n10.0.1.0/24,subnet-1"); !strings.Contains(said, "f1:2: it lies where several") {
		t.Error(said)
	}
}

func TestAWSFilesThatStopAnImport(t *testing.T) {
	expectStop(t, `{"Subnets": [`+"\n"+`{"SubnetId": "subnet-1"}]}`, 2, "has no CidrBlock")
	expectStop(t, `{"Subnets": [{"SubnetId": "sub`, 1, "cut short")
	expectStop(t, `{"Subnets": `+strings.Repeat("[", 20), 1, "nested more than 8")
	expectStop(t, `[["subnet-0a1b2c3d", "10.0.1.0/24", "subnet-0a1b2c3e", "10.0.2.0/24"]]`, 1, "without --query")
	expectStop(t, "VPC ID,IPv4 CIDR\nvpc-a,2 CIDRs", 2, "no list of prefixes")
}

func FuzzAWS(f *testing.F) {
	fuzzFormat(f, "aws", awsSubnets, awsInterfaces, `[["vpc-1", "10.0.0.0/8"]]`)
}
