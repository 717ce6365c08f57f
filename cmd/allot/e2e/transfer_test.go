package e2e

import (
	"bufio"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/allot-ipam/allot/jepsen/rig"
)

// writeExport makes a file of rows allocations, in subnets of a thousand, and shows each to note.
func writeExport(t testing.TB, rows int, note func(address, owner string)) (path string) {
	path = filepath.Join(t.TempDir(), "rows.jsonl")
	file, err := os.Create(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	w, records := bufio.NewWriter(file), rows
	fmt.Fprintln(w, `{"format":"allot-export","version":1}`)
	for i := range rows {
		n := i/1000<<10 + i%1000 + 2
		address, owner := netip.AddrFrom4([4]byte{10, byte(n >> 16), byte(n >> 8), byte(n)}), fmt.Sprintf("vm-%d", i)
		if i%1000 == 0 {
			records++
			fmt.Fprintf(w, "{\"subnet\":{\"cidr\":%q}}\n", netip.PrefixFrom(address, 22).Masked())
		}
		fmt.Fprintf(w, `{"allocation":{"address":%q,"owner":%q,"hostname":"%[2]s.example",`+
			`"mac":"02:00:00:%02x:%02x:%02x","labels":{"site":"ams"}}}`+"\n",
			address, owner, byte(i>>16), byte(i>>8), byte(i))
		note(address.String(), owner)
	}
	fmt.Fprintf(w, "{\"records\":%d}\n", records)
	if err := w.Flush(); err != nil {
		t.Fatal(err)
	}
	return path
}

// importProxy leads to a node. It calls cue, and hangs up, in place of relaying the reply to the nth Import.
func (f *fixture) importProxy(node *rig.Node, nth int32, cue func()) string {
	target, err := url.Parse(node.URL)
	f.must(err)
	var imports atomic.Int32
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }
	proxy.ModifyResponse = func(r *http.Response) error {
		if strings.HasSuffix(r.Request.URL.Path, "/Import") && imports.Add(1) == nth {
			cue()
			return http.ErrAbortHandler
		}
		return nil
	}
	front := httptest.NewServer(proxy)
	f.t.Cleanup(front.Close)
	return front.URL
}

func (f *fixture) allot(server string, args ...string) string {
	f.t.Helper()
	output, err := f.run(f.binary, append(args, "--context", "none", "--server", server)...)
	if err != nil {
		f.t.Fatalf("allot %v: %v\n%s", args, err, output)
	}
	return output
}

// The file takes three calls to check, and three more to write.
const importedRows = 2500

func TestAKilledImportIsFinishedByRunningItAgain(t *testing.T) {
	t.Parallel()
	f, want := newFixture(t, 1), holders{}
	node, path := f.Nodes()[0], writeExport(t, importedRows, func(address, owner string) { want[address] = owner })
	process := make(chan *os.Process, 1)
	cmd := exec.CommandContext(f.ctx, f.binary, "import", path, "--context", "none", "--server", f.importProxy(node, 4, func() {
		_ = (<-process).Kill()
	}))
	cmd.Env = rig.Environ()
	f.must(cmd.Start())
	process <- cmd.Process
	if err := cmd.Wait(); cmd.ProcessState.Exited() {
		t.Fatalf("the import ended by itself: %v", err)
	}
	f.wantText(f.allot(node.URL, "import", path, "-o", "json"), `"written": 1503`, `"unchanged": 997`)
	f.wantEverywhere(want)
	f.wantText(f.allot(node.URL, "import", path), "Nothing to change")
}

func TestAnImportOutlivesItsNode(t *testing.T) {
	t.Parallel()
	for stage, nth := range map[string]int32{"checking": 2, "writing": 5} {
		t.Run(stage, func(t *testing.T) {
			f, want := newFixture(t, 3), holders{}
			path := writeExport(t, importedRows, func(address, owner string) { want[address] = owner })
			leader := f.leader()
			others := f.Others(leader)
			f.allot(f.importProxy(leader, nth, leader.Kill)+","+others[0].URL, "import", path)
			if leader.Up() {
				t.Error("the node was not killed")
			}
			f.wantOn(others, want)
			f.wantText(f.allot(leader.URL+","+others[1].URL, "export"), `"owner":"vm-2499"`, `{"records":`)
		})
	}
}
