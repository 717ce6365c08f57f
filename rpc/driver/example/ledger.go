package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"sync"
)

// A grant is what one key of one client holds. An address is a prefix of full length.
type grant struct {
	Client string       `json:"client"`
	Key    string       `json:"key"`
	Prefix netip.Prefix `json:"prefix"`
	Subnet bool         `json:"subnet"`
}

// A ledger has all grants. One lock covers the look-up of a key, the choice and the write,
// so that concurrent calls can neither share an address nor give one key two.
type ledger struct {
	path string

	mu     sync.Mutex
	grants []grant // Replaced, never changed in place.
}

func openLedger(path string) (*ledger, error) {
	l := &ledger{path: path}
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return l, l.save([]grant{})
	}
	if err == nil {
		err = json.Unmarshal(text, &l.grants)
	}
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	return l, nil
}

// ensure returns what g's key holds. If that is nothing, it records the prefix that choose
// picks, given those that are in the way, in address order. A refusal leaves no trace.
func (l *ledger) ensure(g grant, choose func(taken []netip.Prefix) (netip.Prefix, error)) (_ netip.Prefix, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var taken []netip.Prefix
	for _, old := range l.grants {
		if old.Client == g.Client && old.Key == g.Key && old.Subnet == g.Subnet {
			return old.Prefix, nil
		}
		// A client may have addresses in a subnet of its own.
		if old.Client != g.Client || old.Subnet == g.Subnet {
			taken = append(taken, old.Prefix)
		}
	}
	slices.SortFunc(taken, func(a, b netip.Prefix) int { return a.Addr().Compare(b.Addr()) })
	if g.Prefix, err = choose(taken); err != nil {
		return g.Prefix, err
	}
	return g.Prefix, l.save(append(slices.Clone(l.grants), g))
}

// release goes by the key alone, so a late repeat frees nothing.
func (l *ledger) release(client, key string, subnet bool) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.save(slices.DeleteFunc(slices.Clone(l.grants), func(g grant) bool {
		return g.Client == client && g.Key == key && g.Subnet == subnet
	}))
}

func (l *ledger) held(client string) []grant {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(l.grants), func(g grant) bool { return g.Client != client })
}

// save returns once grants would survive a power loss. A crash leaves the old file or the new.
func (l *ledger) save(grants []grant) error {
	file, err := os.Create(l.path + ".new")
	if err != nil {
		return err
	}
	if err := errors.Join(json.NewEncoder(file).Encode(grants), file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), l.path); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(l.path))
	if err != nil {
		return err
	}
	if err := errors.Join(dir.Sync(), dir.Close()); err != nil {
		return err
	}
	l.grants = grants
	return nil
}
