package main

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/allot-ipam/allot/jepsen/bench/load"
	"github.com/allot-ipam/allot/jepsen/bench/report"
)

func TestTrialsAreInterleavedAndRunOnce(t *testing.T) {
	b := &bench{options: options{systems: []string{allot}, rounds: 3, directory: t.TempDir()}, done: map[*trial]bool{}}
	var order string
	named := func(name, of string, err error) *trial {
		return &trial{name: name, system: of, run: func(_ context.Context, s *session) error {
			order += name
			s.record(rate, 1)
			return err
		}}
	}
	good, bad, absent := named("g", allot, nil), named("b", allot, load.ErrLost), named("a", etcd, nil)
	if err := b.interleave(t.Context(), []*trial{good, bad, absent}); !errors.Is(err, load.ErrLost) {
		t.Errorf("got %v, want the trial's loss", err)
	}
	if err := b.interleave(t.Context(), []*trial{good}); err != nil || order != "gbbggb" {
		t.Errorf("ran %s, with error %v", order, err)
	}
	for peer, want := range map[*trial]report.Verdict{good: report.Met, bad: report.Failed, absent: report.Skipped} {
		if got := b.samples.Judge(faster("", good, peer, 1)).Verdict; got != want {
			t.Errorf("against %s: got %s, want %s", peer.name, got, want)
		}
	}
}

func TestConclude(t *testing.T) {
	for verdict, fails := range map[report.Verdict]bool{
		report.Met: false, report.NoTarget: false, report.Skipped: false, report.Missed: true, report.Failed: true,
	} {
		if err := conclude([]report.Outcome{{Verdict: report.Met}, {Verdict: verdict}}, nil); (err != nil) != fails {
			t.Errorf("%s: got %v", verdict, err)
		}
	}
	if conclude([]report.Outcome{{Verdict: report.Met}}, load.ErrDuplicate) == nil {
		t.Error("a duplicate does not fail the run")
	}
}

func TestEveryRowRunsWhatItJudges(t *testing.T) {
	for _, r := range allRows() {
		subjects := []string{""}
		for _, trial := range r.trials {
			subjects = append(append(subjects, trial.name), trial.subjects...)
		}
		for _, check := range r.checks {
			if !slices.Contains(subjects, check.Of.Subject) || !slices.Contains(subjects, check.Over.Subject) {
				t.Errorf("row %s has no trial for %q", r.name, check.Label)
			}
		}
	}
}

func TestRowsThatShareATrialShareRounds(t *testing.T) {
	rows, err := chooseRows([]string{"quick", "follower"})
	if err != nil || len(rows) != 5 {
		t.Fatalf("got %d rows and %v", len(rows), err)
	}
	trials := trialsWith(rows[0], rows)
	if !slices.Contains(trials, rows[4].trials[0]) || slices.Contains(trials, rows[1].trials[0]) {
		t.Error("the first row's rounds should take in the follower, and not the separate clients")
	}
	if rows, err := chooseRows([]string{"import"}); err != nil || len(rows) != 2 {
		t.Errorf("a group of two: got %d rows and %v", len(rows), err)
	}
	if _, err := chooseRows([]string{"quik"}); err == nil || !strings.Contains(err.Error(), "quick") {
		t.Errorf("a misspelt row: got %v", err)
	}
}
