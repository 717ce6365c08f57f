package client

import (
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// endpoints is the order in which calls try nodes. An endpoint is known by its
// pointer, and the list is never empty.
type endpoints struct {
	configured []*url.URL
	failures   chan struct{} // has a value if a call has failed since discovery last looked

	order atomic.Pointer[[]*url.URL] // replaced under mu, never changed in place

	mu     sync.Mutex
	failed map[*url.URL]time.Time // when a call last left each
}

func newEndpoints(configured []*url.URL) *endpoints {
	e := &endpoints{configured: configured, failures: make(chan struct{}, 1), failed: map[*url.URL]time.Time{}}
	e.order.Store(&configured)
	return e
}

// list returns the endpoints, best first. The caller must not change the slice.
func (e *endpoints) list() []*url.URL { return *e.order.Load() }

func (e *endpoints) preferred() *url.URL { return e.list()[0] }

// leave records that endpoint let a call down, and sends it to the back if it is
// the preferred one. So many calls that fail together move on by one.
func (e *endpoints) leave(endpoint *url.URL) {
	e.mu.Lock()
	defer e.mu.Unlock()
	order := e.list()
	if !slices.Contains(order, endpoint) {
		return
	}
	e.failed[endpoint] = time.Now()
	if order[0] == endpoint {
		e.order.Store(new(slices.Concat(order[1:], order[:1])))
	}
	select {
	case e.failures <- struct{}{}:
	default:
	}
}

// rearrange replaces the list with what arrange makes of a copy of it.
func (e *endpoints) rearrange(arrange func(order []*url.URL, failed map[*url.URL]time.Time) []*url.URL) {
	e.mu.Lock()
	defer e.mu.Unlock()
	order := arrange(slices.Clone(e.list()), e.failed)
	for endpoint := range e.failed {
		if !slices.Contains(order, endpoint) {
			delete(e.failed, endpoint)
		}
	}
	e.order.Store(&order)
}

// Endpoints returns the URLs that the next call would try, in that order.
func (c *Client) Endpoints() []string {
	var urls []string
	for _, endpoint := range c.endpoints.list() {
		urls = append(urls, endpoint.String())
	}
	return urls
}
