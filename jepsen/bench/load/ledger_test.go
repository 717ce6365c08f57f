package load

import (
	"errors"
	"net/netip"
	"slices"
	"testing"
)

type holding struct {
	address string
	owner   Owner
}

func TestCheck(t *testing.T) {
	a, b := holding{"10.0.0.2", 1}, holding{"2001:db8::1", 2}
	for name, c := range map[string]struct {
		kept, listed []holding
		doubted      Owner
		want         []error
	}{
		"agreement in any order":  {kept: []holding{b, a}, listed: []holding{a, b}},
		"one owner, two":          {kept: []holding{a, {"10.0.0.3", 1}}, listed: []holding{{"10.0.0.3", 1}, a}},
		"given twice":             {kept: []holding{a, b, {a.address, 3}}, listed: []holding{a, b}, want: []error{ErrDuplicate}},
		"listed twice":            {kept: []holding{a}, listed: []holding{a, {a.address, 3}}, want: []error{ErrDuplicate}},
		"missing":                 {kept: []holding{a, b}, listed: []holding{b}, want: []error{ErrLost}},
		"held by another":         {kept: []holding{a}, listed: []holding{{a.address, 3}}, want: []error{ErrLost, ErrStray}},
		"never given":             {kept: []holding{a}, listed: []holding{a, b}, want: []error{ErrStray}},
		"unanswered, applied":     {kept: []holding{a}, doubted: 2, listed: []holding{a, b}},
		"unanswered, not applied": {kept: []holding{a}, doubted: 2, listed: []holding{a}},
		"unanswered, twice":       {doubted: 2, listed: []holding{b, {"10.0.0.9", 2}}, want: []error{ErrStray}},
		"unanswered, overwrote":   {kept: []holding{a}, doubted: 2, listed: []holding{{a.address, 2}}, want: []error{ErrLost}},
	} {
		t.Run(name, func(t *testing.T) {
			var ledger Ledger
			for _, h := range c.kept {
				ledger.Keep(netip.MustParseAddr(h.address), h.owner)
			}
			ledger.Doubt(c.doubted)
			err := ledger.Check(func(visit func(netip.Addr, string)) error {
				for _, h := range c.listed {
					visit(netip.MustParseAddr(h.address), h.owner.String())
				}
				return nil
			})
			if (err == nil) != (c.want == nil) || slices.ContainsFunc(c.want, func(want error) bool { return !errors.Is(err, want) }) {
				t.Errorf("got %v, want %v", err, c.want)
			}
		})
	}
}

func TestCheckFailsWithItsListing(t *testing.T) {
	broken := errors.New("broken")
	if err := new(Ledger).Check(func(func(netip.Addr, string)) error { return broken }); !errors.Is(err, broken) {
		t.Errorf("got %v, want the listing's error", err)
	}
}

func TestAnAddressIsBorrowedByOneAtATime(t *testing.T) {
	var ledger Ledger
	address := netip.MustParseAddr("10.0.0.2")
	if err := ledger.Borrow(address, 1); err != nil {
		t.Fatal(err)
	}
	if err := ledger.Borrow(address, 2); !errors.Is(err, ErrDuplicate) {
		t.Errorf("while held: got %v, want a duplicate", err)
	}
	ledger.Return(address)
	if err := ledger.Borrow(address, 3); err != nil {
		t.Errorf("after its return: %v", err)
	}
}
