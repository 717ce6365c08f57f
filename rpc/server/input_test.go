package server_test

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"strings"
	"testing"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/allotv1/allotv1connect"
)

func TestBadInputNamesItsCauseAndChangesNothing(t *testing.T) {
	a := startNode(t)
	a.ok("CreateSubnet", `{"subnet": {"name": "web", "cidr": "192.0.2.0/24"}}`)
	long := strings.Repeat("x", 2000)
	for name, c := range map[string]struct{ method, body, reason, mention string }{
		//nolint:misspell // That is the point.
		"misspelt field": {"Allocate", `{"subnet":"web","owner":"a","adress":"10.0.0.9"}`, "UNKNOWN_FIELD", "adress"},
		"nested field":   {"CreateSubnet", `{"subnet":{"name":"n","cidr":"10.0.0.0/8","gw":"none"}}`, "UNKNOWN_FIELD", "gw"},
		"cut JSON":       {"Allocate", `{"subnet":"web",`, "MALFORMED", "AllocateRequest"},
		"wrong type":     {"Allocate", `{"subnet":"web","owner":"a","count":-1}`, "MALFORMED", "count"},
		"repeated field": {"Allocate", `{"subnet":"web","owner":"a","owner":"b"}`, "MALFORMED", "owner"},
		"duration":       {"Allocate", `{"subnet":"web","owner":"a","ttl":"1h"}`, "MALFORMED", `"3600s"`},
		"no body":        {"Allocate", ``, "INVALID_FIELD", "owner"},
		"no target":      {"Allocate", `{"owner":"a"}`, "INVALID_FIELD", "subnet"},
		"leading zero":   {"Allocate", `{"owner":"a","address":"192.0.2.010"}`, "INVALID_FIELD", "192.0.2.10"},
		"host bits":      {"CreateSubnet", `{"subnet":{"name":"n","cidr":"198.51.100.77/24"}}`, "INVALID_FIELD", "198.51.100.0/24"},
		"outside":        {"Allocate", `{"subnet":"web","owner":"a","address":"10.0.0.9"}`, "ADDRESS_OUTSIDE_SUBNET", "10.0.0.9"},
		"range outside": {"CreateSubnet",
			`{"subnet":{"name":"n","cidr":"10.0.0.0/24","ranges":["10.1.0.5"]}}`, "INVALID_SUBNET", "10.1.0.5"},
		"strategy":          {"CreateSubnet", `{"subnet":{"name":"n","cidr":"10.0.0.0/24","strategy":"best"}}`, "INVALID_FIELD", "lowest"},
		"address as a name": {"CreateSubnet", `{"subnet":{"name":"10.0.0.0","cidr":"10.0.0.0/24"}}`, "INVALID_FIELD", "address"},
		"count":             {"Allocate", `{"subnet":"web","owner":"a","count":65537}`, "INVALID_FIELD", "1024"},
		"count and address": {"Allocate", `{"owner":"a","address":"192.0.2.9","count":2}`, "INVALID_FIELD", "count"},
		"long owner":        {"Allocate", `{"subnet":"web","owner":"` + long + `"}`, "INVALID_FIELD", "255"},
		"long label":        {"Allocate", `{"subnet":"web","owner":"a","labels":{"k":"` + long + `"}}`, "INVALID_FIELD", "labels.k"},
		"control character": {"Allocate", `{"subnet":"web","owner":"a","hostname":"a\nb"}`, "INVALID_FIELD", "hostname"},
		"release unowned":   {"Release", `{"address":"192.0.2.9"}`, "INVALID_FIELD", "force"},
		"no heir":           {"TransferAddresses", `{"owner":"a"}`, "INVALID_FIELD", "toOwner"},
		"long heir":         {"TransferAddresses", `{"owner":"a","toOwner":"` + long + `"}`, "INVALID_FIELD", "255"},
		"private transfer":  {"TransferAddresses", `{"owner":"a","toTenant":"red"}`, "INVALID_FIELD", "public"},
		"renumber nobody":   {"Renumber", `{"to":"web"}`, "INVALID_FIELD", "from"},
		"renumber nowhere":  {"Renumber", `{"owner":"a"}`, "INVALID_FIELD", "to"},
		"renumber in place": {"Renumber", `{"from":"web","to":"web"}`, "INVALID_FIELD", "single owner"},
		"finish and abort":  {"Renumber", `{"owner":"a","finish":true,"abort":true}`, "INVALID_FIELD", "choose one"},
		"family":            {"AddFamily", `{"network":"lan","family":9}`, "INVALID_FIELD", "family"},
		"rename a tenant":   {"Rename", `{"kind":"tenant","name":"a","newName":"b"}`, "INVALID_FIELD", "kind"},
		"bad new name":      {"Rename", `{"kind":"subnet","name":"web","newName":"10.0.0.0"}`, "INVALID_FIELD", "newName"},
		"split length":      {"SplitSubnet", `{"name":"web","prefixLength":281}`, "INVALID_FIELD", "prefixLength"},
		"merge one":         {"MergeSubnets", `{"names":["web"]}`, "INVALID_FIELD", "names"},
		"move nowhere":      {"MoveSubnet", `{"name":"web"}`, "INVALID_FIELD", "toSpace"},
		"field in a step":   {"Transact", `{"operations":[{"release":{"ownr":"a"}}]}`, "UNKNOWN_FIELD", "ownr"},
		"page size":         {"ListAllocations", `{"pageSize":1001}`, "INVALID_FIELD", "1000"},
		"page token":        {"ListAllocations", `{"pageToken":"abc"}`, "INVALID_FIELD", "pageToken"},
		"consistency":       {"Lookup", `{"address":"192.0.2.9","consistency":7}`, "INVALID_FIELD", "consistency"},
	} {
		t.Run(name, func(t *testing.T) {
			api{tb: t, url: a.url}.call(c.method, "%s", c.body).fails("invalid_argument", c.reason, c.mention)
		})
	}
	a.ok("ListAllocations", `{}`).has("header.revision", "1", "allocations", "[]")
}

