// Package client is the Go client of allot's API.
//
// A [Client] has one method for each RPC. Behind all of them is one loop that
// fails over between nodes, retries, and lets reads see the client's own writes.
// The loop knows no RPC by name. It goes by the schema:
//
//   - A request with a request_id is a write. It is given one if it has none, so
//     that the cluster applies it at most once however often it is sent.
//   - A request with a min_revision is a read. That field is raised to the
//     highest revision that any reply to this client's writes has shown.
//   - Any other RPC is repeated only if it is declared free of side effects.
//     The rest, such as Init, go once to the first endpoint.
//
// Watch is a single stream from one node. [Client.Follow] resumes it on others.
package client

import (
	"net/http"
	"net/url"
	"sync/atomic"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/rpc/allotv1/allotv1connect"
)

// Client calls a cluster. It is safe for concurrent use, and never changes a
// request that it is given.
type Client struct {
	allotv1connect.IpamServiceClient
	allotv1connect.ClusterServiceClient

	config    Config
	endpoints []*url.URL
	preferred atomic.Int64 // the index of the endpoint that calls try first
	transport *http.Transport
	revisions revisions
}

// New checks config and returns a client. It connects only when it is called.
func New(config Config) (*Client, error) {
	config, err := config.withDefaults()
	if err != nil {
		return nil, err
	}
	endpoints, err := parseEndpoints(config.Endpoints)
	if err != nil {
		return nil, err
	}
	c := &Client{config: config, endpoints: endpoints, transport: newTransport()}
	c.revisions.pinned = config.ClusterID

	// The router replaces this URL's host on every attempt.
	const base = "http://allot.invalid"
	interceptor := connect.WithInterceptors(connect.UnaryInterceptorFunc(c.intercept))
	c.IpamServiceClient = allotv1connect.NewIpamServiceClient(router{c}, base, interceptor)
	c.ClusterServiceClient = allotv1connect.NewClusterServiceClient(router{c}, base, interceptor)
	return c, nil
}

// Close drops the client's idle connections. Calls in progress run to their end.
func (c *Client) Close() {
	c.transport.CloseIdleConnections()
}
