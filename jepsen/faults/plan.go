package faults

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// Schedule says which faults to inject.
type Schedule struct {
	// Seed decides the order, the mixes, the victims and the durations.
	Seed uint64
	// Faults are run once each, alone. But see [DestroyAll].
	Faults []string
	// Sample, if set, runs only so many of the Faults alone. Consecutive seeds
	// take turns, so that together they cover them all.
	Sample int
	// Mixed is the number of further rounds, each of several Faults at once.
	Mixed int
}

// Check reports why a testbed could not run the schedule, without starting one.
func (s Schedule) Check(privileged bool) error {
	_, err := s.plan(privileged)
	return err
}

// plan returns the faults of each round, in the order of their injection.
func (s Schedule) plan(privileged bool) ([][]kind, error) {
	var kinds []kind
	for _, name := range s.Faults {
		k, known := find(name)
		if !known {
			return nil, fmt.Errorf("there is no fault %q: choose from %s", name, strings.Join(Names(privileged), ", "))
		}
		if k.privileged && !privileged {
			return nil, fmt.Errorf("the fault %s needs root on Linux: run as root, or leave it out", name)
		}
		if name != DestroyAll {
			kinds = append(kinds, k)
		}
	}
	if len(kinds) == 0 && len(s.Faults) > 0 {
		return nil, fmt.Errorf("the fault %s ends a run: list another to come before it", DestroyAll)
	}
	random := rand.New(rand.NewPCG(s.Seed, 0))
	var rounds [][]kind
	for _, k := range shuffled(random, s.turn(kinds)) {
		rounds = append(rounds, []kind{k})
	}
	for range s.Mixed {
		mixed := mix(random, kinds)
		if mixed == nil {
			return nil, errors.New("no two of these faults can be mixed: " +
				"list a network fault and a process fault, or ask for no mixed rounds")
		}
		rounds = append(rounds, mixed)
	}
	return rounds, nil
}

func (s Schedule) turn(kinds []kind) (share []kind) {
	if s.Sample == 0 || s.Sample >= len(kinds) {
		return kinds
	}
	for i := range uint64(s.Sample) {
		share = append(share, kinds[(s.Seed*uint64(s.Sample)+i)%uint64(len(kinds))])
	}
	return share
}

// mix returns two or three faults that go together, or nil if there are none.
func mix(random *rand.Rand, kinds []kind) []kind {
	size := 2 + random.IntN(2)
	for _, first := range shuffled(random, kinds) {
		chosen := []kind{first}
		for _, k := range shuffled(random, kinds) {
			if len(chosen) < size && !slices.ContainsFunc(chosen, k.clashes) {
				chosen = append(chosen, k)
			}
		}
		if len(chosen) > 1 {
			slices.SortFunc(chosen, func(a, b kind) int { return int(a.layer - b.layer) })
			return chosen
		}
	}
	return nil
}

func shuffled[T any](random *rand.Rand, items []T) []T {
	items = slices.Clone(items)
	random.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	return items
}
