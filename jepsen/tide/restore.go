package tide

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"path/filepath"
	"slices"

	pb "github.com/allot-ipam/allot/rpc/allotv1"
)

func (s *site) backupPath() string { return filepath.Join(s.dir, "backup") }

// backUp waits for the tide, saves a cluster's backup, and returns the prefixes of the region that has flooded.
func (w *world) backUp(ctx context.Context, s *site) ([]netip.Prefix, error) {
	if err := w.awaitTide(ctx); err != nil {
		return nil, err
	}
	if err := s.bed.Cluster().Nodes()[0].Run(ctx, "snapshot", "save", s.backupPath()); err != nil {
		return nil, err
	}
	return w.flooding.prefixes(ctx)
}

// restore destroys every node, makes a paused cluster from the backup, and resumes its tokens.
func (s *site) restore(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if _, err := s.bed.Destroy(); err != nil {
		return err
	}
	if err := s.bed.Rebuild(ctx, s.backupPath()); err != nil {
		return err
	}
	_, err := s.ResumeTokens(ctx, &pb.ResumeTokensRequest{All: true})
	return err
}

func (s *site) resume(ctx context.Context) error {
	_, err := s.Resume(ctx, new(pb.ResumeRequest))
	return err
}

// turnAfterBackup turns the tide, and returns the prefixes of the backup's time that have gone to the other region.
func (w *world) turnAfterBackup(ctx context.Context, had []netip.Prefix) (passed []netip.Prefix, err error) {
	w.turn()
	err = await(ctx, func(ctx context.Context) error {
		has, err := w.flooding.prefixes(ctx)
		// One may have been empty in the backup, and so hold nothing stale.
		if passed = without(had, without(had, has)); err == nil && len(passed) < 2 {
			return fmt.Errorf("%s has %v, and should have taken two of %v", w.flooding.name, has, had)
		}
		return err
	})
	return passed, err
}

// restoreGlobal takes the global cluster back to when one region had what the other has now. The operator only resumes the tokens and
// then the cluster: the regions must sync by themselves.
func (w *world) restoreGlobal(ctx context.Context) error {
	had, err := w.backUp(ctx, w.global)
	if err != nil {
		return err
	}
	passed, err := w.turnAfterBackup(ctx, had)
	if err != nil {
		return err
	}
	at := w.now()
	if err := w.global.restore(ctx); err != nil {
		return err
	}
	w.ebbing.highTide.Store(true) // It asks for what the restored cluster may take to be free.
	if err := await(ctx, w.global.resume); err != nil {
		return fmt.Errorf("resume: %w", err)
	}
	w.noteFault(restoreGlobal, at, fmt.Sprintf("%v had passed to %s since the backup", passed, w.flooding.name))
	return w.endSpringTide(ctx)
}

// restoreRegion takes a region back to when it had what the other has now, and lacked a prefix that it uses now.
func (w *world) restoreRegion(ctx context.Context) error {
	r := w.flooding
	had, err := w.backUp(ctx, r.site)
	if err != nil {
		return err
	}
	anchors, err := r.anchor(ctx, had)
	if err != nil {
		return fmt.Errorf("carve in a new prefix: %w", err)
	}
	passed, err := w.turnAfterBackup(ctx, had)
	if err != nil {
		return err
	}
	at := w.now()
	r.restores.Add(1)
	if err := r.restore(ctx); err != nil {
		return err
	}
	r.highTide.Store(true) // It asks for what the restored cluster may take to be its own.
	drained, registered, err := r.reopen(ctx)
	if err != nil {
		return err
	}
	r.restores.Add(1)
	if drained > 0 && registered > 0 {
		w.noteFault(restoreRegion, at,
			fmt.Sprintf("%v had passed from %s; %d subnets drained, %d holders registered again", passed, r.name, drained, registered))
	}
	return w.endSpringTide(ctx, anchors...)
}

// anchor carves whole prefixes until one is not among those that the region had. They outlast the ebb.
func (r *region) anchor(ctx context.Context, had []netip.Prefix) (anchors []possession, err error) {
	err = await(ctx, func(ctx context.Context) error {
		name := fmt.Sprint("anchor-", len(anchors))
		place, err := r.take(ctx, Subnet, name, pieceBits)
		if err != nil {
			return err
		}
		anchors = append(anchors, possession{name, place})
		r.edit(func(h *History) {
			if slices.Contains(had, h.Holdings[place].CIDR) {
				err = errors.New("the carve took a spare prefix")
			}
		})
		return err
	})
	return anchors, err
}

// endSpringTide lets both regions fill the block, which uses whatever a restore has left in doubt. Then it gives up the ebbing
// region's anchors, and lets that region ebb.
func (w *world) endSpringTide(ctx context.Context, anchors ...possession) error {
	err := await(ctx, func(ctx context.Context) error {
		subnets, err := w.global.subnets(ctx)
		if err == nil && len(subnets) < allPieces {
			return fmt.Errorf("both regions want more, and only %d prefixes are delegated", len(subnets))
		}
		return err
	})
	for _, a := range anchors {
		w.end(a.place)
		err = errors.Join(err, w.ebbing.giveUp(ctx, Subnet, a.name))
	}
	w.ebbing.highTide.Store(false)
	return err
}
