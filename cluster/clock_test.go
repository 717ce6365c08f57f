package cluster

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestClockStandsStillInAPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newClock(time.Hour)
		time.Sleep(clockSampleInterval)
		running := c.now()
		time.Sleep(time.Minute)
		if paused := c.now(); running != time.Hour+clockSampleInterval || paused != running+maxClockStep {
			t.Errorf("got %v while running and %v after a pause", running, paused)
		}
	})
}
