package wait

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestAllKeepsTheOrderOfTheItems(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		delays, began := []time.Duration{3, 1, 2}, time.Now()
		got := All(delays, func(d time.Duration) time.Duration { time.Sleep(d); return d })
		if !slices.Equal(got, delays) || time.Since(began) != 3 {
			t.Errorf("got %v after %v", got, time.Since(began))
		}
	})
}

func TestFirstWaitsForNoMoreThanItNeeds(t *testing.T) {
	for count, want := range map[int]struct {
		passed []time.Duration
		took   time.Duration
	}{
		1: {passed: []time.Duration{2}, took: 2},
		2: {passed: []time.Duration{2, 4}, took: 4},
		3: {passed: []time.Duration{2, 4}, took: 5},
	} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			got := First(count, []time.Duration{5, 4, 2, 1}, func(d time.Duration) bool { time.Sleep(d); return d%2 == 0 })
			if !slices.Equal(got, want.passed) || time.Since(began) != want.took {
				t.Errorf("%d: got %v after %v", count, got, time.Since(began))
			}
			time.Sleep(time.Second) // for the rest to end
		})
	}
}
