package serve

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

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
	first, last := nodes[0].url, nodes[len(nodes)-1].url
	_, err := fmt.Fprintf(w, guide, sampleSubnet, sampleCIDR, nodeTable(nodes), first, last, shellQuote(program))
	return err
}

const regionsGuide = `allot is running: a global cluster with the block %[1]s (%[2]s), and regions that take from it.

%[3]s
The global console is at %[4]s/

In another terminal, take addresses in a region. Its network %[7]s grows by itself, and so does its block:

  %[6]s --server %[5]s ip alloc --network %[7]s --owner vm-1 --hostname vm-1
  %[6]s --server %[5]s ip alloc --network %[7]s --owner many --count 1000 | tail -n 3
  %[6]s --server %[5]s tree

Then look from above:

  %[6]s --server %[4]s region list
  %[6]s --server %[4]s tree
  %[6]s --server %[4]s search vm-1 --all-regions
  %[6]s --server %[4]s log --all-regions --limit 3

Press Ctrl-C to stop the clusters and delete their data.
`

func printRegionsGuide(w io.Writer, global, regions []*instance, program string) error {
	_, err := fmt.Fprintf(w, regionsGuide, sampleBlock, sampleBlockCIDR, nodeTable(slices.Concat(global, regions)), global[0].url,
		regions[0].url, shellQuote(program), sampleNetwork)
	return err
}

func nodeTable(nodes []*instance) string {
	var table strings.Builder
	for _, in := range nodes {
		fmt.Fprintf(&table, "  %-*s  %s\n", len(nodes[len(nodes)-1].node.Name()), in.node.Name(), in.url)
	}
	return table.String()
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
