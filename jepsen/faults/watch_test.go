package faults

import (
	"errors"
	"testing"
)

func TestTwoHashesAtOneRevisionDiverge(t *testing.T) {
	seen := hashes{}
	_, err := seen.note("n1", 7, "a")
	check(t, err)
	_, err = seen.note("n2", 8, "b")
	check(t, err)
	if agreeing, err := seen.note("n2", 7, "a"); err != nil || len(agreeing) != 2 {
		t.Errorf("equal hashes gave %v, %v", agreeing, err)
	}
	if _, err := seen.note("n3", 7, "b"); !errors.Is(err, ErrDiverged) {
		t.Errorf("unequal hashes gave %v", err)
	}
}
