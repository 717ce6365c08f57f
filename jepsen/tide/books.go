package tide

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"github.com/allot-ipam/allot/jepsen/internal/wait"
	"github.com/allot-ipam/allot/jepsen/rig"
	pb "github.com/allot-ipam/allot/rpc/allotv1"
)

const (
	watchPause = 50 * time.Millisecond
	// patience bounds each wait. A region may need a heartbeat of ten seconds to learn that it must sync.
	patience = 40 * time.Second
	// lastRelease names the last audit.
	lastRelease = "the last release"
)

// await repeats a check until it passes, for as long as patience lasts.
func await(ctx context.Context, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return rig.Await(ctx, func(ctx context.Context) error {
		err := check(ctx)
		if err != nil {
			wait.Sleep(ctx, watchPause)
		}
		return err
	})
}

// pieces cuts prefixes, which may have been merged, to the length that regions grow by.
func pieces(cidrs ...string) (cut []netip.Prefix) {
	for _, cidr := range cidrs {
		whole := netip.MustParsePrefix(cidr)
		for a := whole.Addr(); whole.Contains(a); a = a.Next() {
			if p := netip.PrefixFrom(a, max(pieceBits, whole.Bits())); p == p.Masked() {
				cut = append(cut, p)
			}
		}
	}
	return cut
}

// block reads the one that grows.
func (r *region) block(ctx context.Context) (*pb.Block, error) {
	reply, err := r.GetBlock(ctx, &pb.GetBlockRequest{Name: blockName, Consistency: pb.Consistency_CONSISTENCY_LINEARIZABLE})
	return reply.GetBlock(), err
}

func (r *region) prefixes(ctx context.Context) ([]netip.Prefix, error) {
	b, err := r.block(ctx)
	return pieces(b.GetCidrs()...), err
}

// watch notes the block's prefixes. Two reads that show one revision prove that it had them all the time in between.
func (r *region) watch(ctx context.Context) {
	var had []netip.Prefix
	var revision uint64
	var from, until time.Duration
	note := func(h *History) {
		for _, p := range had {
			if from < until {
				name := fmt.Sprint("revision ", revision)
				h.Holdings = append(h.Holdings, Holding{Region: r.name, Kind: Prefix, Name: name, CIDR: p, From: from, Until: until})
			}
		}
	}
	defer r.edit(note)
	for seen := int64(-1); wait.Sleep(ctx, watchPause); {
		restores, sent := r.restores.Load(), r.now()
		call, cancel := context.WithTimeout(ctx, callTimeout)
		b, err := r.block(call)
		if cancel(); err != nil || restores%2 == 1 || restores != r.restores.Load() {
			continue
		}
		has, latest := pieces(b.GetCidrs()...), b.GetRevision()
		if restores == seen && latest == revision {
			until = sent
			continue
		}
		r.edit(func(h *History) {
			if note(h); restores == seen {
				h.Grown[r.name] += len(without(has, had))
				h.Shrunk[r.name] += len(without(had, has))
			}
		})
		had, revision, seen, from = has, latest, restores, r.now()
	}
}

// audit waits until the global cluster's delegations are the regions' prefixes, and after the last release until the regions have
// shrunk. It notes the last reading, whatever that says.
func (w *world) audit(ctx context.Context, after string) error {
	var last Audit
	err := await(ctx, func(ctx context.Context) error {
		a, err := w.readBooks(ctx, after)
		if err != nil {
			return err
		}
		problems := a.differences()
		if last = a; after == lastRelease {
			problems = append(problems, a.excess()...)
		}
		if len(problems) > 0 {
			return errors.New(strings.Join(problems, "; "))
		}
		return nil
	})
	if last.After != "" {
		w.edit(func(h *History) { h.Audits = append(h.Audits, last) })
	}
	return err
}

func (w *world) readBooks(ctx context.Context, after string) (Audit, error) {
	a := newAudit(after)
	delegations, err := w.global.subnets(ctx)
	if err != nil {
		return a, err
	}
	for _, n := range delegations {
		a.Delegated[n.GetDelegatedTo()] = append(a.Delegated[n.GetDelegatedTo()], pieces(n.GetCidr())...)
	}
	for _, r := range w.regions {
		b, err := r.block(ctx)
		if err != nil {
			return a, err
		}
		subnets, err := r.subnets(ctx)
		if err != nil {
			return a, err
		}
		a.Had[r.name], a.Grown[r.name] = pieces(b.GetCidrs()...), pieces(b.GetGrownCidrs()...)
		for _, n := range subnets {
			a.Subnets[r.name] = append(a.Subnets[r.name], netip.MustParsePrefix(n.GetCidr()))
		}
	}
	return a, nil
}
