package raftfix

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/allot-ipam/allot/cluster/internal/wait"
)

// failingStable refuses to save terms on demand.
type failingStable struct {
	*raft.InmemStore
	failing atomic.Bool
	refused wait.Wakeup
}

func (*failingStable) IsMonotonic() bool { return false }

func (s *failingStable) SetUint64(key []byte, value uint64) error {
	if s.failing.Load() {
		s.refused.Signal()
		return errors.New("disk full")
	}
	return s.InmemStore.SetUint64(key, value)
}

// startSoleVoter starts a Raft that would not call an election by itself for an hour.
func startSoleVoter(t *testing.T, failing bool) (*Consensus, *failingStable, error) {
	config := raft.DefaultConfig()
	config.LocalID, config.Logger = "a", hclog.NewNullLogger()
	config.HeartbeatTimeout, config.ElectionTimeout = time.Hour, time.Hour
	stable := &failingStable{InmemStore: raft.NewInmemStore(), refused: wait.NewWakeup()}
	snapshots := raft.NewInmemSnapshotStore()
	address, transport := raft.NewInmemTransport("a")
	voters := raft.Configuration{Servers: []raft.Server{{ID: "a", Address: address}}}
	if err := raft.BootstrapCluster(config, stable, stable, snapshots, transport, voters); err != nil {
		t.Fatal(err)
	}
	stable.failing.Store(failing)
	r, err := newRaft(config, &raft.MockFSM{}, stable, stable, snapshots, transport)
	return &Consensus{Raft: r, ID: "a"}, stable, err
}

func TestAFailedTermWriteDoesNotPanic(t *testing.T) {
	if _, _, err := startSoleVoter(t, true); err == nil {
		t.Error("Raft started without saving its term")
	}
	c, stable, err := startSoleVoter(t, false)
	if err != nil {
		t.Fatal(err)
	}
	stable.failing.Store(true)
	if err := c.CheckLeaderNow(); err != nil { // the only way to an election in time
		t.Fatal(err)
	}
	<-stable.refused
	if err := c.Shutdown().Error(); err != nil || c.CurrentTerm() != 1 {
		t.Errorf("stopped in term %d, with error %v", c.CurrentTerm(), err)
	}
}

type silentFuture struct{ answer chan error }

func (f silentFuture) Error() error { return <-f.answer }

func TestAFutureCanBeAbandoned(t *testing.T) {
	future := silentFuture{answer: make(chan error)}
	defer close(future.answer)
	ctx, cancel := context.WithCancel(t.Context())
	if err := Await(ctx, func() raft.Future { cancel(); return future }); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
