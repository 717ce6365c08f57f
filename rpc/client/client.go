// Package client is the Go client of allot's API.
//
// A [Client] has one method for each RPC. Behind all of them is one loop that
// fails over between nodes, retries, and lets reads see the client's own writes.
// The loop knows no RPC by name. It goes by the schema:
//
//   - A request with a request_id is a write. It is given one if it has none, so
//     that the cluster applies it at most once however often it is sent. With dry_run set it is
//     no write: it is repeated freely, and never counts as maybe applied.
//   - A request with a min_revision is a read. That field is raised to the
//     highest revision that any reply to this client's writes has shown.
//   - Any other RPC is repeated only if it is declared idempotent or free of side effects.
//     The rest, such as Init, go once to the first endpoint.
//
// Concurrent calls of Allocate, Release, Renew and Lookup share requests; see [Config.NoMerge].
//
// Watch is a single stream from one node. [Client.Follow] resumes it on others.
package client

import (
	"context"
	"net/http"
	"sync"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/rpc/allotv1/allotv1connect"
)

// Client calls a cluster. It is safe for concurrent use, and never changes a
// request that it is given.
type Client struct {
	allotv1connect.IpamServiceClient
	allotv1connect.ClusterServiceClient
	allotv1connect.AuthServiceClient
	allotv1connect.DriverServiceClient
	allotv1connect.RegionServiceClient

	config    Config
	endpoints *endpoints
	transport *http.Transport
	revisions revisions

	writes, localReads, quorumReads batcher
	// batches makes one attempt, without the loop.
	batches allotv1connect.IpamServiceClient

	stopDiscovery context.CancelFunc // nil without Config.Discover
	discovery     sync.WaitGroup
}

// New checks config and returns a client. Without Config.Discover, it connects
// only when it is called.
func New(config Config) (*Client, error) {
	config, err := config.withDefaults()
	if err != nil {
		return nil, err
	}
	configured, err := config.parseEndpoints()
	if err != nil {
		return nil, err
	}
	c := &Client{config: config, endpoints: newEndpoints(configured), transport: newTransport(config.TLS)}
	c.revisions.pinned = config.ClusterID

	encoding := connect.WithCodec(codec{})
	options := connect.WithClientOptions(encoding, connect.WithInterceptors(connect.UnaryInterceptorFunc(c.intercept)))
	c.IpamServiceClient = allotv1connect.NewIpamServiceClient(router{c}, routedBase, options)
	c.ClusterServiceClient = allotv1connect.NewClusterServiceClient(router{c}, routedBase, options)
	c.AuthServiceClient = allotv1connect.NewAuthServiceClient(router{c}, routedBase, options)
	c.DriverServiceClient = allotv1connect.NewDriverServiceClient(router{c}, routedBase, options)
	c.RegionServiceClient = allotv1connect.NewRegionServiceClient(router{c}, routedBase, options)
	c.writes.client, c.localReads.client, c.quorumReads.client, c.writes.writes = c, c, c, true
	// Compressing a batch's reply would cost more than all its operations.
	c.batches = allotv1connect.NewIpamServiceClient(router{c}, routedBase, encoding, connect.WithAcceptCompression("gzip", nil, nil))
	if config.Discover {
		var ctx context.Context
		ctx, c.stopDiscovery = context.WithCancel(context.Background())
		c.discovery.Go(func() { c.discover(ctx) })
	}
	return c, nil
}

// Close ends discovery and drops the client's idle connections. Calls in progress
// run to their end.
func (c *Client) Close() {
	if c.stopDiscovery != nil {
		c.stopDiscovery()
		c.discovery.Wait()
	}
	c.transport.CloseIdleConnections()
}
