package credentials

import (
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/allot-ipam/allot/cmd/internal/cmdline"
	"github.com/allot-ipam/allot/cmd/internal/duration"
)

var (
	validName = regexp.MustCompile(`^[0-9A-Za-z][\w.-]{0,62}$`)
	// The last label is not all digits, so that a mistyped IP address is no name.
	validHost = regexp.MustCompile(`^(\*\.)?([\w-]{1,63}\.)*[0-9]*[A-Za-z][\w-]*$`)
)

// node is what a certificate is asked for.
type node struct {
	name  string
	hosts []string
}

func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "credentials",
		Short: "Make and renew the certificates and keys of nodes",
		Args:  cobra.NoArgs,
		RunE:  cmdline.MissingCommand,
	}
	cmd.AddCommand(createCommand(), renewCommand())
	return cmd
}

func createCommand() *cobra.Command {
	var specs []string
	cmd := &cobra.Command{
		Use:   "create DIR --node NAME=HOST[+HOST...]...",
		Short: "Make a cluster's credentials, or add nodes to them",
		Long: `Make a cluster's credentials, or add nodes to them. Nothing is ever overwritten.

DIR gets a certificate authority, a gossip key and the first admin token, and a
directory for each node. Copy DIR/NAME to that node, for "allot serve --credentials".
Clients need DIR/ca.pem and a token. Keep the rest off the nodes.

The hosts are the names and IP addresses by which clients call the node. Loopback
is always among them.`,
		Example: "  allot credentials create creds --node n1=10.0.0.1+n1.example.net --node n2=10.0.0.2",
	}
	cmd.Flags().StringSliceVar(&specs, "node", nil, "a node to add, as `NAME=HOST[+HOST...]`; repeat it for each")
	open := addDirectory(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) > 1 {
			return cmdline.Usage(cmd, fmt.Errorf("unexpected argument %q: give each node its own --node", args[1]))
		}
		dir, err := open(args)
		if err != nil {
			return cmdline.Usage(cmd, err)
		}
		nodes, err := parseNodes(specs)
		if err != nil {
			return cmdline.Usage(cmd, err)
		}
		return dir.create(nodes)
	}
	return cmd
}

func renewCommand() *cobra.Command {
	var replaceToken bool
	cmd := &cobra.Command{
		Use:   "renew DIR [NAME...]",
		Short: "Renew the certificates of the named nodes, or of all",
		Long: `Renew the certificates of the named nodes, or of all. They keep their keys and hosts.

Their copies of DIR/ca.pem, DIR/gossip.key and DIR/admin.sha256 are refreshed too.
Copy DIR/NAME to each node afterwards. Only a new gossip key needs a restart.`,
	}
	cmd.Flags().BoolVar(&replaceToken, "new-admin-token", false, "also replace DIR/admin.token")
	open := addDirectory(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		dir, err := open(args)
		if err != nil {
			return cmdline.Usage(cmd, err)
		}
		if replaceToken && len(args) > 1 {
			return cmdline.Usage(cmd, errors.New("--new-admin-token concerns every node: name none"))
		}
		for _, name := range args[1:] {
			if !validName.MatchString(name) {
				return cmdline.Usage(cmd, fmt.Errorf("%q is no node's name: give that of a directory in %s", name, dir.path))
			}
		}
		return dir.renew(args[1:], replaceToken)
	}
	return cmd
}

// addDirectory adds --ttl, and returns what makes a directory of it and the first argument.
func addDirectory(cmd *cobra.Command) func(args []string) (directory, error) {
	var ttl time.Duration
	cmd.Flags().Var(duration.Flag(&ttl, 730*day), "ttl", "how long the nodes' certificates are valid, though never past the CA's end")
	cmd.Flags().Lookup("ttl").DefValue = "730d"
	return func(args []string) (directory, error) {
		if len(args) == 0 || args[0] == "" {
			return directory{}, errors.New("DIR is missing")
		}
		if ttl < day || ttl > caLifetime {
			return directory{}, fmt.Errorf("--ttl is out of range: use 1d to %dd", int(caLifetime/day))
		}
		return directory{path: args[0], lifetime: ttl, report: cmd.OutOrStdout()}, nil
	}
}

func parseNodes(specs []string) (nodes []node, err error) {
	if len(specs) == 0 {
		return nil, errors.New("--node is missing: give one for each node, like --node n1=10.0.0.1")
	}
	taken := []string{caFile, caKeyFile, certFile, gossipKeyFile, adminTokenFile, adminDigestFile}
	for _, spec := range specs {
		name, hosts, hasHosts := strings.Cut(spec, "=")
		switch {
		case !hasHosts:
			return nil, fmt.Errorf("--node %q names no host: write it like n1=10.0.0.1+n1.example.net", spec)
		case !validName.MatchString(name):
			return nil, fmt.Errorf("--node %q has a bad name: use up to 63 letters, digits, '.', '-' and '_'", spec)
		case slices.Contains(taken, strings.ToLower(name)):
			return nil, fmt.Errorf("--node %q: the name %s is taken; give each node its own", spec, name)
		}
		n := node{name: name}
		for host := range strings.SplitSeq(hosts, "+") {
			ip, err := netip.ParseAddr(host)
			if err == nil && (ip.IsUnspecified() || ip.Zone() != "") || err != nil && !validHost.MatchString(host) {
				return nil, fmt.Errorf("--node %q: %q is no host that a client can call; "+
					"give a name or an IP address, with no port or brackets", spec, host)
			}
			n.hosts = append(n.hosts, strings.ToLower(host))
		}
		nodes, taken = append(nodes, n), append(taken, strings.ToLower(name))
	}
	return nodes, nil
}
