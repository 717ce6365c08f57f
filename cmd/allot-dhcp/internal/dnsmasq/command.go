package dnsmasq

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/backend"
	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/lease"
	"github.com/allot-ipam/allot/cmd/internal/duration"
)

// maxDir leaves room on a line for a setting's name, even if every byte is escaped.
const maxDir = 400

func Command(run backend.Runner) *cobra.Command {
	var config Config
	cmd := &cobra.Command{
		Use:   "dnsmasq --dir DIR --pid-file FILE",
		Short: "Keep the files of a dnsmasq in step with the cluster",
		Long: `Keep the files of a dnsmasq in step with the cluster.

Add "conf-file=DIR/` + confFile + `" to dnsmasq's configuration. dnsmasq then gives each MAC the
address that is allocated or reserved for it, and resolves the hostnames of allocations.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if config.Dir == "" || config.PIDFile == "" {
				return errors.New("--dir and --pid-file are required")
			}
			if config.Dir, err = filepath.Abs(config.Dir); err != nil {
				return err
			}
			if err := config.check(); err != nil {
				return err
			}
			return run(cmd, config)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&config.Dir, "dir", "", "the `directory` to write the files in, which should hold nothing else")
	flags.StringVar(&config.PIDFile, "pid-file", "", "the `file` that dnsmasq writes its process id to")
	flags.StringSliceVar(&config.Serve, "serve", nil, "only these networks and subnets, by `name` or CIDR (default: the whole space)")
	flags.StringVar(&config.Domain, "domain", "allot.internal", "the `domain` of hostnames that have no dot")
	flags.Var(duration.Flag(&config.LeaseTime, time.Hour), "lease-time", "how long a lease lasts, in subnets that do not say")
	flags.Var(duration.Flag(&config.Interval, time.Second), "reload-interval", "the least time between two reloads")
	return cmd
}

func (c Config) check() error {
	switch _, quotable := quote(c.Dir); {
	case !quotable || len(c.Dir) > maxDir:
		return fmt.Errorf("--dir must have no control characters, and at most %d bytes", maxDir)
	case !isName(c.Domain):
		return fmt.Errorf("--domain %q is no DNS name; write one like cloud.example.com", c.Domain)
	case c.LeaseTime < minLeaseTime || c.LeaseTime > lease.MaxLeaseTime:
		return fmt.Errorf("--lease-time %s is out of range: give from %s, which is dnsmasq's least, to a year", c.LeaseTime, minLeaseTime)
	case slices.Contains(c.Serve, ""): // It would match every subnet that is on no network.
		return errors.New("--serve has an empty name")
	}
	return nil
}
