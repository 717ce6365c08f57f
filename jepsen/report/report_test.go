package report

import (
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/allot-ipam/allot/jepsen/faults"
	"github.com/allot-ipam/allot/jepsen/history"
	"github.com/allot-ipam/allot/jepsen/validation"
)

func TestAViolationShowsOnTheTerminalAndOnThePage(t *testing.T) {
	began := time.Now()
	run := &Run{
		Seed: 7, Nodes: 3, Command: "allot-jepsen --seed 7",
		Windows: []faults.Window{{Fault: "kill-leader", Start: began, Healed: began.Add(time.Second), TookHold: true}},
		History: &history.History{Began: began, Ops: []history.Op{
			{Write: true, End: time.Millisecond, Outcome: history.OK},
			{Write: true, Start: 2 * time.Second, Outcome: history.Unknown},
		}},
		Checks: []validation.Check{{Name: "one holder", Violations: []string{"<b> holds it too"}, Visualize: func(w io.Writer) error {
			_, err := io.WriteString(w, "<p>the picture</p>")
			return err
		}}},
	}
	var text strings.Builder
	run.WriteText(&text)
	path, err := run.Save(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for output, wants := range map[string][]string{
		text.String(): {"FAIL  seed 7", "1 acknowledged", "1 unknown", "<b> holds it too", "rerun: allot-jepsen --seed 7"},
		string(page):  {"&lt;b&gt; holds it too", "the picture", `class="band"`, `class="trouble"`, `d="M1.0 240.0"`},
	} {
		for _, want := range wants {
			if !strings.Contains(output, want) {
				t.Errorf("no %q in:\n%s", want, output)
			}
		}
	}
}

func TestARunWithNoHistoryDoesNotPass(t *testing.T) {
	run := &Run{Checks: []validation.Check{{Name: "fine"}}}
	if _, err := run.Save(t.TempDir()); err != nil || run.Passed() {
		t.Fatalf("passed %v, saved with %v", run.Passed(), err)
	}
}
