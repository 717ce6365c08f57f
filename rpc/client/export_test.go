package client

import (
	"context"
	"net"
)

// NewWithDialer is New on a network of the test's own.
func NewWithDialer(config Config, dial func(ctx context.Context, network, address string) (net.Conn, error)) (*Client, error) {
	// Discovery must not begin before the dialer is in place.
	discover, region := config.Discover, config.Region
	config.Discover, config.Region = false, ""
	c, err := New(config)
	if err != nil {
		return nil, err
	}
	c.config.Discover, c.config.Region, c.transport.DialContext = discover, region, dial
	if discover {
		var ctx context.Context
		ctx, c.stopDiscovery = context.WithCancel(context.Background())
		c.discovery.Go(func() { c.discover(ctx) })
	}
	return c, nil
}
