package admin

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"connectrpc.com/connect"
	"github.com/spf13/cobra"

	"github.com/allot-ipam/allot/cmd/allot/internal/cli/bind"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/clierr"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/render"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/session"
	"github.com/allot-ipam/allot/cmd/allot/internal/loadtest"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

const (
	maxBenchCallers  = 4096
	maxBenchDuration = 24 * time.Hour
)

var benchWork = []string{loadtest.Allocate, loadtest.Churn, loadtest.Lookup}

func benchCommand(s *session.Session) *cobra.Command {
	var config loadtest.Config
	var confirmed bool
	cmd := &cobra.Command{
		Use:   "bench",
		Short: "Load the cluster in a scratch space, and print the rate and latency",
		Long: `Load the cluster in a scratch space, and print the rate and latency. It checks for
duplicates and losses, and then deletes the space, also when it is interrupted.

Other callers slow down meanwhile, and watchers see every change. What it does
pushes the tenant's older entries out of the history and the change log, so a cluster
that keeps a history needs --yes. Give it a tenant of its own with --tenant.`,
		Example: "  allot bench --work allocate-release --callers 256 --duration 30s --yes",
		Args:    bind.Args(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := checkBench(config); err != nil {
				return err
			}
			config.Timeout = s.Timeout
			config.Note = func(format string, args ...any) { fmt.Fprintf(cmd.ErrOrStderr(), format+"\n", args...) }
			return s.Run(cmd, func(ctx context.Context, c *client.Client) error {
				if !confirmed {
					if err := refuseIfHistoryKept(ctx, s, c); err != nil {
						return err
					}
				}
				// The first interrupt starts the cleaning, and a second gives it up.
				defer context.AfterFunc(ctx, func() { signal.Reset(os.Interrupt, syscall.SIGTERM) })()
				result, err := loadtest.Run(ctx, c, config)
				if result != nil {
					err = errors.Join(printBench(s, cmd, result), err)
				}
				if _, left := errors.AsType[*loadtest.CleanupError](err); left {
					return clierr.Partial(err)
				}
				return err
			})
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&config.Work, "work", loadtest.Allocate, "what each caller repeats: "+strings.Join(benchWork, ", "))
	flags.IntVar(&config.Callers, "callers", 64, "how many calls are in progress at once")
	flags.DurationVar(&config.Duration, "duration", 10*time.Second, "how long to go on")
	flags.IntVar(&config.MaxHeld, "max-held", 250_000, "hold at most this many allocations, and stop early on reaching it")
	flags.BoolVar(&confirmed, "yes", false, "accept that the tenant's older entries may be pushed out of the history and the change log")
	bind.RefuseVariables(cmd, "yes")
	bind.CompleteFlag(cmd, "work", bind.Choices(benchWork...))
	return session.Calls(cmd, "tenant")
}

func checkBench(config loadtest.Config) error {
	switch {
	case !slices.Contains(benchWork, config.Work):
		return clierr.Usagef("--work %q is unknown: give one of %s", config.Work, strings.Join(benchWork, ", "))
	case config.Callers < 1 || config.Callers > maxBenchCallers:
		return clierr.Usagef("--callers %d is out of range: give from 1 to %d", config.Callers, maxBenchCallers)
	case config.Duration <= 0 || config.Duration > maxBenchDuration:
		return clierr.Usagef("--duration %s is out of range: give more than 0s and at most 24h", config.Duration)
	case config.MaxHeld < config.Callers:
		return clierr.Usagef("--max-held %d is too low: give at least as many as --callers", config.MaxHeld)
	}
	return nil
}

// refuseIfHistoryKept refuses a cluster that keeps a history, the one thing that cleaning up cannot restore.
func refuseIfHistoryKept(ctx context.Context, s *session.Session, c *client.Client) error {
	const advice = "this would push the tenant's oldest entries out of it and out of the change log: " +
		"confirm with --yes, best with a --tenant of its own"
	answer, err := session.WithTimeout(s, c.GetSettings)(ctx, &allotv1.GetSettingsRequest{})
	switch settings := answer.GetSettings(); {
	case connect.CodeOf(err) == connect.CodePermissionDenied:
		return fmt.Errorf("the cluster may keep a history, and %s", advice)
	case err == nil && settings.GetHistoryMaxCount() > 0 && settings.GetHistoryMaxAge().AsDuration() > 0:
		return fmt.Errorf("the cluster's history keeps %d ended allocations of each tenant, and %s", settings.GetHistoryMaxCount(), advice)
	}
	return err
}

// printBench fails if the result shows a fault or is of a run cut short.
func printBench(s *session.Session, cmd *cobra.Command, r *loadtest.Result) error {
	ms := func(value float64) string { return fmt.Sprintf("%.2f ms", value) }
	err := s.PrintValue(cmd, r, render.Properties(
		"Work", r.Work, "Callers", r.Callers,
		"Calls", fmt.Sprintf("%d in %.1f s", r.Calls, r.Seconds), "Rate", fmt.Sprintf("%.0f/s", r.Rate),
		"p50", ms(r.Latency.P50), "p90", ms(r.Latency.P90), "p99", ms(r.Latency.P99), "p99.9", ms(r.Latency.P999),
		"Slowest", ms(r.Latency.Max), "Duplicates", r.Duplicates, "Lost", r.Lost,
	))
	switch {
	case r.Duplicates > 0 || r.Lost > 0:
		return fmt.Errorf(`the cluster made %d duplicates and lost %d allocations: run "allot cluster verify", and keep the nodes' logs`,
			r.Duplicates, r.Lost)
	case r.Interrupted:
		return errors.New("interrupted: the figures are for the time until then")
	}
	return err
}
