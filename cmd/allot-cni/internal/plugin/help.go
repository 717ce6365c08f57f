package plugin

import (
	"fmt"
	"runtime"
	"strings"
)

const help = `A CNI IPAM plugin that takes containers' addresses from an allot cluster.

A container runtime runs it, with a command in CNI_COMMAND and the network's
configuration on standard input. It reads no ALLOT_* variable and no context.
Copy it into the runtime's plugin directory, such as /opt/cni/bin, and give a
plugin such as bridge or ptp this setting:

  "ipam": {"type": "allot-cni", "endpoints": ["n1:7420"], "network": "pods"}

Keys of "ipam":
  endpoints      URLs or host:port of nodes, tried in order (required)
  network        the allot network to allocate from; give this or subnet
  subnet         one subnet to allocate from, by name or CIDR
  family         ipv4 or ipv6 (default: one address of each)
  tenant         the tenant to act as (default: the token's own)
  space          the address space (default: the tenant's "default")
  caFile         trust the authorities in this PEM file, and take host:port for https
  tokenFile      the file with the token, which needs the role allocator
  insecureToken  send the token even over plain http to another machine
  clusterId      refuse to talk to any cluster but this one
  node           this node's identity, unique and for life (default: found from the machine)
  host           the host that subnets must serve (default: the node's name, if registered)
  defaultRoute   add a default route through each gateway (default true)
  routes         more routes, such as [{"dst": "10.96.0.0/12"}]
  dns            nameservers, search, domain and options (default: the subnets')
  timeout        how long one command may take, at most 30s (default 15s)
  gcGrace        GC spares what was added within this time (default 1m)

Commands:     ADD, DEL, CHECK, GC, STATUS, VERSION
CNI versions: %s

Flags:
  -h, --help      help for allot-cni
  -v, --version   version for allot-cni
`

// printHelp answers someone at a terminal, and returns the exit status: as in allot, 2 if
// the command line is wrong.
func (p *process) printHelp(release string) int {
	usage := fmt.Sprintf(help, strings.Join(versions, ", "))
	switch args := strings.Join(p.args, " "); args {
	case "-h", "--help", "help":
		fmt.Fprint(p.stdout, usage)
	case "-v", "--version":
		fmt.Fprintln(p.stdout, "allot-cni version", release)
	case "version":
		fmt.Fprintf(p.stdout, "allot-cni %s (%s, %s/%s)\n", release, runtime.Version(), runtime.GOOS, runtime.GOARCH)
	case "":
		fmt.Fprintf(p.stderr, "%s\nallot-cni: %s is not set\n", usage, envCommand)
		return 2
	default:
		fmt.Fprintf(p.stderr, "allot-cni: unknown arguments %q\nSee \"allot-cni --help\".\n", args)
		return 2
	}
	return 0
}
