package raftfix

import (
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/hashicorp/raft"
)

// slowDisk finishes a write when it is told how.
type slowDisk struct {
	*raft.InmemStore
	outcome chan error
}

func (slowDisk) IsMonotonic() bool { return false }

func (d slowDisk) StoreLogs(entries []*raft.Log) error {
	return errors.Join(<-d.outcome, d.InmemStore.StoreLogs(entries))
}

func TestAllButReadsWaitForAnOverlappedSync(t *testing.T) {
	full := errors.New("disk full")
	for name, act := range map[string]func(*overlappedLog) error{
		"a follower's answer": func(l *overlappedLog) error { return l.await(1) },
		"a new term":          func(l *overlappedLog) error { return l.SetUint64([]byte("term"), 2) },
		"a vote":              func(l *overlappedLog) error { return l.Set([]byte("vote"), nil) },
		"a truncation":        func(l *overlappedLog) error { return l.DeleteRange(1, 1) },
		"the next entry":      func(l *overlappedLog) error { return l.StoreLog(&raft.Log{Index: 2}) },
	} {
		synctest.Test(t, func(t *testing.T) {
			disk := slowDisk{raft.NewInmemStore(), make(chan error)}
			l := &overlappedLog{Log: disk, StableStore: disk, needsFollower: func() bool { return true }}
			var read raft.Log
			if err := errors.Join(l.StoreLog(&raft.Log{Index: 1, Term: 7}), l.GetLog(1, &read)); err != nil || read.Term != 7 {
				t.Fatalf("read %+v, %v", read, err)
			}
			acted := make(chan error, 1)
			go func() { acted <- act(l) }()
			synctest.Wait()
			early := len(acted) > 0
			disk.outcome <- full
			if err := <-acted; early || !errors.Is(err, full) {
				t.Errorf("%s: early %t, %v", name, early, err)
			}
		})
	}
}

func TestOnlyALeaderWithFollowersOverlapsAndOnlyCommands(t *testing.T) {
	for needsFollower, logType := range map[bool]raft.LogType{false: raft.LogCommand, true: raft.LogConfiguration} {
		synctest.Test(t, func(t *testing.T) {
			disk := slowDisk{raft.NewInmemStore(), make(chan error)}
			l := &overlappedLog{Log: disk, StableStore: disk, needsFollower: func() bool { return needsFollower }}
			var returned atomic.Bool
			go func() { returned.Store(l.StoreLog(&raft.Log{Index: 1, Type: logType}) == nil) }()
			if synctest.Wait(); returned.Load() {
				t.Errorf("%s was reported stored before its sync", logType)
			}
			disk.outcome <- nil
		})
	}
}
