package system

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"time"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/jepsen/bench/load"
	"github.com/allot-ipam/allot/jepsen/regions"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/allotv1/allotv1connect"
	"github.com/allot-ipam/allot/rpc/client"
)

// Client retries, and tries the leader first.
func (a *Allot) Client() *client.Client { return a.client }

// AddRegion makes a region that takes from a block, and returns its token.
func (a *Allot) AddRegion(ctx context.Context, name, block string) (string, error) {
	answer, err := a.client.CreateRegion(ctx, &allotv1.CreateRegionRequest{Region: &allotv1.Region{Name: name, Blocks: []string{block}}})
	return answer.GetSecret(), err
}

// Join makes the cluster a region of parent, each of whose nodes is a round trip away. It fills in the request's URLs.
func (a *Allot) Join(ctx context.Context, parent *Allot, roundTrip time.Duration, request *allotv1.JoinRegionRequest) error {
	for _, node := range parent.cluster.Nodes() {
		link, err := regions.NewLink(node.API, roundTrip)
		if err != nil {
			return err
		}
		a.closers = append(a.closers, func() { _ = link.Close() })
		request.Urls = append(request.Urls, "http://"+link.Addr())
	}
	start := time.Now()
	if _, err := a.client.JoinRegion(ctx, request); err != nil {
		return err
	}
	if time.Since(start) < roundTrip {
		return errors.New("joining took less than a round trip, so traffic bypassed the links")
	}
	return nil
}

// Writer calls the leader and never retries. It allocates on a network, or in the first subnet if that is "".
func (a *Allot) Writer(network string) Allocate {
	return func(ctx context.Context, record load.Record) (netip.Addr, error) {
		request := Request(record)
		if network != "" {
			request.Subnet, request.Network = "", network
		}
		answer, err := a.direct.Allocate(ctx, request)
		if err != nil {
			return netip.Addr{}, err
		}
		return granted(record.Owner, answer)
	}
}

// Subnets returns the prefixes of all subnets but the first.
func (a *Allot) Subnets(ctx context.Context) (cidrs []string, err error) {
	request := &allotv1.ListSubnetsRequest{PageSize: 1000, Consistency: allotv1.Consistency_CONSISTENCY_LINEARIZABLE}
	for n, err := range client.Items(ctx, a.client.ListSubnets, request, (*allotv1.ListSubnetsResponse).GetSubnets) {
		if err != nil {
			return nil, fmt.Errorf("list the subnets: %w", err)
		}
		if n.GetName() != subnet {
			cidrs = append(cidrs, n.GetCidr())
		}
	}
	return cidrs, nil
}

// An Uplink calls the leader as a region's driver does: in JSON, on a connection of its own. It never retries.
type Uplink struct {
	allotv1connect.DriverServiceClient
	allotv1connect.RegionServiceClient
}

// Uplink connects only when it is called.
func (a *Allot) Uplink(region, token string) Uplink {
	web := &http.Client{Transport: new(http.Transport)}
	a.closers = append(a.closers, web.CloseIdleConnections)
	identify := connect.UnaryInterceptorFunc(func(next connect.UnaryFunc) connect.UnaryFunc {
		return func(ctx context.Context, request connect.AnyRequest) (connect.AnyResponse, error) {
			request.Header().Set("Authorization", "Bearer "+token)
			request.Header().Set("Allot-Region", region)
			return next(ctx, request)
		}
	})
	options := connect.WithClientOptions(connect.WithProtoJSON(), connect.WithInterceptors(identify))
	return Uplink{
		DriverServiceClient: allotv1connect.NewDriverServiceClient(web, a.leader.URL, options),
		RegionServiceClient: allotv1connect.NewRegionServiceClient(web, a.leader.URL, options),
	}
}
