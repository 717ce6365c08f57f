//go:build faults

package cluster

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync/atomic"
	"time"

	"github.com/hashicorp/memberlist"
)

// The fault switch lets a harness disturb a node's links and wall clock without
// root. It watches a JSON file of settings, and counts what it did in another.
// The other end of both formats is in jepsen/faults.

const faultPollInterval = 10 * time.Millisecond

type faultSettings struct {
	Version int
	Skew    time.Duration
	Peers   []faultPeer
}

type faultPeer struct {
	Name, Gossip string
	Out, In      faultShape
}

// faultReport's counts carry on from the node's last run.
type faultReport struct {
	Version                             int // of the settings in force
	Dropped, Delayed, Skewed, Installed int64
}

type faultSwitch struct {
	path     string
	settings atomic.Pointer[faultSettings]
	started  atomic.Bool
	reported faultReport

	dropped, delayed, skewed, installed atomic.Int64 // since the last report
}

// StartWithFaultSwitch is Start for a node that obeys the settings at path. It
// exists only in builds with the tag "faults".
func StartWithFaultSwitch(config Config, machine StateMachine, path string) (*Node, error) {
	s := &faultSwitch{path: path}
	if err := loadJSON(s.reportPath(), &s.reported); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if err := s.exchange(); err != nil {
		return nil, err
	}
	config.Wall = s.wall
	config.SnapshotInterval = time.Second // so that one falls within a fault
	config.wrapConn = s.wrap
	config.wrapGossip = func(t *memberlist.NetTransport) memberlist.Transport { return faultGossip{NetTransport: t, faults: s} }
	n, err := Start(config, faultMachine{StateMachine: machine, faults: s})
	if err != nil {
		return nil, err
	}
	s.started.Store(true)
	go func() {
		for pause(n.ctx, faultPollInterval, nil) {
			if err := s.exchange(); err != nil {
				n.fail(err)
			}
		}
	}()
	return n, nil
}

func (s *faultSwitch) reportPath() string { return s.path + ".report" }

// exchange takes the settings and brings the report up to date.
func (s *faultSwitch) exchange() error {
	var settings faultSettings
	if err := loadJSON(s.path, &settings); err != nil {
		return err
	}
	s.settings.Store(&settings)
	report := faultReport{
		Version:   settings.Version,
		Dropped:   s.reported.Dropped + s.dropped.Swap(0),
		Delayed:   s.reported.Delayed + s.delayed.Swap(0),
		Skewed:    s.reported.Skewed + s.skewed.Swap(0),
		Installed: s.reported.Installed + s.installed.Swap(0),
	}
	if report == s.reported {
		return nil
	}
	s.reported = report
	text, err := json.Marshal(report)
	if err != nil {
		return err
	}
	draft := s.reportPath() + ".new"
	if err := os.WriteFile(draft, text, 0o600); err != nil {
		return err
	}
	return os.Rename(draft, s.reportPath())
}

func loadJSON(path string, into any) error {
	text, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(text, into)
	}
	if err != nil {
		return fmt.Errorf("the fault switch cannot read %s: %w", path, err)
	}
	return nil
}

// peer takes a name or a gossip address. An unknown peer is left undisturbed.
func (s *faultSwitch) peer(key string) faultPeer {
	for _, p := range s.settings.Load().Peers {
		if p.Name == key || p.Gossip == key {
			return p
		}
	}
	return faultPeer{}
}

func (s *faultSwitch) wall() time.Time {
	skew := s.settings.Load().Skew
	if skew != 0 {
		s.skewed.Add(1)
	}
	return time.Now().Round(0).Add(skew)
}

// faultMachine counts the snapshots that come from a leader. The node's own is
// restored before Start returns.
type faultMachine struct {
	StateMachine
	faults *faultSwitch
}

func (m faultMachine) Restore(snapshot io.Reader) error {
	err := m.StateMachine.Restore(snapshot)
	if err == nil && m.faults.started.Load() {
		m.faults.installed.Add(1)
	}
	return err
}
