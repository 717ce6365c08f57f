package validation

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/allot-ipam/allot/jepsen/history"
)

func TestARestoreMayLoseTwoSecondsButNotGiveThemAgain(t *testing.T) {
	old := history.Holding{Address: address(2), Owner: "old"}
	before := history.Replica{Subnets: map[string]history.Contents{"s": {Holdings: []history.Holding{old}}}}
	for name, c := range map[string]struct {
		spoil  func(*history.Disaster)
		want   string
		unsafe bool
	}{
		"the last second is lost": {spoil: func(*history.Disaster) {}},
		"an older write is lost": {
			spoil: func(d *history.Disaster) { delete(d.Restored, d.Receipts[199].Address) }, want: "another 2.01s", unsafe: true,
		},
		"an earlier holding is lost": {
			spoil: func(d *history.Disaster) { delete(d.Restored, old.Address) }, want: "long before", unsafe: true,
		},
		"a lost address is given": {
			spoil: func(d *history.Disaster) { d.Given[999] = d.Receipts[399].Address }, want: "again", unsafe: true,
		},
		"the load was too short": {spoil: func(d *history.Disaster) { d.Receipts = d.Receipts[200:] }, want: "old enough"},
		"too few are given":      {spoil: func(d *history.Disaster) { d.Given = d.Given[1:] }, want: "given afterwards"},
	} {
		d := &history.Disaster{Struck: 4 * time.Second, Restored: map[netip.Addr]string{old.Address: old.Owner}}
		next := netip.MustParseAddr("172.16.0.2")
		for i := range 400 {
			at := time.Duration(i) * 10 * time.Millisecond
			d.Receipts = append(d.Receipts, history.Receipt{Address: next, Owner: fmt.Sprint(i), At: at})
			if i < 300 {
				d.Restored[next] = fmt.Sprint(i)
			}
			next = next.Next()
		}
		for ; len(d.Given) < 1000; next = next.Next() {
			d.Given = append(d.Given, next)
		}
		c.spoil(d)
		check := CheckRestore(before, d)
		if got := strings.Join(check.Violations, "\n"); (got == "") != (c.want == "") || !strings.Contains(got, c.want) ||
			check.Unsafe() != c.unsafe {
			t.Errorf("%s: %+v", name, check)
		}
		if c.want == "" && !strings.HasPrefix(check.Summary, "100 of 400 acknowledged writes were lost, from the last 1s") {
			t.Errorf("%s: %s", name, check.Summary)
		}
	}
}
