package jepsen

import (
	"errors"
	"fmt"
	"testing"

	"github.com/allot-ipam/allot/jepsen/faults"
)

func TestOnlyADivergenceMakesAFailedRoundUnsafe(t *testing.T) {
	for err, unsafe := range map[error]bool{
		nil:                      false,
		errors.New("n2 is down"): false,
		fmt.Errorf("fault kill-one: %w", faults.ErrDiverged): true,
	} {
		if check := checkNoFork(err); check.Unsafe() != unsafe {
			t.Errorf("%v: %+v", err, check)
		}
	}
}
