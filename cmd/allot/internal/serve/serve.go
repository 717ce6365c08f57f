// Package serve holds the two commands that run nodes: "allot serve" runs one,
// and "allot dev" a throwaway cluster. It is the only place where the state
// machine, the cluster and the API server are wired together.
package serve

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/allot-ipam/allot/cmd/allot/internal/backups"
	"github.com/allot-ipam/allot/cmd/allot/internal/configfile"
	"github.com/allot-ipam/allot/cmd/internal/logging"
	"github.com/allot-ipam/allot/cmd/internal/wait"
	"github.com/allot-ipam/allot/rpc/metrics"
)

const (
	defaultAPI    = "127.0.0.1:7420"
	defaultRaft   = "127.0.0.1:7421"
	defaultGossip = "127.0.0.1:7422"
)

// options are the flags of "allot serve".
type options struct {
	instanceConfig
	typed         []string // the flags that are on the command line itself
	configFile    string
	api, pprof    string
	securityFlags securityOptions
	limitFlags    limitOptions
	backupFlags   backupOptions
	log           logging.Options
}

// wanTiming is the value of --timing.
type wanTiming bool

func (t *wanTiming) String() string { return map[wanTiming]string{false: "lan", true: "wan"}[*t] }
func (*wanTiming) Type() string     { return "string" }

func (t *wanTiming) Set(word string) error {
	if *t = wanTiming(strings.EqualFold(word, "wan")); !strings.EqualFold(word, t.String()) {
		return errors.New("use lan or wan")
	}
	return nil
}

// Command returns "allot serve". The node advertises version to its peers.
func Command(version string) *cobra.Command { return new(options).command(version) }

func (o *options) command(version string) *cobra.Command {
	o.node.Version = version
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run a node",
		Long: `Run a node.

A blank node with no --join and a loopback --raft address founds a cluster of
one, which others may join. Any other blank node waits until it finds a cluster
or is sent "allot cluster init".

A port off loopback needs --credentials, from "allot credentials create", or
else --insecure. The flags that name single files override that directory's.

Each flag is also a key of the --config file. A flag wins over its ALLOT_*
variable, and the variable over the file.

On SIGTERM or SIGINT the node finishes its calls, hands leadership over and exits.`,
		Example: `  allot serve --name n1 --data-dir n1
  allot serve --name n2 --data-dir n2 --join 127.0.0.1:7422 \
    --api 127.0.0.1:7430 --raft 127.0.0.1:7431 --gossip 127.0.0.1:7432`,
		Args: func(cmd *cobra.Command, args []string) error {
			// No variable has been applied yet.
			cmd.Flags().Visit(func(flag *pflag.Flag) {
				if flag.Value.String() != "" { // An empty one turns off what the file has turned on.
					o.typed = append(o.typed, flag.Name)
				}
			})
			return cobra.NoArgs(cmd, args)
		},
		RunE: func(cmd *cobra.Command, _ []string) error { return withExitStatus(o.run(cmd)) },
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&o.configFile, "config", "", "a YAML `file` whose keys are these flags' names")
	flags.StringVar(&o.node.Name, "name", "", "the node's name, unique in the cluster (default: the host name)")
	flags.StringVar(&o.node.DataDir, "data-dir", "",
		"`directory` for the log and snapshots (default: allot under $XDG_STATE_HOME or ~/.local/state)")
	flags.StringVar(&o.api, "api", defaultAPI, "`host:port` on which to serve the API")
	flags.StringVar(&o.node.RaftAddr, "raft", defaultRaft, "`host:port` for replication, which the other nodes must reach")
	flags.StringVar(&o.node.GossipAddr, "gossip", defaultGossip, "`host:port` for discovery, over TCP and UDP")
	flags.StringVar(&o.node.APIAddr, "advertise-api", "", "the `URL` at which clients reach the API, if not at --api, as behind NAT")
	flags.StringVar(&o.node.AdvertiseRaft, "advertise-raft", "", "the `host:port` at which other nodes reach --raft, if that differs")
	flags.StringVar(&o.node.AdvertiseGossip, "advertise-gossip", "", "the `host:port` at which other nodes reach --gossip, if that differs")
	flags.StringSliceVar(&o.node.Join, "join", nil, "gossip `addresses` of other nodes, separated by commas")
	flags.StringVar(&o.node.Region, "region", "", "where the node runs, as shown in the cluster's status")
	flags.BoolVar(&o.node.Replica, "replica", false, "keep a full copy and take calls, but never vote")
	flags.Var((*wanTiming)(&o.node.WAN), "timing",
		"timeout `profile`, the same on all nodes: lan, or wan for round trips of up to 300 ms")
	o.securityFlags.addFlags(flags)
	flags.BoolVar(&o.insecure, "insecure", false, "allow ports off loopback that lack encryption or authentication")
	o.limitFlags.addFlags(flags)
	flags.Uint64Var(&o.node.SnapshotThreshold, "snapshot-threshold", 16384,
		"take a snapshot after this many log `entries`; unless it is given, a large state waits for more")
	flags.Uint64Var(&o.node.TrailingLogs, "trailing-logs", 16384,
		"log `entries` to keep after a snapshot, for slow followers; fewer if they are large")
	o.backupFlags.addFlags(flags)
	o.log.AddFlags(flags, "info")
	flags.Uint16Var(&o.metricsSubnets, "metrics-subnets", metrics.DefaultSubnets, "how many of the fullest `subnets` /metrics reports")
	flags.StringVar(&o.pprof, "pprof", "", "`host:port` on which to serve Go's profiles (default: none)")
	// These marks also make a relative path in the config file start at the file.
	cobra.CheckErr(errors.Join(cmd.MarkFlagFilename("config"), cmd.MarkFlagDirname("data-dir"), cmd.MarkFlagDirname("backup-dir"),
		cmd.MarkFlagFilename("backup-credentials-file")))
	return cmd
}

