package conformance

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/fsm/record"
)

// rounds is how often a race is run.
const rounds = 3

// Each check starts with nothing held. If the first fails, the others are not tried.
var checks = []struct {
	name          string
	run           func(checker, context.Context) error
	addressesOnly bool
}{
	{name: "any", run: checker.anyFree},
	{name: "exact", run: checker.exact},
	{name: "eui64", run: checker.eui64, addressesOnly: true},
	{name: "repeat", run: checker.repeat},
	{name: "concurrent-repeat", run: raced(checker.concurrentRepeat)},
	{name: "concurrent-any", run: raced(checker.concurrentAny)},
	{name: "concurrent-exact", run: raced(checker.concurrentExact)},
	{name: "taken", run: checker.taken},
	{name: "refusal-forgotten", run: checker.refusalForgotten},
	{name: "release-unknown", run: checker.releaseUnknown},
	{name: "release-late", run: checker.releaseLate},
	{name: "clients-apart", run: checker.clientsApart},
	{name: "list", run: checker.listing},
}

func raced(race func(checker, context.Context) error) func(checker, context.Context) error {
	return func(t checker, ctx context.Context) error {
		for range rounds {
			if err := race(t, ctx); err != nil {
				return err
			}
			if err := t.releaseAll(ctx); err != nil {
				return err
			}
		}
		return nil
	}
}

// hold has n new keys take anything, one after another.
func (t checker) hold(ctx context.Context, n int) ([]holder, []record.GrantedRange, error) {
	holders, grants := make([]holder, n), make([]record.GrantedRange, n)
	for i := range n {
		var err error
		holders[i] = t.holder()
		if grants[i], err = t.allocate(ctx, holders[i], request{}); err != nil {
			return nil, nil, while("asking for any free "+t.noun(), err)
		}
	}
	return holders, grants, distinct(grants)
}

func distinct(grants []record.GrantedRange) error {
	for i, grant := range grants {
		if slices.Contains(grants[:i], grant) {
			return fmt.Errorf("it granted %s to two keys", grant)
		}
	}
	return nil
}

// spare returns something free, which the driver is unlikely to choose next by itself.
func (t checker) spare(ctx context.Context) (record.GrantedRange, error) {
	_, grants, err := t.hold(ctx, 3)
	if err != nil {
		return record.GrantedRange{}, err
	}
	return grants[1], t.releaseAll(ctx)
}

// refused makes sure that a new key cannot have what is held.
func (t checker) refused(ctx context.Context, h holder, grant record.GrantedRange) error {
	got, err := t.allocate(ctx, h, request{exact: grant})
	switch {
	case err == nil:
		return fmt.Errorf("it granted %s to a second key", grant)
	case got.Prefix.IsValid():
		return err
	}
	return nil
}

func (t checker) anyFree(ctx context.Context) error {
	_, _, err := t.hold(ctx, Room)
	return err
}

func (t checker) exact(ctx context.Context) error {
	grant, err := t.spare(ctx)
	if err != nil {
		return err
	}
	return t.twice(ctx, request{exact: grant}, fmt.Sprintf("asking for %s, which was just released", grant))
}

func (t checker) twice(ctx context.Context, req request, doing string) error {
	h := t.holder()
	if _, err := t.allocate(ctx, h, req); err != nil {
		return while(doing, err)
	}
	_, err := t.allocate(ctx, h, req)
	return while(fmt.Sprintf("asking again for %s with the key that holds it", req.exact), err)
}

func (t checker) eui64(ctx context.Context) error {
	var mac [6]byte
	rand.Read(mac[:])
	mac[0] = 0x02 // Locally administered, so no machine's own.
	addr, err := alloc.EUI64(t.within, mac)
	if err != nil {
		return skipped{errors.New("it needs an IPv6 /64")}
	}
	req := request{exact: record.AddressRange(addr), mac: mac[:]}
	return t.twice(ctx, req, "asking for the EUI-64 address of "+req.mac.String())
}

func (t checker) repeat(ctx context.Context) error {
	holders, grants, err := t.hold(ctx, 2)
	if err != nil {
		return err
	}
	again, err := t.allocate(ctx, holders[0], request{})
	if err == nil && again != grants[0] {
		return fmt.Errorf("one key got %s, and then %s", grants[0], again)
	}
	return while("repeating a request", err)
}

// race makes Room requests at once.
func (t checker) race(ctx context.Context, who func() holder, req request) ([]record.GrantedRange, []error) {
	grants := make([]record.GrantedRange, Room)
	return grants, atOnce(Room, func(i int) (err error) {
		grants[i], err = t.allocate(ctx, who(), req)
		return err
	})
}

