// Package conformance tests whether a server of DriverService keeps the protocol's promises.
//
// It calls the driver as a cluster would, under client names and keys that it draws at random,
// and releases only those keys. It cannot tell whether grants survive the driver's crash.
package conformance

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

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

// maxPages is far more than the few grants of a check can fill.
const maxPages = 100

// A holder is one key of one client.
type holder struct{ client, key string }

// A session makes the calls, and remembers what it has to give back.
type session struct {
	// links has one for each of the two clients.
	links map[string]*driver.Link
	// namePrefix begins every client name and key.
	namePrefix string
	keys       atomic.Uint32

	mu sync.Mutex
	// unreleased has each key from before it is sent, since a failed call may have been granted.
	unreleased map[holder]area
}

// holder returns a new key of the main client.
func (s *session) holder() holder {
	return holder{client: s.namePrefix + "-a", key: fmt.Sprintf("%s-%d", s.namePrefix, s.keys.Add(1))}
}

// otherClient returns the same key of another client.
func (s *session) otherClient(h holder) holder {
	return holder{client: s.namePrefix + "-b", key: h.key}
}

// request is the zero value if anything will do.
type request struct {
	exact record.GrantedRange
	// mac asks for EUI-64, and exact is then what must come of it.
	mac net.HardwareAddr
}

// A checker is a session's work in one area.
type checker struct {
	*session
	area
}

// allocate fails unless the answer is what was asked for.
func (t checker) allocate(ctx context.Context, h holder, req request) (record.GrantedRange, error) {
	t.mu.Lock()
	t.unreleased[h] = t.area
	t.mu.Unlock()
	call := &record.DriverCall{
		Key: h.key, Request: record.DriverRequest{Within: []netip.Prefix{t.within}, Exact: req.exact.Prefix, Name: h.key},
	}
	if call.Request.EUI64 = copy(call.Request.MAC[:], req.mac) > 0; t.subnets {
		call.Request.Block, call.Request.Bits = "under test", uint8(t.bits)
	}
	granted, _, err := t.links[h.client].Allocate(ctx, call)
	grant := record.GrantedRange{Prefix: granted, Subnet: t.subnets}
	switch {
	case err != nil:
		return record.GrantedRange{}, err
	case req.exact.Prefix.IsValid() && grant != req.exact:
		return grant, fmt.Errorf("it granted %s when asked for %s", grant, req.exact)
	case !t.within.Contains(grant.Prefix.Addr()):
		return grant, fmt.Errorf("it granted %s, which is outside %s", grant, t.within)
	case grant.Prefix.Bits() != t.bits:
		return grant, fmt.Errorf("it granted %s when asked for a /%d", grant, t.bits)
	}
	return grant, nil
}

// while returns nil for no error.
func while(doing string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", doing, err)
}

func (t checker) release(ctx context.Context, h holder) error {
	err := t.links[h.client].Release(ctx, h.key, t.subnets)
	if err == nil {
		t.mu.Lock()
		delete(t.unreleased, h)
		t.mu.Unlock()
	}
	return while("a release failed", err)
}

// list returns a client's grants by key. A zero size leaves the size of pages to the driver.
func (s *session) list(ctx context.Context, client string, size int) (map[string]record.GrantedRange, error) {
	held, token := map[string]record.GrantedRange{}, ""
	for range maxPages {
		page, err := s.links[client].GrantsPage(ctx, token, size)
		if err != nil {
			return nil, while("ListGrants failed", err)
		}
		if size > 0 && len(page.GetGrants()) > size {
			return nil, fmt.Errorf("a page has %d grants, though pageSize is %d", len(page.GetGrants()), size)
		}
		for _, g := range page.GetGrants() {
			grant, err := driver.ParseGrant(g)
			if err != nil {
				return nil, err
			}
			if other, listed := held[g.GetKey()]; listed && other != grant {
				return nil, fmt.Errorf("one key holds both %s and %s", other, grant)
			}
			held[g.GetKey()] = grant
		}
		if token = page.GetNextPageToken(); token == "" {
			return held, nil
		}
	}
	return nil, errors.New("the pages of ListGrants do not end")
}

// releaseAll must not run beside a check.
func (s *session) releaseAll(ctx context.Context) error {
	unreleased := maps.Clone(s.unreleased)
	holders := slices.Collect(maps.Keys(unreleased))
	return cmp.Or(atOnce(len(holders), func(i int) error { return checker{s, unreleased[holders[i]]}.release(ctx, holders[i]) })...)
}

// cleanUp releases what is left, and makes sure that none of the session's keys is listed.
func (s *session) cleanUp(ctx context.Context) error {
	unconfirmed := s.releaseAll(ctx)
	var left []string
	for _, h := range []holder{s.holder(), s.otherClient(holder{})} {
		held, err := s.list(ctx, h.client, 0)
		if err != nil {
			return fmt.Errorf("free by hand whatever the clients %s-a and -b hold: %w", s.namePrefix, err)
		}
		for key, grant := range held {
			if strings.HasPrefix(key, s.namePrefix) {
				left = append(left, grant.String())
			}
		}
	}
	if slices.Sort(left); len(left) > 0 {
		return while(fmt.Sprintf("free by hand what the clients %s-a and -b still hold", s.namePrefix),
			errors.New(strings.Join(slices.Compact(left), ", ")))
	}
	return unconfirmed
}

// atOnce starts n calls together, and returns the error of each.
func atOnce(n int, call func(i int) error) []error {
	errs, start := make([]error, n), make(chan struct{})
	var calls sync.WaitGroup
	for i := range n {
		calls.Go(func() {
			<-start
			errs[i] = call(i)
		})
	}
	close(start)
	calls.Wait()
	return errs
}