// configure reads and checks every setting. It opens no port and writes nothing.
func (o *options) configure(ctx context.Context, cmd *cobra.Command) error {
	// The variables are applied by now, so the file comes last.
	if o.configFile != "" {
		if err := configfile.Apply(o.configFile, cmd.LocalFlags(), "config", "help"); err != nil {
			return err
		}
	}
	var err error
	if o.node.Logger, err = o.log.Logger(cmd.ErrOrStderr()); err != nil {
		return err
	}
	if err := o.complete(); err != nil {
		return err
	}
	if !cmd.Flags().Changed("snapshot-threshold") {
		o.node.SnapshotThreshold = 0
	}
	if o.limits, err = o.limitFlags.limits(cmd.Flags(), allowedMemory()); err != nil {
		return err
	}
	if err := o.securityFlags.checkTyped(o.typed); err != nil {
		return err
	}
	if o.security, err = o.securityFlags.open(ctx, o.node.Logger); err != nil {
		return err
	}
	if o.node.APIAddr, err = parseAdvertisedAPI(o.node.APIAddr, o.security.apiScheme()); err != nil {
		return err
	}
	if err := o.checkListeners(ctx); err != nil {
		return err
	}
	o.backups, err = o.backupFlags.config(cmd.Flags(), o.node.DataDir)
	return err
}

func (o *options) run(cmd *cobra.Command) error {
	ctx, release := wait.UntilSignal(cmd.Context()) // A second one is safe: all that was acknowledged is on disk.
	defer release()
	if err := o.configure(ctx, cmd); err != nil {
		return badSetting(err)
	}

	// All this comes before the data directory is opened, so that a failure changes nothing there.
	if dir, ok := o.backups.Store.(backups.Dir); ok {
		if err := dir.Prepare(); err != nil {
			return forbidden(fmt.Errorf("cannot write backups: %w; choose another --backup-dir", err))
		}
	}
	if o.pprof != "" {
		stop, err := servePprof(o.pprof, o.node.Logger)
		if err != nil {
			return forbidden(err)
		}
		defer stop()
	}
	listener, err := listenAPI(o.api)
	if err != nil {
		return forbidden(err)
	}
	node, err := start(o.instanceConfig, listener)
	if err != nil {
		return forbidden(err)
	}
	return node.run(ctx)
}

// complete checks the node's settings and fills in the defaults that depend on the machine.
func (o *options) complete() error {
	if o.node.SnapshotThreshold == 0 || o.node.TrailingLogs == 0 {
		return errors.New("--snapshot-threshold and --trailing-logs must be at least 1")
	}
	if o.node.Name == "" {
		host, err := os.Hostname()
		if err != nil {
			return fmt.Errorf("the host name is unknown (%w): give --name", err)
		}
		o.node.Name = host
	}
	if o.node.DataDir == "" {
		// Independent of the working directory and the host name: a node that
		// missed its data would found a new cluster and hand out held addresses.
		state := os.Getenv("XDG_STATE_HOME")
		if !filepath.IsAbs(state) {
			home, err := os.UserHomeDir()
			if err != nil {
				return fmt.Errorf("there is no default data directory (%w): give --data-dir", err)
			}
			state = filepath.Join(home, ".local", "state")
		}
		o.node.DataDir = filepath.Join(state, "allot")
	}
	return nil
}