func (t checker) concurrentRepeat(ctx context.Context) error {
	h := t.holder()
	grants, errs := t.race(ctx, func() holder { return h }, request{})
	if err := cmp.Or(errs...); err != nil {
		return err
	}
	if grants = slices.Compact(grants); len(grants) > 1 {
		return fmt.Errorf("one key got both %s and %s", grants[0], grants[1])
	}
	return nil
}

func (t checker) concurrentAny(ctx context.Context) error {
	grants, errs := t.race(ctx, t.holder, request{})
	if err := cmp.Or(errs...); err != nil {
		return err
	}
	return distinct(grants)
}

func (t checker) concurrentExact(ctx context.Context) error {
	grant, err := t.spare(ctx)
	if err != nil {
		return err
	}
	_, errs := t.race(ctx, t.holder, request{exact: grant})
	switch refusals := slices.DeleteFunc(errs, func(err error) bool { return err == nil }); Room - len(refusals) {
	case 0:
		return while(fmt.Sprintf("none of %d keys got %s", Room, grant), refusals[0])
	case 1:
		return nil
	default:
		return fmt.Errorf("it granted %s to %d keys", grant, Room-len(refusals))
	}
}

func (t checker) taken(ctx context.Context) error {
	_, grants, err := t.hold(ctx, 1)
	if err != nil {
		return err
	}
	switch _, err = t.allocate(ctx, t.holder(), request{exact: grants[0]}); {
	case err == nil:
		return fmt.Errorf("it granted %s to a second key", grants[0])
	case connect.CodeOf(err) != connect.CodeAlreadyExists:
		return while(fmt.Sprintf("%s is taken, so the answer must be already_exists", grants[0]), err)
	}
	return nil
}

func (t checker) refusalForgotten(ctx context.Context) error {
	holders, grants, err := t.hold(ctx, 1)
	if err != nil {
		return err
	}
	second := t.holder()
	if err := t.refused(ctx, second, grants[0]); err != nil {
		return err
	}
	if err := t.release(ctx, holders[0]); err != nil {
		return err
	}
	_, err = t.allocate(ctx, second, request{exact: grants[0]})
	return while(fmt.Sprintf("a key that was refused %s asked again after its release", grants[0]), err)
}

func (t checker) releaseUnknown(ctx context.Context) error {
	return while("for a key that holds nothing", t.release(ctx, t.holder()))
}

func (t checker) releaseLate(ctx context.Context) error {
	holders, grants, err := t.hold(ctx, 1)
	if err != nil {
		return err
	}
	if err := t.release(ctx, holders[0]); err != nil {
		return err
	}
	if _, err := t.allocate(ctx, t.holder(), request{exact: grants[0]}); err != nil {
		return while(fmt.Sprintf("asking for %s, which was just released", grants[0]), err)
	}
	if err := t.release(ctx, holders[0]); err != nil {
		return while("for a key that was released before", err)
	}
	return while("after its former key was released again", t.refused(ctx, t.holder(), grants[0]))
}

func (t checker) clientsApart(ctx context.Context) error {
	holders, grants, err := t.hold(ctx, 1)
	if err != nil {
		return err
	}
	other := t.otherClient(holders[0])
	theirs, err := t.allocate(ctx, other, request{})
	if err != nil {
		return while("asking as a second client", err)
	}
	if theirs == grants[0] {
		return fmt.Errorf("it granted %s to two clients that use the same key", theirs)
	}
	if err := t.release(ctx, other); err != nil {
		return err
	}
	if err := t.refused(ctx, t.holder(), grants[0]); err != nil {
		return while("after another client released the same key", err)
	}
	listed, err := t.list(ctx, other.client, 0)
	if err == nil && len(listed) > 0 {
		return fmt.Errorf("it lists %d grants for a client that holds none", len(listed))
	}
	return err
}

func (t checker) listing(ctx context.Context) error {
	holders, grants, err := t.hold(ctx, 6)
	if err != nil {
		return err
	}
	if err := t.release(ctx, holders[0]); err != nil {
		return err
	}
	for _, size := range []int{1000, 2, 1} {
		listed, err := t.list(ctx, holders[0].client, size)
		if err != nil {
			return err
		}
		if _, found := listed[holders[0].key]; found {
			return fmt.Errorf("it lists %s after its release", grants[0])
		}
		for i := 1; i < len(holders); i++ {
			if listed[holders[i].key] != grants[i] {
				return fmt.Errorf("in pages of %d, it does not list %s under its key", size, grants[i])
			}
		}
		if len(listed) != len(holders)-1 {
			return fmt.Errorf("it lists %d grants for a client that holds %d", len(listed), len(holders)-1)
		}
	}
	return nil
}
