package plan

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/allot-ipam/allot/cmd/allot/internal/cli/render"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

func wantRows(t *testing.T, table render.Table, want ...string) {
	t.Helper()
	var got []string
	for _, row := range table.Rows {
		got = append(got, strings.Join(row, "|"))
	}
	if got, want := strings.Join(got, "\n"), strings.Join(want, "\n"); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestTheTreeShowsWhatRegionsReport(t *testing.T) {
	now := time.Now()
	then := timestamppb.New(now.Add(-5 * time.Minute))
	whole := &allotv1.ReportedPrefix{
		Cidr: "10.0.0.0/23", Kind: "block", Name: "site", Labels: map[string]string{"env": "prod"},
		Used: "51", Free: "203", Uncarved: "256", ReportTime: then,
	}
	ams := &allotv1.GetRegionResponse{Omitted: 3, Prefixes: []*allotv1.ReportedPrefix{
		whole,
		{
			Cidr: "10.0.0.0/24", Kind: "subnet", Name: "web", Description: "a\x1b[2J",
			Used: "51", Free: "203", Uncarved: "0", ReportTime: then,
		},
		{Cidr: "10.0.1.0/24", Kind: "subnet", Name: "below", Used: "0", Free: "0", Uncarved: "0", ReportTime: then},
		{Cidr: "10.9.0.0/24", Kind: "subnet", Name: "elsewhere"},
	}}
	subnets := &allotv1.ListSubnetsResponse{Subnets: []*allotv1.Subnet{
		{Name: "delegated-a1", Cidr: "10.0.0.0/23", DelegatedTo: "ams", Reported: whole},
		{Name: "delegated-b2", Cidr: "10.0.2.0/23", DelegatedTo: "fra"},
		{Name: "delegated-c3", Cidr: "10.0.4.0/23", DelegatedTo: "old"},
	}}
	failure := connect.CodeNotFound
	get := func(_ context.Context, r *allotv1.GetRegionRequest) (*allotv1.GetRegionResponse, error) {
		if region := (regionReports{"ams": ams, "fra": {}})[r.GetName()]; region != nil {
			return region, nil
		}
		return nil, connect.NewError(failure, errors.New("no"))
	}
	regions, err := regionsWith(t.Context(), subnets, get)
	if err != nil {
		t.Fatal(err)
	}
	_, table, err := buildTree(regions.graft(branches(nil, subnets), now), &render.Layout{Labels: []string{"env"}})
	if err != nil {
		t.Fatal(err)
	}
	wantRows(t, table,
		"NAME|KIND|CIDR|ACCESS|USAGE|USED|FREE|REPORTED|ENV|DESCRIPTION",
		"ams/site|region|10.0.0.0/23|-|[#.........]  10%|51|459|5m ago|prod|-",
		`├─ web|subnet|10.0.0.0/24|-|[##........]  20%|51|203|5m ago|prod|"a\x1b[2J"`,
		"└─ below|subnet|10.0.1.0/24|-|-|?|?|5m ago|prod|-",
		"fra|region|10.0.2.0/23|-|-|?|?|not yet|-|-",
		"delegated-c3|subnet|10.0.4.0/23|-|delegated to old|?|?|-|-|-")
	if note := regions.omissions(); !strings.Contains(note, "ams has 3 more") {
		t.Errorf("the note is %q", note)
	}
	failure = connect.CodeUnavailable
	if _, err := regionsWith(t.Context(), subnets, get); err == nil {
		t.Error("a node that did not answer was taken to have no such region")
	}
}

func TestCapacityOfARegionAndOfWhatCanGrow(t *testing.T) {
	later, then := timestamppb.New(time.Date(2100, 1, 2, 0, 0, 0, 0, time.UTC)), timestamppb.New(time.Now().Add(-3*time.Hour))
	wantRows(t, capacityTable(&allotv1.GetCapacityResponse{Capacities: []*allotv1.Capacity{
		{
			Kind: "network", Name: "pods", Family: "ipv4", Used: "14", Free: "0", Fullness: 1,
			Week: &allotv1.Growth{Change: 7}, FillTime: later,
		},
		{Kind: "region", Name: "ams", Family: "ipv4", Used: "1", Free: "3", Fullness: 0.25, ReportTime: then, FillTime: later},
		{Kind: "region", Name: "ams", Family: "ipv6", Unit: "/64s", Used: "0", Free: "4", ReportTime: then},
	}}, nil),
		"KIND|NAME|FAMILY|FULL|USED|FREE|7-DAYS|30-DAYS|FILLS|REPORTED",
		"network|pods|ipv4|100%|14|0|+7|?|2100-01-02|-",
		"region|ams|ipv4|25%|1|3|-|-|2100-01-02|3h ago",
		"region|ams|ipv6|0%|0 /64s|4 /64s|-|-|-|3h ago")
}
