package lease

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/listwatch"
	"github.com/allot-ipam/allot/cmd/internal/wait"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

const (
	relistPause  = time.Second
	linearizable = allotv1.Consistency_CONSISTENCY_LINEARIZABLE
)

// Cache keeps a copy of a space in step, by listing it and then following its changes.
type Cache struct {
	client *client.Client
	logger *slog.Logger
	names  *listwatch.Names
	loaded chan struct{}
	once   sync.Once // closes loaded

	mu    sync.RWMutex
	state *state
	// moved is closed and replaced when the revision changes.
	moved chan struct{}
}

// NewCache returns a cache that is empty until [Cache.Run] has loaded it. served has the names of all links.
func NewCache(c *client.Client, logger *slog.Logger, served ...string) *Cache {
	names := listwatch.NewNames(logger, served)
	return &Cache{client: c, logger: logger, names: names, loaded: make(chan struct{}), state: newState(names), moved: make(chan struct{})}
}

// Loaded is closed once the space has been listed.
func (c *Cache) Loaded() <-chan struct{} { return c.loaded }

// Run keeps the cache in step until ctx ends. It fails only if the cluster
// refuses the first listing, which points to a wrong flag or token.
func (c *Cache) Run(ctx context.Context) error {
	started := false
	for {
		listed := newState(c.names)
		first, _, err := listwatch.List(ctx, c.client, listed.apply)
		if err == nil {
			listed.clusterID, listed.revision = first.GetClusterId(), first.GetRevision()
			c.mu.Lock()
			c.state = listed
			c.wake()
			c.mu.Unlock()
			c.once.Do(func() { close(c.loaded) })
			started, err = true, c.follow(ctx, listed.revision)
		}
		switch {
		case ctx.Err() != nil:
			return nil
		case !started && !listwatch.Transient(err):
			return fmt.Errorf("listing the space: %w", err)
		}
		c.logger.Warn("listing the space again", "error", err)
		if wait.Sleep(ctx, relistPause) != nil {
			return nil
		}
	}
}

func (c *Cache) follow(ctx context.Context, after uint64) error {
	for message, err := range c.client.Follow(ctx, &allotv1.WatchRequest{AfterRevision: &after}) {
		if err == nil {
			c.mu.Lock()
			err = c.state.advance(message)
			c.wake()
			c.mu.Unlock()
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

// wake needs the lock.
func (c *Cache) wake() {
	close(c.moved)
	c.moved = make(chan struct{})
}

// Await returns once the cache has all that a node had when it sent header. If the last
// revisions changed nothing in this space, that takes until the stream's next heartbeat.
func (c *Cache) Await(ctx context.Context, header *allotv1.ResponseHeader) error {
	for {
		c.mu.RLock()
		reached, moved := c.state.clusterID == header.GetClusterId() && c.state.revision >= header.GetRevision(), c.moved
		c.mu.RUnlock()
		if reached {
			return nil
		}
		select {
		case <-moved:
		case <-ctx.Done():
			return fmt.Errorf("waiting for revision %d: %w", header.GetRevision(), ctx.Err())
		}
	}
}

// remember takes in the reply to a write ahead of the stream, since a machine's next
// packet may come first.
func (c *Cache) remember(r *record) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if r.revision > c.state.revision {
		c.state.setRecord(r, false, r.revision)
	}
}

// Position tells which cluster the cache follows, and how far it has got.
func (c *Cache) Position() (clusterID string, revision uint64) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.state.clusterID, c.state.revision
}

// Segment returns the subnets of a link, as last heard.
func (c *Cache) Segment(link Link) Segment {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.state.segment(link)
}
