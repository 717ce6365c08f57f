//go:build faults

package cluster

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/memberlist"
)

// The fault switch lets a harness disturb a node's links, disk and wall clock without
// root. It watches a JSON file of settings, counts what it did in another, and lists
// the applied entries in a third. The other end of these formats is in jepsen/faults.

const faultPollInterval = 10 * time.Millisecond

type faultSettings struct {
	Version int
	Skew    time.Duration
	Disk    faultDisk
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
	Throttled, Reset, Stalled           int64
}

type faultSwitch struct {
	path     string
	settings atomic.Pointer[faultSettings]
	node     atomic.Pointer[Node] // nil until Start returns
	reported faultReport

	conns   sync.Map // the set of open *faultConn
	lanes   sync.Map // a *faultLane by faultRoute
	ledTerm atomic.Uint64

	// Since the last report:
	dropped, delayed, skewed, installed atomic.Int64
	throttled, reset, stalled           atomic.Int64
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
	// It stays open until the process ends.
	trail, err := os.OpenFile(path+".trail", os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	config.Wall = s.wall
	config.AroundWrite = s.aroundWrite
	config.SnapshotInterval = time.Second // so that one falls within a fault
	config.wrapConn = s.wrap
	config.wrapGossip = func(t *memberlist.NetTransport) memberlist.Transport { return faultGossip{NetTransport: t, faults: s} }
	n, err := Start(config, &faultMachine{StateMachine: machine, faults: s, trail: trail})
	if err != nil {
		_ = trail.Close()
		return nil, err
	}
	s.node.Store(n)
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

// exchange takes the settings, resets the connections that they doom, and brings the report up to date.
func (s *faultSwitch) exchange() error {
	var settings faultSettings
	if err := loadJSON(s.path, &settings); err != nil {
		return err
	}
	s.settings.Store(&settings)
	s.resetConns()
	report := faultReport{
		Version:   settings.Version,
		Dropped:   s.reported.Dropped + s.dropped.Swap(0),
		Delayed:   s.reported.Delayed + s.delayed.Swap(0),
		Skewed:    s.reported.Skewed + s.skewed.Swap(0),
		Installed: s.reported.Installed + s.installed.Swap(0),
		Throttled: s.reported.Throttled + s.throttled.Swap(0),
		Reset:     s.reported.Reset + s.reset.Swap(0),
		Stalled:   s.reported.Stalled + s.stalled.Swap(0),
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
