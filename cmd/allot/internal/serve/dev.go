package serve

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/allot-ipam/allot/cluster"
	"github.com/allot-ipam/allot/cmd/allot/internal/credentials"
	"github.com/allot-ipam/allot/cmd/internal/logging"
	"github.com/allot-ipam/allot/cmd/internal/wait"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
	"github.com/allot-ipam/allot/rpc/metrics"
)

const (
	maxDevNodes  = 9
	freePort     = "127.0.0.1:0"
	sampleSubnet = "web"
	sampleCIDR   = "10.0.0.0/24"
	formTimeout  = time.Minute
)

// devOptions are the flags of "allot dev".
type devOptions struct {
	version   string
	nodes     int
	freePorts bool
	log       logging.Options
}

func DevCommand(version string) *cobra.Command {
	o := devOptions{version: version}
	cmd := &cobra.Command{
		Use:   "dev",
		Short: "Run a throwaway local cluster with a sample subnet",
		Long: `Run a throwaway local cluster with a sample subnet, and print what to try.

The nodes share this process and listen on loopback. The first serves its API on
` + defaultAPI + ` if that is free. All data is deleted on exit.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return withExitStatus(o.run(cmd)) },
	}
	cmd.Flags().IntVar(&o.nodes, "nodes", 3, fmt.Sprintf("how many nodes to run, from 1 to %d", maxDevNodes))
	cmd.Flags().BoolVar(&o.freePorts, "free-ports", false, "leave "+defaultAPI+" alone and use only ports that the system picks")
	o.log.AddFlags(cmd.Flags(), "error")
	return cmd
}

func (o devOptions) run(cmd *cobra.Command) (err error) {
	if o.nodes < 1 || o.nodes > maxDevNodes {
		return badSetting(fmt.Errorf("--nodes %d is out of range: use 1 to %d", o.nodes, maxDevNodes))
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
		var nodes []*instance
		for range o.nodes {
			node, err := o.startNext(nodes, dir, log)
			if err != nil {
				return err
			}
			nodes = append(nodes, node)
			group.Go(func() error { return node.run(ctx) })
		}
		if err := prepare(ctx, nodes); err != nil {
			if ctx.Err() != nil {
				return nil // Interrupted, or a node failed and reports why.
			}
			return err
		}
		return printGuide(cmd.OutOrStdout(), nodes, programName(dir))
	})
	return group.Wait()
}

// startNext starts a node that joins the running ones, or founds the cluster.
func (o devOptions) startNext(running []*instance, dir string, log *slog.Logger) (*instance, error) {
	name := fmt.Sprintf("n%d", len(running)+1)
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
	api := freePort
	if len(running) == 0 && !o.freePorts {
		api = defaultAPI
	}
	listener, err := listenPreferring(api)
	if err != nil {
		return nil, err
	}
	none := security{credentials: new(credentials.Set)}
	return start(instanceConfig{node: config, metricsSubnets: metrics.DefaultSubnets, security: none}, listener)
}

// listenPreferring listens on address, or failing that on a free port.
func listenPreferring(address string) (net.Listener, error) {
	if listener, err := net.Listen("tcp", address); err == nil {
		return listener, nil
	}
	return net.Listen("tcp", freePort)
}

// prepare returns once every node is a ready voter that has the sample subnet.
func prepare(ctx context.Context, nodes []*instance) error {
	ctx, cancel := context.WithTimeout(ctx, formTimeout)
	defer cancel()
	for _, in := range nodes {
		for !in.node.Ready() || countVoters(in.node.Status(ctx)) < len(nodes) {
			if wait.Sleep(ctx, 10*time.Millisecond) != nil {
				return fmt.Errorf("node %s was not ready within %v: run with --log-level debug to see why", in.node.Name(), formTimeout)
			}
		}
	}

	api, err := client.New(client.Config{Endpoints: []string{nodes[0].url}})
	if err != nil {
		return err
	}
	defer api.Close()
	subnet := &allotv1.Subnet{Name: sampleSubnet, Cidr: sampleCIDR}
	if _, err := api.CreateSubnet(ctx, &allotv1.CreateSubnetRequest{Subnet: subnet}); err != nil {
		return fmt.Errorf("create the sample subnet: %w", err)
	}
	for _, in := range nodes {
		if err := in.node.ReadLinearizable(ctx); err != nil {
			return fmt.Errorf("wait for the sample subnet on %s: %w", in.node.Name(), err)
		}
	}
	return nil
}

func countVoters(status cluster.Status) int {
	voters := 0
	for _, member := range status.Members {
		if member.Voter {
			voters++
		}
	}
	return voters
}

// Every line of the guide that is a command works alone, from any directory.
const guide = `allot is running, with the subnet %[1]s (%[2]s):

%[3]s
The console is at %[4]s/

In another terminal, take an address:

  curl -w '\n' -H 'Content-Type: application/json' %[4]s/allot.v1.IpamService/Allocate -d '{"subnet": "%[1]s", "owner": "vm-1"}'

Or use the command line. Any node takes any call:

  %[6]s --server %[5]s ip alloc %[1]s --owner vm-2
  %[6]s --server %[4]s subnet list
  %[6]s --server %[4]s cluster status

Press Ctrl-C to stop the cluster and delete its data.
`

func printGuide(w io.Writer, nodes []*instance, program string) error {
	var table strings.Builder
	for _, in := range nodes {
		fmt.Fprintf(&table, "  %s  %s\n", in.node.Name(), in.url)
	}
	first, last := nodes[0].url, nodes[len(nodes)-1].url
	_, err := fmt.Fprintf(w, guide, sampleSubnet, sampleCIDR, table.String(), first, last, shellQuote(program))
	return err
}

// programName returns what to type in another shell to run this very program.
// "go run" keeps it under a long path, for which a link in dir stands in.
func programName(dir string) string {
	self, err := os.Executable()
	if err != nil {
		return os.Args[0]
	}
	if found, err := exec.LookPath("allot"); err == nil && sameFile(found, self) {
		return "allot"
	}
	link, err := filepath.Abs(filepath.Join(dir, "allot"))
	if err == nil && len(link) < len(self) && os.Symlink(self, link) == nil {
		return link
	}
	return self
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

var plainWord = regexp.MustCompile(`^[\w./-]+$`)

func shellQuote(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
