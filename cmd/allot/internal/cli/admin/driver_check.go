package admin

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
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
	"github.com/allot-ipam/allot/rpc/driver/conformance"
)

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
