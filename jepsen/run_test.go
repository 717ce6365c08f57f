package jepsen

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/allot-ipam/allot/jepsen/faults"
	"github.com/allot-ipam/allot/jepsen/history"
	"github.com/allot-ipam/allot/jepsen/rig"
	"github.com/allot-ipam/allot/jepsen/validation"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

func TestAShortSecureRunWithoutRoot(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs a cluster through faults")
	}
	dir := t.TempDir()
	binary, err := rig.Build(t.Context(), dir, "-tags", faults.BuildTag)
	if err != nil {
		t.Fatal(err)
	}
	run, err := Run(t.Context(), Config{
		Testbed:  faults.Config{Binary: binary, Dir: dir, Nodes: 3, Secure: true},
		Schedule: faults.Schedule{Seed: 1, Faults: []string{"remove-leader", "pause-leader", "isolate-leader", "kill-all"}},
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

func TestVerifyMustAgreeWithTheFinalState(t *testing.T) {
	final := []history.Replica{{Node: "n1", Hash: "aa", Revision: 7}}
	reply := func(consistent bool, name, hash string, revision uint64) *allotv1.VerifyResponse {
		return &allotv1.VerifyResponse{Consistent: consistent, Members: []*allotv1.MemberHash{{Name: name, Hash: hash, Revision: revision}}}
	}
	if check := checkVerify(reply(true, "n1", "aa", 7), nil, final); len(check.Violations) != 0 {
		t.Errorf("agreement: %+v", check)
	}
	for name, check := range map[string]validation.Check{
		"no answer":        checkVerify(nil, errors.New("no leader"), final),
		"inconsistent":     checkVerify(reply(false, "n1", "aa", 7), nil, final),
		"another member":   checkVerify(reply(true, "n2", "aa", 7), nil, final),
		"another hash":     checkVerify(reply(true, "n1", "bb", 7), nil, final),
		"another revision": checkVerify(reply(true, "n1", "aa", 6), nil, final),
	} {
		if len(check.Violations) != 1 {
			t.Errorf("%s: %+v", name, check)
		}
	}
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
