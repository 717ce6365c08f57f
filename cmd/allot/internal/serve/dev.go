package serve

import (
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/allot-ipam/allot/cluster"
	"github.com/allot-ipam/allot/cmd/allot/internal/credentials"
	"github.com/allot-ipam/allot/cmd/internal/logging"
	"github.com/allot-ipam/allot/cmd/internal/wait"
	"github.com/allot-ipam/allot/rpc/metrics"
)

const (
	maxDevNodes = 9
	freePort    = "127.0.0.1:0"
)

// devOptions are the flags of "allot dev".
type devOptions struct {
	version   string
	nodes     int
	regions   int
	freePorts bool
	ports     []uint
	log       logging.Options
}

func DevCommand(version string) *cobra.Command {
	o := devOptions{version: version}
	cmd := &cobra.Command{
		Use:   "dev",
		Short: "Run a throwaway local cluster with a sample subnet",
		Long: `Run a throwaway local cluster with a sample subnet, and print what to try.

The nodes share this process and listen on loopback. The first serves its API on
` + defaultAPI + ` if that is free. All data is deleted on exit.

With --regions it is a global cluster, and each region is a cluster of one node
that has joined it, with a network that grows.`,
		Example: "  allot dev --regions 3 --ports 8000",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return withExitStatus(o.run(cmd)) },
	}
	cmd.Flags().IntVar(&o.nodes, "nodes", 3, fmt.Sprintf("how many nodes to run, from 1 to %d", maxDevNodes))
	cmd.Flags().BoolVar(&o.freePorts, "free-ports", false, "leave "+defaultAPI+" alone and use only ports that the system picks")
	cmd.Flags().IntVar(&o.regions, "regions", 0, fmt.Sprintf("how many regional clusters to run too, up to %d", len(sampleRegions)))
	cmd.Flags().UintSliceVar(&o.ports, "ports", nil,
		"the API `ports` of the nodes and then of the regions; any further ones count up from the last")
	cmd.Flags().Lookup("ports").DefValue = ""
	o.log.AddFlags(cmd.Flags(), "error")
	return cmd
}

func (o devOptions) check() error {
	switch {
	case o.nodes < 1 || o.nodes > maxDevNodes:
		return fmt.Errorf("--nodes %d is out of range: use 1 to %d", o.nodes, maxDevNodes)
	case o.regions < 0 || o.regions > len(sampleRegions):
		return fmt.Errorf("--regions %d is out of range: use 0 to %d", o.regions, len(sampleRegions))
	case len(o.ports) > 0 && o.freePorts:
		return errors.New("--ports and --free-ports contradict each other: give one")
	case len(o.ports) > o.nodes+o.regions:
		return fmt.Errorf("--ports has %d ports for %d nodes: give at most one for each", len(o.ports), o.nodes+o.regions)
	case slices.ContainsFunc(o.ports, func(port uint) bool { return port == 0 || port > math.MaxUint16 }):
		return fmt.Errorf("--ports must lie between 1 and %d", math.MaxUint16)
	}
	return nil
}

func (o devOptions) run(cmd *cobra.Command) (err error) {
	if err := o.check(); err != nil {
		return badSetting(err)
	}
	log, err := o.log.Logger(cmd.ErrOrStderr())
	if err != nil {
		return badSetting(err)
	}
	// SIGHUP too, so that closing the terminal leaves no data behind.
	signalled, release := wait.UntilSignal(cmd.Context(), syscall.SIGHUP)
	defer release()
	dir, err := os.MkdirTemp("", "allot-dev-")
	if err != nil {
		return fmt.Errorf("cannot make a directory for the cluster: %w; point TMPDIR at a writable one", err)
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()

	group, ctx := errgroup.WithContext(signalled)
	group.Go(func() error {
		var nodes, regions []*instance
		for i := range o.nodes + o.regions {
			name, list := fmt.Sprintf("n%d", i+1), &nodes
			peers := nodes
			if i >= o.nodes {
				name, list, peers = sampleRegions[i-o.nodes], &regions, nil
			}
			node, err := o.startNode(i, name, peers, dir, log)
			if err != nil {
				return err
			}
			*list = append(*list, node)
			group.Go(func() error { return node.run(ctx) })
		}
		switch err := prepare(ctx, nodes, regions); {
		case ctx.Err() != nil:
			return nil // Interrupted, or a node failed and reports why.
		case err != nil:
			return err
		case len(regions) > 0:
			return printRegionsGuide(cmd.OutOrStdout(), nodes, regions, programName(dir))
		}
		return printGuide(cmd.OutOrStdout(), nodes, programName(dir))
	})
	return group.Wait()
}

// startNode starts a node that joins the running ones, or with none founds a cluster. index is its place among all nodes.
func (o devOptions) startNode(index int, name string, running []*instance, dir string, log *slog.Logger) (*instance, error) {
	config := cluster.Config{
		Name:       name,
		DataDir:    filepath.Join(dir, name),
		RaftAddr:   freePort,
		GossipAddr: freePort,
		Version:    o.version,
		Logger:     log.With("node", name),
	}
	for _, peer := range running {
		config.Join = append(config.Join, peer.node.GossipAddr())
	}
	listener, err := o.listen(index)
	if err != nil {
		return nil, err
	}
	none := security{credentials: new(credentials.Set)}
	return start(instanceConfig{node: config, metricsSubnets: metrics.DefaultSubnets, security: none}, listener)
}

// listen insists on a port that was given, but takes any in place of the default.
func (o devOptions) listen(index int) (net.Listener, error) {
	if last := len(o.ports) - 1; last >= 0 {
		listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", o.ports[min(index, last)]+uint(max(0, index-last))))
		if err != nil {
			return nil, badSetting(fmt.Errorf("%w; give other --ports", err))
		}
		return listener, nil
	}
	if index == 0 && !o.freePorts {
		return listenPreferring(defaultAPI)
	}
	return net.Listen("tcp", freePort)
}

// listenPreferring listens on address, or failing that on a free port.
func listenPreferring(address string) (net.Listener, error) {
	if listener, err := net.Listen("tcp", address); err == nil {
		return listener, nil
	}
	return net.Listen("tcp", freePort)
}
