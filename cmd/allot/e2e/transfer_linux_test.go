package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/allot-ipam/allot/jepsen/rig"
)

// BenchmarkTransfer imports a file into a blank node and exports it again. It reports the time
// of each, and the peak resident memory of the command and of the node.
func BenchmarkTransfer(b *testing.B) {
	for _, rows := range []int{2000, 100_000, 1_000_000} {
		b.Run(fmt.Sprintf("rows=%d", rows), func(b *testing.B) {
			jsonl, sheets := writeExport(b, rows, func(string, string) {}), b.TempDir()
			b.Run("jsonl", func(b *testing.B) {
				for range b.N {
					n := newWeighedNode(b)
					n.measure("import", jsonl)
					n.measure("export", filepath.Join(b.TempDir(), "out.jsonl"))
					n.close()
				}
			})
			b.Run("csv", func(b *testing.B) {
				source := newWeighedNode(b)
				source.run("import", jsonl)
				source.run("export", "--format", "csv", sheets)
				source.close()
				for range b.N {
					n := newWeighedNode(b)
					n.measure("import", filepath.Join(sheets, "subnets.csv"), filepath.Join(sheets, "addresses.csv"))
					n.measure("export", "--format", "csv", b.TempDir())
					n.close()
				}
			})
		})
	}
}

// A weighedNode is a cluster of one whose memory can be read.
type weighedNode struct {
	b                 *testing.B
	binary, url, proc string
	close             func()
}

func newWeighedNode(b *testing.B) *weighedNode {
	n, dir := &weighedNode{b: b}, b.TempDir()
	var err error
	n.binary, err = binary()
	n.must(err)
	cluster := rig.New(rig.Config{Binary: n.binary, Dir: dir})
	n.close = sync.OnceFunc(func() { n.must(cluster.Close()) })
	b.Cleanup(n.close)
	node, err := cluster.Add()
	n.must(err)
	pidFile := filepath.Join(dir, "pid")
	node.Wrap = []string{"sh", "-c", `echo $$ > "$0" && exec "$@"`, pidFile}
	n.must(node.Start())
	n.must(cluster.AwaitHealthy(b.Context()))
	pid, err := os.ReadFile(pidFile)
	n.must(err)
	n.url, n.proc = node.URL, "/proc/"+strings.TrimSpace(string(pid))
	return n
}

func (n *weighedNode) must(err error) {
	n.b.Helper()
	if err != nil {
		n.b.Fatal(err)
	}
}

func (n *weighedNode) run(args ...string) *syscall.Rusage {
	cmd := exec.CommandContext(n.b.Context(), n.binary, append(args, "--context", "none", "--server", n.url)...)
	cmd.Env = rig.Environ()
	if output, err := cmd.CombinedOutput(); err != nil {
		n.b.Fatalf("allot %v: %v\n%s", args, err, output[max(0, len(output)-4096):])
	}
	return cmd.ProcessState.SysUsage().(*syscall.Rusage)
}

var peakResident = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

func (n *weighedNode) measure(args ...string) {
	const resetPeak = "5"
	n.must(os.WriteFile(n.proc+"/clear_refs", []byte(resetPeak), 0))
	began := time.Now()
	usage := n.run(args...)
	n.b.ReportMetric(time.Since(began).Seconds(), args[0]+"-s")
	n.b.ReportMetric(float64(usage.Maxrss)/1024, args[0]+"-cli-MiB")
	status, err := os.ReadFile(n.proc + "/status")
	n.must(err)
	peak, err := strconv.ParseFloat(string(peakResident.FindSubmatch(status)[1]), 64)
	n.must(err)
	n.b.ReportMetric(peak/1024, args[0]+"-node-MiB")
	n.b.ReportMetric(0, "ns/op") // It would count the setting up.
}
