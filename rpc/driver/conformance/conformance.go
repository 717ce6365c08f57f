// Package conformance tests whether a server of DriverService keeps the protocol's promises.
//
// It calls the driver as a cluster would, under client names and keys that it draws at random,
// and releases only those keys. It cannot tell whether grants survive the driver's crash.
package conformance

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/netip"
	"strings"

	"github.com/allot-ipam/allot/fsm/record"
	"github.com/allot-ipam/allot/rpc/driver"
)

// Room is how many addresses, or prefixes, must be free in a range under test.
const Room = 8

// Target is a driver, and the ranges in which it may be tested. It needs one range at least.
// What is released there must be free at once, and nobody else should be allocating.
type Target struct {
	// Driver says how to reach it. Its name and client are not used.
	Driver record.Driver
	// Subnet is where to ask for addresses.
	Subnet netip.Prefix
	// Block is where to ask for prefixes of PrefixLength, by default a sixteenth of it.
	Block        netip.Prefix
	PrefixLength int
}

// Verdict is how a check ended.
type Verdict string

// The verdicts.
const (
	Pass Verdict = "pass"
	Fail Verdict = "fail"
	Skip Verdict = "skip"
)

// Result is the outcome of one check.
type Result struct {
	Check   string  `json:"check"`
	Verdict Verdict `json:"verdict"`
	// Detail says why it did not pass.
	Detail string `json:"detail"`
}

// skipped is the error of a check that does not apply.
type skipped struct{ error }

func resultOf(name string, err error) Result {
	switch {
	case err == nil:
		return Result{Check: name, Verdict: Pass}
	case errors.As(err, new(skipped)):
		return Result{Check: name, Verdict: Skip, Detail: err.Error()}
	}
	return Result{Check: name, Verdict: Fail, Detail: fmt.Sprintf("%.1000s", err.Error())}
}

// Run returns a result for each check, and last one for the cleanup. An error means that the
// target is invalid, and nothing was sent.
//
// When ctx ends, the check under way is finished and the rest are skipped: a call that was
// cut short could be granted after its own release.
func Run(ctx context.Context, target Target) ([]Result, error) {
	areas, err := target.areas()
	if err != nil {
		return nil, err
	}
	s := &session{
		links: map[string]*driver.Link{}, namePrefix: "allot-check-" + strings.ToLower(rand.Text()[:12]), unreleased: map[holder]area{},
	}
	for _, client := range []string{s.namePrefix + "-a", s.namePrefix + "-b"} {
		config := target.Driver
		config.Client = client
		if s.links[client], err = driver.Dial(&config); err != nil {
			return nil, err
		}
		defer s.links[client].Close()
	}
	calls := context.WithoutCancel(ctx)

	_, err = s.list(calls, s.holder().client, 0)
	results := []Result{resultOf("connect", err)}
	if err != nil {
		return results, nil
	}
	var releaseErr error
	for _, in := range areas {
		var skipRest error
		for i, c := range checks {
			name := in.noun() + "/" + c.name
			switch {
			case c.addressesOnly && in.subnets:
			case ctx.Err() != nil:
				results = append(results, resultOf(name, skipped{errors.New("interrupted")}))
			case releaseErr != nil:
				results = append(results, resultOf(name, skipped{errors.New("a release has failed")}))
			case skipRest != nil:
				results = append(results, resultOf(name, skipRest))
			default:
				err := c.run(checker{s, in}, calls)
				if i == 0 && err != nil {
					skipRest = skipped{fmt.Errorf("it needs %s", name)}
				}
				results, releaseErr = append(results, resultOf(name, err)), s.releaseAll(calls)
			}
		}
	}
	if err = s.cleanUp(calls); err == nil && releaseErr != nil {
		err = fmt.Errorf("nothing is left, but at first %w", releaseErr)
	}
	return append(results, resultOf("cleanup", err)), nil
}

// An area is a range under test, and what to ask for in it.
type area struct {
	within  netip.Prefix
	bits    int
	subnets bool
}

func (a area) noun() string {
	if a.subnets {
		return "subnet"
	}
	return "address"
}

func (t Target) areas() (areas []area, _ error) {
	if t.Subnet.IsValid() {
		if t.Subnet.Addr().BitLen()-t.Subnet.Bits() < 4 {
			return nil, fmt.Errorf("the subnet %s is too small; it needs %d free addresses", t.Subnet, Room)
		}
		areas = append(areas, area{within: t.Subnet, bits: t.Subnet.Addr().BitLen()})
	}
	switch bits := t.PrefixLength; {
	case t.Block.IsValid():
		if bits == 0 {
			bits = t.Block.Bits() + 4
		}
		if bits < t.Block.Bits()+3 || bits > t.Block.Addr().BitLen() {
			return nil, fmt.Errorf("the block %s has no room for %d prefixes of length %d", t.Block, Room, bits)
		}
		areas = append(areas, area{within: t.Block, bits: bits, subnets: true})
	case bits != 0:
		return nil, errors.New("a prefix length needs a block")
	case len(areas) == 0:
		return nil, errors.New("name a subnet or a block to test in")
	}
	return areas, nil
}
