package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/bind"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/clierr"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/render"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/session"
	"github.com/allot-ipam/allot/cmd/internal/wait"
	"github.com/allot-ipam/allot/fsm/record"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
	"github.com/allot-ipam/allot/rpc/driver/conformance"
)

var driverHelp = bind.Help{
	"urls":              "where its DriverService is, each a URL or host:port, tried in turn",
	"driver-token-file": "the file with the token to send to the driver",
	"driver-ca-file":    "the PEM file of the authorities that vouch for the driver (default: the system's); makes host:port mean https",
}

func driverCommands(s *session.Session) *cobra.Command {
	return session.Group("driver", "Manage outside IPAMs that decide for blocks and subnets",
		session.Create(s, (*client.Client).CreateDriver, bind.Spec{
			Use: "create NAME URLS", Help: driverHelp, Adapt: adaptDriverField,
			Example: "  allot driver create global https://g1:7420,https://g2:7420 " +
				"--client ams --driver-ca-file global.pem --driver-token-file ams.token",
			NoVariable: []string{"insecure"}, // ALLOT_INSECURE is meant for "serve".
		}),
		session.Get(s, (*client.Client).GetDriver),
		session.List(s, (*client.Client).ListDrivers, "List drivers", func(r *allotv1.ListDriversResponse) render.Table {
			return render.Columns("NAME URLS CLIENT LABELS", r.GetDrivers(), func(d *allotv1.Driver) []any {
				return []any{d.GetName(), d.GetUrls(), d.GetClient(), d.GetLabels()}
			})
		}),
		session.Update(s, (*client.Client).UpdateDriver, bind.Spec{
			Example: "  allot driver update global --driver-token-file new.token",
			Help:    driverHelp, Adapt: adaptDriverField, Omit: []string{"client", "remote-tenant", "remote-space"},
		}),
		session.Delete(s, (*client.Client).DeleteDriver, " that no block or subnet names, and give up its unconfirmed releases"),
		session.Rename(s, "driver"), syncCommand(s), checkCommand(s),
	)
}

// adaptDriverField keeps the token off the command line, and all three apart from the global
// flags, which concern the call to the cluster.
func adaptDriverField(f *bind.Field) {
	switch f.Name {
	case "token":
		f.Name = "driver-token-file"
		f.FromFile(client.ReadToken)
	case "ca":
		f.Name = "driver-ca-file"
		f.FromFile(session.ReadCertificates)
	case "timeout":
		f.Name = "driver-timeout"
	}
}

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
	dryRun := cmd.Flags().Bool("dry-run", false, "only show the disagreements, even with --repair")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		request.Repair = request.GetRepair() && !*dryRun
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
		answer.Confirmed = answer.GetConfirmed() || total.GetConfirmed()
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
	if r.GetConfirmed() {
		t.Note += " The driver was restored, and no longer waits for this cluster to sync."
	}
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

// checkTimeout is a driver's default timeout in a cluster.
const checkTimeout = 4 * time.Second

func checkCommand(s *session.Session) *cobra.Command {
	d := new(allotv1.Driver)
	cmd := s.Command(d, bind.Spec{
		Use:   "check URLS",
		Short: "Test whether a driver keeps to the protocol",
		Long: fmt.Sprintf(`Test whether a driver keeps to the protocol. It calls the driver itself, and no cluster.

It allocates in the ranges that you name, and releases all of it again. Each needs
room for %d grants, no cooldown, and nobody else allocating. Ctrl-C cleans up
first; a second one gives that up.`, conformance.Room),
		Example: "  allot driver check http://127.0.0.1:7430 --subnet 2001:db8::/64 --block 10.99.0.0/16",
		Only:    []string{"urls", "token", "ca", "insecure", "remote-tenant", "remote-space", "timeout"},
		Help:    driverHelp, Adapt: adaptDriverField,
	})
	cmd.Flags().Lookup("driver-timeout").Usage = "how long one call may take (default 4s)"
	var target conformance.Target
	flags := cmd.Flags()
	flags.Func("subnet", "test addresses in this `CIDR`; EUI-64 needs an IPv6 /64", prefixInto(&target.Subnet))
	flags.Func("block", "test subnets in this `CIDR`", prefixInto(&target.Block))
	flags.IntVar(&target.PrefixLength, "prefix-length", 0, "the `length` of those subnets (default: a sixteenth of the block)")
	// A variable that was exported for allocating must not aim the test at a range in use.
	bind.RefuseVariables(cmd, "subnet", "block", "prefix-length", "insecure")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if !target.Subnet.IsValid() && !target.Block.IsValid() {
			return clierr.Usagef("give --subnet, --block or both: ranges of the driver's in which the test may allocate")
		}
		if flags.Changed("prefix-length") && !target.Block.IsValid() {
			return clierr.Usagef("--prefix-length needs a --block")
		}
		target.Driver = record.Driver{
			URLs: d.GetUrls(), Token: d.GetToken(), CA: d.GetCa(), Insecure: d.GetInsecure(),
			RemoteTenant: d.GetRemoteTenant(), RemoteSpace: d.GetRemoteSpace(),
			Timeout: cmp.Or(d.GetTimeout().AsDuration(), checkTimeout),
		}
		ctx, stop := wait.UntilSignal(cmd.Context())
		defer stop()
		results, err := conformance.Run(ctx, target)
		if err != nil {
			return clierr.Usage(err)
		}
		if err := printChecks(s, cmd, results); err != nil || ctx.Err() == nil {
			return err
		}
		return errors.New("interrupted before all checks had run")
	}
	return session.Takes(cmd, "output")
}

func prefixInto(p *netip.Prefix) func(string) error {
	return func(text string) (err error) {
		*p, err = alloc.ParsePrefix(text)
		return err
	}
}

// printChecks fails if a check did.
func printChecks(s *session.Session, cmd *cobra.Command, results []conformance.Result) error {
	counts := map[conformance.Verdict]int{}
	t := render.Columns("CHECK VERDICT DETAIL", results, func(r conformance.Result) []any {
		counts[r.Verdict]++
		return []any{r.Check, r.Verdict, r.Detail}
	}).DropEmpty("DETAIL")
	summary := fmt.Sprintf("%d passed, %d failed, %d skipped", counts[conformance.Pass], counts[conformance.Fail], counts[conformance.Skip])
	if counts[conformance.Fail] > 0 {
		t.Failure = errors.New(summary)
	}
	return s.PrintValue(cmd, map[string]any{"results": results}, t.NoteIf(t.Failure == nil, summary+"."))
}
