package lease

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

const (
	pageSize     = 1000
	relistPause  = time.Second
	linearizable = allotv1.Consistency_CONSISTENCY_LINEARIZABLE
)

// Cache keeps a copy of a space in step, by listing it and then following its changes.
type Cache struct {
	client *client.Client
	logger *slog.Logger
	loaded chan struct{}
	once   sync.Once // closes loaded

	mu    sync.RWMutex
	state *state
	// moved is closed when the revision changes. It is nil while nobody waits for that.
	moved chan struct{}
}

// NewCache returns a cache that is empty until [Cache.Run] has loaded it.
func NewCache(c *client.Client, logger *slog.Logger) *Cache {
	return &Cache{client: c, logger: logger, loaded: make(chan struct{}), state: newState()}
}

// Loaded is closed once the space has been listed.
func (c *Cache) Loaded() <-chan struct{} { return c.loaded }

// Run keeps the cache in step until ctx ends. It fails only if the cluster
// refuses the first listing, which points to a wrong flag or token.
func (c *Cache) Run(ctx context.Context) error {
	started := false
	for {
		listed, err := c.list(ctx)
		if err == nil {
			c.mu.Lock()
			c.state = listed
			c.wake()
			c.mu.Unlock()
			c.once.Do(func() { close(c.loaded) })
			started, err = true, c.follow(ctx, listed.revision)
		}
		switch code := connect.CodeOf(err); {
		case ctx.Err() != nil:
			return nil
		case !started && code != connect.CodeUnavailable && code != connect.CodeDeadlineExceeded && code != connect.CodeResourceExhausted:
			return fmt.Errorf("listing the space: %w", err)
		}
		c.logger.Warn("listing the space again", "error", err)
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(relistPause):
		}
	}
}

func (c *Cache) list(ctx context.Context) (*state, error) {
	s := newState()
	for page, err := range client.Pages(ctx, c.client.ListSubnets, &allotv1.ListSubnetsRequest{PageSize: pageSize, Consistency: linearizable}) {
		if err != nil {
			return nil, err
		}
		if s.clusterID == "" {
			s.clusterID, s.revision = page.GetHeader().GetClusterId(), page.GetHeader().GetRevision()
		}
		for _, n := range page.GetSubnets() {
			if err := s.setSubnet(n, false); err != nil {
				return nil, err
			}
		}
	}
	reservations := &allotv1.ListReservationsRequest{PageSize: pageSize, MinRevision: s.revision}
	for r, err := range client.Items(ctx, c.client.ListReservations, reservations, (*allotv1.ListReservationsResponse).GetReservations) {
		if err == nil {
			err = s.setReservation(r, false)
		}
		if err != nil {
			return nil, err
		}
	}
	allocations := &allotv1.ListAllocationsRequest{PageSize: pageSize, MinRevision: s.revision}
	for a, err := range client.Items(ctx, c.client.ListAllocations, allocations, (*allotv1.ListAllocationsResponse).GetAllocations) {
		if err == nil {
			err = s.setAllocation(a, false, a.GetRevision())
		}
		if err != nil {
			return nil, err
		}
	}
	return s, nil
}

func (c *Cache) follow(ctx context.Context, after uint64) error {
	for message, err := range c.client.Follow(ctx, &allotv1.WatchRequest{AfterRevision: &after}) {
		if err == nil {
			c.mu.Lock()
			err = c.state.apply(message)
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
	if c.moved != nil {
		close(c.moved)
		c.moved = nil
	}
}

// Await returns once the cache has all that a node had when it sent header. If the last
// revisions changed nothing in this space, that takes until the stream's next heartbeat.
func (c *Cache) Await(ctx context.Context, header *allotv1.ResponseHeader) error {
	for {
		c.mu.Lock()
		if c.state.clusterID == header.GetClusterId() && c.state.revision >= header.GetRevision() {
			c.mu.Unlock()
			return nil
		}
		if c.moved == nil {
			c.moved = make(chan struct{})
		}
		moved := c.moved
		c.mu.Unlock()
		select {
		case <-moved:
		case <-ctx.Done():
			return fmt.Errorf("waiting for revision %d: %w", header.GetRevision(), ctx.Err())
		}
	}
}

// learn takes in the reply to a write ahead of the stream, since a machine's next
// packet may come first.
func (c *Cache) learn(r *record) {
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
