package serve

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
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
