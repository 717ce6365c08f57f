package faults

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func planned(t *testing.T, schedule Schedule) (rounds [][]string) {
	t.Helper()
	plan, err := schedule.plan(true)
	check(t, err)
	for _, kinds := range plan {
		var names []string
		for _, k := range kinds {
			names = append(names, k.name)
		}
		rounds = append(rounds, names)
	}
	return rounds
}

func TestTheSeedDecidesThePlan(t *testing.T) {
	plan := func(seed uint64) string {
		return fmt.Sprint(planned(t, Schedule{Seed: seed, Faults: Names(true), Mixed: 5}))
	}
	if first := plan(1); first != plan(1) || first == plan(2) {
		t.Errorf("seed 1 gave %s and %s; seed 2 gave %s", first, plan(1), plan(2))
	}
}

func TestEachFaultRunsAloneAndMixesSpareAMajority(t *testing.T) {
	all := slices.DeleteFunc(Names(true), func(name string) bool { return name == DestroyAll })
	// Each of these leaves a voter fewer, and only one can be spared.
	destructive := []string{
		"wipe", "log-flip", "log-cut", "snapshot-flip", "snapshot-cut", "changes-damage", "remove-one", "remove-leader", "demote",
	}
	for seed := range uint64(100) {
		rounds := planned(t, Schedule{Seed: seed, Faults: Names(true), Mixed: 10})
		alone, mixed := slices.Concat(rounds[:len(all)]...), rounds[len(all):]
		if !slices.Equal(slices.Sorted(slices.Values(alone)), slices.Sorted(slices.Values(all))) || len(mixed) != 10 {
			t.Fatalf("seed %d: %v", seed, rounds)
		}
		for _, names := range mixed {
			harmless := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(destructive, name) })
			if len(names) < 2 || len(names)-len(harmless) > 1 {
				t.Fatalf("seed %d mixes %v", seed, names)
			}
		}
	}
}

func TestBadSchedulesAreRefused(t *testing.T) {
	for want, schedule := range map[string]Schedule{
		"choose from kill-one": {Faults: []string{"flood"}},
		"needs root":           {Faults: []string{"disk-full"}},
		"ends a run":           {Faults: []string{DestroyAll}},
		"can be mixed":         {Faults: []string{"wipe", "log-cut"}, Mixed: 1},
	} {
		if _, err := schedule.plan(false); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", schedule, err, want)
		}
	}
}