func TestOversizedBodiesAreRefusedHoweverTheyArrive(t *testing.T) {
	a := startNode(t)
	const path = "/allot.v1.IpamService/Allocate"
	huge := `{"owner": "a"}` + strings.Repeat(" ", 4<<20)
	a.do(http.MethodPost, path, strings.NewReader(huge), "Expect", "100-continue").fails("invalid_argument", "BODY_TOO_LARGE", "4 MiB")
	a.do(http.MethodPost, path, io.MultiReader(strings.NewReader(huge))).fails("invalid_argument", "BODY_TOO_LARGE", "4 MiB")

	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	if _, err := io.WriteString(w, huge); err != nil || w.Close() != nil {
		t.Fatal(err)
	}
	if r := a.do(http.MethodPost, path, &packed, "Content-Encoding",
		"gzip"); !strings.Contains(r.has("code", "invalid_argument").get("message"), "4 MiB") {
		t.Fatal(r.body)
	}
}

func TestAnUnknownBinaryFieldIsRefused(t *testing.T) {
	subnet := &allotv1.Subnet{Name: "web", Cidr: "10.0.0.0/24"}
	subnet.ProtoReflect().SetUnknown(protowire.AppendVarint(protowire.AppendTag(nil, 999, protowire.VarintType), 1))
	client := allotv1connect.NewIpamServiceClient(http.DefaultClient, startNode(t).url, connect.WithGRPCWeb())
	_, err := client.CreateSubnet(t.Context(), &allotv1.CreateSubnetRequest{Subnet: subnet})
	if connect.CodeOf(err) != connect.CodeInvalidArgument || !strings.Contains(err.Error(), "999") {
		t.Fatal(err)
	}
}
