package keystone

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/allot-ipam/allot/rpc/auth"
	"github.com/allot-ipam/allot/rpc/auth/internal/idp"
	"github.com/allot-ipam/allot/rpc/secret"
)

const (
	// These three hold for each partition.
	maxVerdicts = 10_000
	maxRunning  = 8
	maxPending  = 256

	refusalTime = 5 * time.Second
)

var errBusy = fmt.Errorf("%w: too many tokens are waiting for Keystone; retry", auth.ErrUnverifiable)

type digest = [sha256.Size]byte

type verdict struct {
	identity auth.Identity
	err      error
	until    time.Time
}

// lookup is a question to Keystone. Its verdict is set before done is closed.
type lookup struct {
	verdict
	done chan struct{}
}

// partition is the verdicts and the share of lookups of one kind of token.
type partition struct {
	verdicts *simplelru.LRU[digest, verdict]
	running  chan struct{}
	pending  int
}

// cache keeps Keystone from being asked often, or much at once. Tokens that were good
// when last seen have a partition of their own, so that a flood of made-up ones neither
// evicts them nor holds up their next validation.
type cache struct {
	keep time.Duration
	now  func() time.Time
	ask  func(context.Context, string) (auth.Identity, error)

	mu           sync.Mutex
	good, others partition
	lookups      map[digest]*lookup
}

func newCache(keep time.Duration, now func() time.Time, ask func(context.Context, string) (auth.Identity, error)) *cache {
	newPartition := func() partition {
		verdicts, _ := simplelru.NewLRU[digest, verdict](maxVerdicts, nil) // It fails only for a size below 1.
		return partition{verdicts: verdicts, running: make(chan struct{}, maxRunning)}
	}
	return &cache{keep: keep, now: now, ask: ask, good: newPartition(), others: newPartition(), lookups: map[digest]*lookup{}}
}

func (c *cache) get(ctx context.Context, credential string) (auth.Identity, error) {
	v, l := c.find(credential)
	if l != nil {
		select {
		case <-l.done:
			v = l.verdict
		case <-ctx.Done():
			v.err = errDown
		}
	}
	return v.identity, v.err
}

// find returns a verdict, or else a lookup to wait for.
func (c *cache) find(credential string) (verdict, *lookup) {
	key := secret.Digest(credential)
	c.mu.Lock()
	defer c.mu.Unlock()
	partition := &c.others
	if c.good.verdicts.Contains(key) {
		partition = &c.good
	}
	if v, ok := partition.verdicts.Get(key); ok && c.now().Before(v.until) {
		return v, nil
	}
	if c.lookups[key] == nil {
		if partition.pending == maxPending {
			return verdict{err: errBusy}, nil
		}
		partition.pending++
		c.lookups[key] = &lookup{done: make(chan struct{})}
		go c.run(partition, key, credential)
	}
	return verdict{}, c.lookups[key]
}

func (c *cache) run(partition *partition, key digest, credential string) {
	// No caller's context: others wait for the same lookup.
	ctx, cancel := context.WithTimeout(context.Background(), idp.Timeout)
	defer cancel()
	v := verdict{err: errBusy}
	select {
	case partition.running <- struct{}{}:
		// Counted from the question, so that a slow answer does not prolong a revoked token.
		v.until = c.now().Add(c.keep)
		v.identity, v.err = c.ask(ctx, credential)
		<-partition.running
	case <-ctx.Done():
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case v.err == nil:
		c.others.verdicts.Remove(key)
		c.good.verdicts.Add(key, v)
	case errors.Is(v.err, auth.ErrRefused):
		v.until = c.now().Add(min(c.keep, refusalTime))
		c.good.verdicts.Remove(key)
		c.others.verdicts.Add(key, v)
	}
	partition.pending--
	l := c.lookups[key]
	delete(c.lookups, key)
	l.verdict = v
	close(l.done)
}
