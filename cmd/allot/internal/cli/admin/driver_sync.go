package admin

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/allot-ipam/allot/cmd/allot/internal/cli/bind"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/clierr"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/render"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/session"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

// maxWholeSyncs ends a repair although each look finds new drift.
const maxWholeSyncs = 3

func syncCommand(s *session.Session) *cobra.Command {
	request := new(allotv1.SyncDriverRequest)
	cmd := s.Command(request, bind.Spec{
		Use:   "sync NAME",
		Short: "Show where the cluster and a driver disagree, and fail if they do",
		Long: `Show where the cluster and a driver disagree, and fail if they do. It is safe
beside traffic. With --repair it goes on while it makes progress, and fails only
if drift remains. Each call may take 30s, unless --timeout is given.`,
		Example: "  allot driver sync global --repair",
		Help:    bind.Help{"repair": "mend what can be mended; no holder loses an address"},
		Names:   "driver", NoVariable: []string{"repair"},
	})
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		s.Timeout = s.TimeoutOr(client.MaxRetry)
		return s.Run(cmd, func(ctx context.Context, c *client.Client) error {
			total, err := syncAll(func() (*allotv1.SyncDriverResponse, error) {
				return session.WithTimeout(s, c.SyncDriver)(ctx, request)
			})
			if total == nil {
				if client.MaybeApplied(err) && !request.GetRepair() {
					return clierr.Unchanged(err)
				}
				return err
			}
			if err := s.Print(cmd, request, total, driftTable(total)); err != nil {
				return err
			}
			if err != nil {
				return clierr.Partial(fmt.Errorf("the repair stopped partway, and is safe to repeat: %w", err))
			}
			return remainingDrift(total, request.GetRepair())
		})
	}
	return cmd
}

// syncAll calls again while repairs make progress, so that a last look confirms them. It returns
// all that was repaired, and what that look found. After an error it returns what it has, or nil.
func syncAll(call func() (*allotv1.SyncDriverResponse, error)) (total *allotv1.SyncDriverResponse, _ error) {
	// The key is no part of it: a driver that forgets a grant is asked under a new key each time.
	type subject struct {
		kind     allotv1.DriftKind
		resource string
	}
	var repaired []*allotv1.Drift
	mended := map[subject]bool{}
	for whole := 0; ; {
		answer, err := call()
		if err != nil {
			return total, err
		}
		var fresh, open []*allotv1.Drift
		for _, d := range answer.GetDrift() {
			if d.GetRepaired() && mended[subject{d.GetKind(), d.GetResource()}] {
				d.Repaired, d.Detail = false, d.GetDetail()+"; it came back after a repair"
			}
			if d.GetRepaired() {
				fresh = append(fresh, d)
			} else {
				open = append(open, d)
			}
		}
		for _, d := range fresh {
			mended[subject{d.GetKind(), d.GetResource()}] = true
		}
		repaired = append(repaired, fresh...)
		total, answer.Drift = answer, slices.Concat(repaired, open)
		if !answer.GetMore() {
			whole++
		}
		if len(fresh) == 0 || whole == maxWholeSyncs {
			return total, nil
		}
	}
}

func driftTable(r *allotv1.SyncDriverResponse) render.Table {
	var t render.Table
	if len(r.GetDrift()) > 0 {
		t = render.Columns("KIND RESOURCE KEY REPAIRED DETAIL", r.GetDrift(), func(d *allotv1.Drift) []any {
			return []any{d.GetKind(), d.GetResource(), d.GetKey(), render.IfSet(d.GetRepaired()), d.GetDetail()}
		}).DropEmpty("KEY", "REPAIRED")
	}
	t.Note = fmt.Sprintf("Addresses and subnets on which both agree: %d.", r.GetAgreed())
	return t
}

func remainingDrift(r *allotv1.SyncDriverResponse, repair bool) error {
	open := len(slices.DeleteFunc(slices.Clone(r.GetDrift()), (*allotv1.Drift).GetRepaired))
	count := fmt.Sprint(open)
	if r.GetMore() {
		count += " shown, and there are more"
	}
	switch {
	case open == 0 && !r.GetMore():
		return nil
	case repair:
		return fmt.Errorf("disagreements that remain: %s", count)
	}
	return fmt.Errorf("disagreements: %s; to mend them, add --repair", count)
}
