// Package command is the command line of allot-jepsen.
package command

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/allot-ipam/allot/jepsen/faults"
	"github.com/allot-ipam/allot/jepsen/mutants"
	"github.com/allot-ipam/allot/jepsen/rig"
)

// options are the flags, and what follows from them.
type options struct {
	greedy                bool
	binary, out           string
	seed                  uint64
	seeds, nodes, callers int
	faults                []string
	sample, mixed, least  int
	unprivileged, secure  bool

	privileged bool
}

func Run() int {
	o := new(options)
	root := &cobra.Command{
		Use:   "allot-jepsen",
		Short: "Run real allot nodes under faults, and check what their callers saw",
		Long: "Run real allot nodes under faults, and check what their callers saw.\n" +
			"Run it inside a checkout, from which it builds the nodes. Some faults need root on Linux.",
		Args: cobra.NoArgs, SilenceUsage: true, SilenceErrors: true,
		RunE: o.isolated(o.runSeeds),
	}
	flags := root.PersistentFlags()
	flags.StringVar(&o.out, "out", "dist/jepsen", "folder for reports, and for the data and logs of failed runs")
	flags.Uint64Var(&o.seed, "seed", 1, "the seed of the first run's faults and traffic")
	flags.IntVar(&o.nodes, "nodes", 3, "voters in the cluster")
	flags.IntVar(&o.callers, "callers", 32, "concurrent callers")
	flags.BoolVar(&o.greedy, "greedy", false, "add tenants that abuse the cluster, and check that an admin gets through")
	flags.BoolVar(&o.unprivileged, "unprivileged", false, "use no namespaces or mounts, even as root")
	flags = root.Flags()
	flags.IntVar(&o.seeds, "seeds", 1, "how many runs, with consecutive seeds")
	flags.StringSliceVar(&o.faults, "faults", nil, `the faults to inject (default: all; see "allot-jepsen faults")`)
	flags.IntVar(&o.sample, "sample", 0, "inject only this many of the faults in each run, taking turns by seed")
	flags.IntVar(&o.mixed, "mixed", 4, "further rounds of several faults at once; with --faults, none unless given")
	flags.IntVar(&o.least, "min-acknowledged", 0, "fail unless the runs together have this many calls acknowledged")
	flags.BoolVar(&o.secure, "secure", false, "turn on TLS, encrypted gossip and authentication")
	flags.StringVar(&o.binary, "binary", "", "an allot built with -tags "+faults.BuildTag+" (default: build one)")

	root.AddCommand(
		o.regionsCommand(),
		&cobra.Command{Use: "faults", Short: "List the faults", Args: cobra.NoArgs, Run: listFaults},
		&cobra.Command{
			Use: "mutants [NAME...]", Short: "Show that deliberately broken builds are caught: " + strings.Join(mutants.Names(), ", "),
			RunE: o.isolated(o.runMutants),
		},
		&cobra.Command{
			Use: "overlay NAME DIR", Short: "Write a mutant into DIR, and print the path for go's -overlay flag",
			Args: cobra.ExactArgs(2), RunE: writeOverlay,
		},
	)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := root.ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "allot-jepsen:", err)
		return 1
	}
	return 0
}

// isolated checks the flags and, as root, moves into private namespaces first.
func (o *options) isolated(run func(*cobra.Command, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) (err error) {
		if o.nodes < 3 || o.callers < 1 || o.seeds < 1 || o.sample < 0 || o.mixed < 0 {
			return errors.New("--nodes must be 3 or more, --callers and --seeds 1 or more, and --sample and --mixed not negative")
		}
		if o.binary != "" {
			if _, err := exec.LookPath(o.binary); err != nil {
				return fmt.Errorf("--binary: %w", err)
			}
		} else {
			// The namespace has no network, so fetch the modules now.
			if output, err := exec.CommandContext(cmd.Context(), "go", "list", "-deps", rig.MainPackage).CombinedOutput(); err != nil {
				return fmt.Errorf("building allot needs Go, and a checkout as the working directory: %w\n%.500s", err, output)
			}
		}
		if !o.unprivileged {
			if o.privileged, err = faults.Isolate(); err != nil {
				return fmt.Errorf("%w; --unprivileged does without", err)
			}
			if !o.privileged && (os.Geteuid() == 0 || os.Getenv("CI") != "") {
				return errors.New("this process cannot make namespaces; --unprivileged does without, and leaves some faults out")
			}
		}
		return run(cmd, args)
	}
}

func listFaults(cmd *cobra.Command, _ []string) {
	for _, name := range faults.Names(true) {
		note := " (needs root)"
		if slices.Contains(faults.Names(false), name) {
			note = ""
		}
		fmt.Fprintf(cmd.OutOrStdout(), "%-18s %s%s\n", name, faults.Describe(name), note)
	}
}
