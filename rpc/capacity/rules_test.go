package capacity

import (
	"fmt"
	"math"
	"math/big"
	"testing"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

func growingNetwork(rule record.Growth) command.Operation {
	return &command.Create[record.Network]{
		Spec: record.Network{Meta: meta("pods"), Growth4: &record.NetworkGrowth{Growth: rule, NoGateway: true}},
	}
}

func (s *site) wantDaysLeft(kind, name string, want float64) {
	s.t.Helper()
	for _, f := range s.ask(s.tracker, only(kind)) {
		if f.Name == name {
			if left := f.Fills().Sub(s.now).Hours() / 24; math.Abs(left-want) > 0.01 {
				s.t.Errorf("%s %s fills in %.2f days, want %.2f", kind, name, left, want)
			}
			return
		}
	}
	s.t.Errorf("there is no %s %s", kind, name)
}

// A network takes one /28 a day from a block that grows by /26 from a /20, and so is always full.
func TestWhatCanGrowFillsOnlyWhenItsRuleEnds(t *testing.T) {
	for _, c := range []struct {
		networkMax, blockMax   uint32
		networkDays, blockDays float64
	}{
		{networkDays: 248 * 16 / 14.0, blockDays: 3968 / 16.0},
		{blockMax: 2, networkDays: 4 * 16 / 14.0, blockDays: 64 / 16.0},
		{networkMax: 8, blockDays: 3968 / 16.0},
	} {
		s, ams := newSite(t), block("ams", "10.0.0.0/26")
		ams.Block.Growth = &record.Growth{From: "corp", Bits: 26, Max: c.blockMax}
		s.do(block("corp", "10.0.0.0/20"), ams, growingNetwork(record.Growth{From: "ams", Bits: 28, Max: c.networkMax}))
		s.days(8, func(i int) { s.do(&command.Allocate{Network: "pods", Owner: fmt.Sprint("vm", i), Count: 14}) })
		s.want(only("block"), "block ams ipv4 128/0 +112 young", "block corp ipv4 128/3968 +64 young")
		s.want(only("network"), "network pods ipv4 112/0 +98 young")
		s.wantDaysLeft("network", "pods", c.networkDays)
		s.wantDaysLeft("block", "ams", c.blockDays)
		stuck := c.networkDays == 0
		if f := s.ask(s.tracker, only("subnet"))[0]; f.Routine == stuck || (len(s.machine.Freeze().Fullest(9)) == 8) != stuck {
			t.Errorf("%+v: a full subnet is routine: %t, and %d are news", c, f.Routine, len(s.machine.Freeze().Fullest(9)))
		}
	}
}

// Each day's holders take a subnet, and yesterday's is given back, to be grown again the day after.
func TestANetworkWhoseHoldersMoveOnDoesNotGrow(t *testing.T) {
	s := newSite(t)
	s.do(block("corp", "10.0.0.0/20"), growingNetwork(record.Growth{From: "corp", Bits: 28}))
	pods := record.Grower{Space: s.ask(s.tracker, only("block"))[0].SpaceID, Network: "pods", Family: 4}
	s.do(&command.Allocate{Network: "pods", Owner: "first", Count: 13})
	s.do(&command.Release{Owner: "first"})
	s.days(9, func(i int) {
		s.do(&command.Allocate{Network: "pods", Owner: fmt.Sprint("vm", i), Count: 14})
		s.do(&command.Release{Owner: fmt.Sprint("vm", i-1)})
		s.do(&command.Allocate{Network: "pods", Owner: "brief", Count: 15}, &command.Release{Owner: "brief"})
		_, idle := s.machine.Freeze().SurveyGrowth()
		for _, p := range idle {
			s.do(&command.Shrink{For: pods, Prefix: p.Prefix})
		}
	})
	s.want(only("network"), "network pods ipv4 14/14 +0 young")
}

func TestARegionIsAsFullAsItReports(t *testing.T) {
	s := newSite(t)
	s.caller.Admin = true
	s.do(block("corp", "10.0.0.0/8"), block("other", "192.168.0.0/16"))
	for _, name := range []string{"ams", "fra", "mute"} {
		s.do(&command.CreateRegion{
			Spec: record.Region{Meta: meta(name, "zone", "eu"), Blocks: []string{"corp"}}, Digest: [32]byte{name[0]},
		})
	}
	report := func(region string, used int64) {
		six := func(links int64) big.Int { return *new(big.Int).Lsh(big.NewInt(links), 64) }
		s.do(&command.ReportRegion{Cluster: region, Report: record.Report{Region: region, Rooms: []record.Room{
			{Family: 4, Total: *big.NewInt(512), Tally: record.Tally{
				Used: *big.NewInt(used), Free: *big.NewInt(254 - used), Uncarved: *big.NewInt(256),
			}},
			{Family: 6, Total: six(256), Tally: record.Tally{Used: *big.NewInt(9), Free: six(2), Uncarved: six(254)}},
		}}})
	}
	report("ams", 10)
	s.now = s.now.Add(day)
	report("ams", 110)
	reported := s.now
	s.now = s.now.Add(day)
	s.want(only("region"), "region ams ipv4 110/400", "region ams ipv6 2/254")
	s.wantDaysLeft("region", "ams", 3)
	s.want(query.CapacityFilter{Kinds: []string{"region"}, Block: "other"})

	report("fra", 10)
	byZone := query.CapacityFilter{Kinds: []string{"region"}, Block: "corp", By: "zone"}
	s.want(byZone, "region eu ipv4 120/900", "region eu ipv6 4/508")
	if sums := s.ask(s.tracker, byZone); sums[0].Reported != reported.UnixNano() || sums[1].Unit != "/64s" || !sums[1].Fills().IsZero() {
		t.Errorf("the sums are %+v and %+v", sums[0].Capacity, sums[1].Capacity)
	}
}
