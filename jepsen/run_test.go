package jepsen

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/allot-ipam/allot/jepsen/faults"
	"github.com/allot-ipam/allot/jepsen/rig"
)

func TestAShortRunWithoutRoot(t *testing.T) {
	dir := t.TempDir()
	binary, err := rig.Build(t.Context(), dir, "-tags", faults.BuildTag)
	if err != nil {
		t.Fatal(err)
	}
	run, err := Run(t.Context(), Config{
		Bed:      faults.Config{Binary: binary, Dir: dir, Nodes: 3},
		Schedule: faults.Schedule{Seed: 1, Faults: []string{"clock-forward", "pause-leader", "isolate-leader", "kill-all"}},
	})
	if err != nil {
		t.Fatal(err)
	}
	var text strings.Builder
	run.WriteText(&text)
	if t.Log(text.String()); !run.Passed() {
		t.Fail()
	}
	if _, err := os.Stat(must(run.Save(dir))); err != nil {
		t.Fatal(err)
	}
}

func must(path string, err error) string {
	if err != nil {
		panic(err)
	}
	return path
}

func TestARunThatProvesNothingFails(t *testing.T) {
	if check := checkFaults(nil); len(check.Violations) != 1 {
		t.Errorf("no faults: %+v", check)
	}
	if check := checkFaults([]faults.Window{{Fault: "real", TookHold: true}, {Fault: "dud"}}); len(check.Violations) != 1 {
		t.Errorf("one dud: %+v", check)
	}
	if check := checkRecovery(nil, errors.New("n2 crashed")); len(check.Violations) != 1 {
		t.Errorf("a crash: %+v", check)
	}
}
