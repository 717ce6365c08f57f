package command

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/allot-ipam/allot/jepsen/faults"
	"github.com/allot-ipam/allot/jepsen/rig"
	"github.com/allot-ipam/allot/jepsen/tide"
)

// shownProblems is for each check. The rest can be found in the history.
const shownProblems = 5

func (o *options) regionsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "regions", Short: "Run a global cluster and two regions that grow and shrink under cuts, kills and restores",
		Args: cobra.NoArgs, RunE: o.runRegions,
	}
	cmd.Flags().StringVar(&o.binary, "binary", "", "an allot built with -tags "+faults.BuildTag+" (default: build one)")
	return cmd
}

func (o *options) runRegions(cmd *cobra.Command, _ []string) error {
	for _, name := range []string{"nodes", "callers", "greedy"} {
		if cmd.Flags().Changed(name) {
			return fmt.Errorf("--%s has no effect on this run", name)
		}
	}
	if err := os.MkdirAll(o.out, 0o700); err != nil {
		return err
	}
	dir, err := os.MkdirTemp(o.out, fmt.Sprintf("regions-seed-%d-", o.seed))
	if err != nil {
		return err
	}
	binary := o.binary
	if binary == "" {
		if binary, err = rig.Build(cmd.Context(), dir, "-tags", faults.BuildTag); err != nil {
			return errors.Join(err, os.RemoveAll(dir))
		}
	}
	began := time.Now()
	history := tide.Run(cmd.Context(), tide.Config{Binary: binary, Dir: dir, Seed: o.seed, Progress: func(at time.Duration, step string) {
		fmt.Fprintf(cmd.ErrOrStderr(), "regions  %4.0fs  %s\n", at.Seconds(), step)
	}})
	passed := writeVerdict(cmd.OutOrStdout(), history)
	fmt.Fprintf(cmd.OutOrStdout(), "In %v. Repeat with: go run ./cmd/allot-jepsen regions --seed %d\n",
		time.Since(began).Round(time.Second), o.seed)
	if passed {
		return os.RemoveAll(dir)
	}
	encoded, err := json.Marshal(history)
	return errors.Join(fmt.Errorf("the run failed; its history, logs and data are in %s", dir),
		err, os.WriteFile(filepath.Join(dir, "history.json"), encoded, 0o600))
}

func writeVerdict(out io.Writer, history *tide.History) (passed bool) {
	for _, f := range history.Faults {
		fmt.Fprintf(out, "  %4.0fs  %-21s %s\n", f.At.Seconds(), f.Name, f.Evidence)
	}
	passed = true
	for _, check := range tide.Judge(history) {
		verdict := "ok"
		if len(check.Problems) > 0 {
			verdict, passed = "FAIL", false
		}
		fmt.Fprintf(out, "  %-5s  %-21s %s\n", verdict, check.Name, check.Summary)
		for _, problem := range check.Problems[:min(len(check.Problems), shownProblems)] {
			fmt.Fprintf(out, "           %s\n", problem)
		}
	}
	return passed
}
