// Command bench measures allot beside etcd and PostgreSQL, and fails if a target
// is missed. "make bench" builds and runs it; README.md has the method.
//
// A row (rows.go) is a set of targets and the trials that they need. A trial
// starts a system afresh, loads it, adds samples, and checks that the system
// holds exactly what it acknowledged. Results go to stdout and progress to stderr.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/pflag"
	"golang.org/x/sys/unix"

	"github.com/allot-ipam/allot/jepsen/bench/system"
)

const (
	allot    = "allot"
	etcd     = "etcd"
	postgres = "postgres"
)

type options struct {
	rows, systems          []string
	rounds                 int
	duration, warmUp       time.Duration
	memoryDelay, soak      time.Duration
	scale                  float64
	allot, etcd, postgres  string
	allotWithoutLog        string
	firstRelease           string
	directory, profilesDir string
}

func main() {
	var o options
	pflag.StringSliceVar(&o.rows, "rows", []string{"all"}, "`names` of rows: all, quick (the first four), import, cost, "+
		strings.Join(rowNames(), ", "))
	pflag.StringSliceVar(&o.systems, "systems", []string{allot, etcd, postgres},
		"`names` of the systems to run; targets that need another are skipped")
	pflag.IntVar(&o.rounds, "rounds", 3, "how often to run each trial; failover kills the leader three times as often")
	pflag.DurationVar(&o.duration, "duration", 3*time.Second, "how long to measure a rate")
	pflag.DurationVar(&o.warmUp, "warm-up", 500*time.Millisecond, "how long to load a system before a rate is measured")
	pflag.DurationVar(&o.memoryDelay, "settle", 70*time.Second, "how long after the last write to measure memory")
	pflag.DurationVar(&o.soak, "soak", 10*time.Minute, "how long the soak row allocates and releases")
	pflag.Float64Var(&o.scale, "scale", 1, "multiply the sizes, --settle and --soak by this, to try the harness out")
	pflag.StringVar(&o.allot, "allot", "bin/allot", "the allot `program`")
	pflag.StringVar(&o.allotWithoutLog, "allot-without-log", "bin/bench/allot-without-log", "an allot `program` with no change log")
	pflag.StringVar(&o.firstRelease, "allot-1.0", "bin/bench/allot-1.0", "the `program` of release 1.0")
	pflag.StringVar(&o.etcd, "etcd", "bin/bench/etcd", "the etcd `program`")
	pflag.StringVar(&o.postgres, "postgres", "", "the `folder` of initdb and postgres (default: PATH, then Debian's)")
	pflag.StringVar(&o.directory, "dir", "/var/tmp", "a `folder` on the disk to measure")
	pflag.StringVar(&o.profilesDir, "profiles", "",
		"save CPU and heap profiles of allot's leader, a follower and this program in this `folder`")
	pflag.Parse()

	rows, err := o.prepare(pflag.Args())
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err = run(ctx, o, rows)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// prepare checks the options, completes the paths, and returns the chosen rows.
func (o *options) prepare(args []string) ([]row, error) {
	switch {
	case len(args) > 0:
		return nil, fmt.Errorf("unexpected argument %q: choose rows with --rows", args[0])
	case o.rounds < 1 || o.duration <= 0 || o.soak <= 0 || o.warmUp < 0 || o.memoryDelay < 0:
		return nil, errors.New("--rounds, --duration and --soak must be above zero, and no time may be negative")
	case !(o.scale >= 0.001 && o.scale <= 1):
		return nil, errors.New("--scale must be from 0.001 to 1")
	case o.profilesDir != "" && o.duration%time.Second != 0:
		return nil, errors.New("--profiles needs a --duration of whole seconds")
	case len(o.systems) == 0:
		return nil, errors.New("--systems is empty")
	}
	rows, err := chooseRows(o.rows)
	if err != nil {
		return nil, err
	}
	for _, name := range o.systems {
		switch name {
		case allot:
			o.allot, err = findProgram(o.allot)
			if err == nil && anyTrial(rows, func(t *trial) bool { return t.withoutLog }) {
				o.allotWithoutLog, err = findProgram(o.allotWithoutLog)
			}
			if err == nil && anyTrial(rows, func(t *trial) bool { return t.needsFirstRelease }) {
				o.firstRelease, err = findProgram(o.firstRelease)
			}
		case etcd:
			o.etcd, err = findProgram(o.etcd)
		case postgres:
			if o.postgres == "" {
				o.postgres, err = system.FindPostgres()
			}
		default:
			err = fmt.Errorf("there is no system %q: choose from allot, etcd and postgres", name)
		}
		if err != nil {
			return nil, err
		}
	}
	if o.directory, err = filepath.Abs(o.directory); err != nil {
		return nil, err
	}
	var disk unix.Statfs_t
	if err := unix.Statfs(o.directory, &disk); err != nil {
		return nil, fmt.Errorf("--dir %s: %w", o.directory, err)
	}
	if disk.Type == unix.TMPFS_MAGIC {
		return nil, fmt.Errorf("%s is in memory, where fsync costs nothing: choose another --dir", o.directory)
	}
	if o.profilesDir != "" {
		err = os.MkdirAll(o.profilesDir, 0o750)
	}
	return rows, err
}

func anyTrial(rows []row, match func(*trial) bool) bool {
	return slices.ContainsFunc(rows, func(r row) bool { return slices.ContainsFunc(r.trials, match) })
}

func findProgram(name string) (string, error) {
	path, err := exec.LookPath(name)
	if err != nil {
		return "", fmt.Errorf(`%w; "make bench" builds it`, err)
	}
	return filepath.Abs(path)
}

// describe says what is being measured, and how.
func (o *options) describe(ctx context.Context) (string, error) {
	text := fmt.Sprintf("%d cores, %s. Rounds: %d, of %s after a warm-up of %s.\n\n",
		runtime.NumCPU(), runtime.Version(), o.rounds, o.duration, o.warmUp)
	programs := map[string]string{allot: o.allot, etcd: o.etcd, postgres: filepath.Join(o.postgres, "postgres")}
	for _, name := range slices.Sorted(slices.Values(o.systems)) {
		output, err := exec.CommandContext(ctx, programs[name], "--version").Output()
		if err != nil {
			return "", fmt.Errorf("%s --version: %w", programs[name], err)
		}
		version, _, _ := strings.Cut(string(output), "\n")
		text += "- " + version + "\n"
	}
	if o.scale != 1 {
		text += fmt.Sprintf("\n**Sizes and waits are %g of what the rows say.**\n", o.scale)
	}
	if o.profilesDir != "" {
		text += "\n**allot is slowed by being profiled.**\n"
	}
	return text, nil
}

func scaled[Number int | time.Duration](o *options, full Number) Number {
	return Number(float64(full) * o.scale)
}
