package cluster

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/raft"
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

func TestOnlyEarlyRefusalsAreSurelyNotLogged(t *testing.T) {
	for err, want := range map[error]bool{
		raft.ErrNotLeader:                    true,
		raft.ErrEnqueueTimeout:               true,
		raft.ErrLeadershipTransferInProgress: true,
		raft.ErrLeadershipLost:               false,
		raft.ErrRaftShutdown:                 false,
		raft.ErrAbortedByRestore:             false,
		errors.New("disk full"):              false,
	} {
		if surelyNotLogged(err) != want {
			t.Errorf("%v: want %v", err, want)
		}
	}
}
