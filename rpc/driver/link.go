// Package driver calls outside IPAMs on behalf of the cluster.
//
// The state machine only records what must be asked and released. The leader's [Worker] makes
// those calls, outside any lock, and commits what came of them. Every call carries a key that
// was committed first, so a leader can repeat what the one before it began. [Worker.Sync]
// finds what slipped through: a call that arrived after its own release, or a driver's mistake.
package driver

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"sync/atomic"
	"time"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/fsm/record"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/allotv1/allotv1connect"
	"github.com/allot-ipam/allot/rpc/client"
	"github.com/allot-ipam/allot/rpc/internal/dial"
)

const (
	// maxCalls bounds the calls that one driver has in progress.
	maxCalls      = 32
	maxReplyBytes = 4 << 20
	firstPause    = 20 * time.Millisecond
	longestPause  = 500 * time.Millisecond
)

// driverStub calls one URL of a driver.
type driverStub struct {
	allotv1connect.DriverServiceClient
	// ipam is only for a driver that has shown itself to be an allot cluster.
	ipam    allotv1connect.IpamServiceClient
	regions allotv1connect.RegionServiceClient
}

// Link is the way to one driver.
type Link struct {
	config    *record.Driver
	transport *http.Transport
	stubs     []driverStub
	preferred atomic.Uint32
	slots     chan struct{}
	lineage   []string
}

// Dial checks a driver's settings. It connects only when it is called.
func Dial(d *record.Driver) (*Link, error) {
	l := &Link{config: d, slots: make(chan struct{}, maxCalls), transport: &http.Transport{
		TLSClientConfig: &tls.Config{MinVersion: tls.VersionTLS12}, MaxIdleConnsPerHost: maxCalls, IdleConnTimeout: time.Minute,
	}}
	if d.CA != "" {
		l.transport.TLSClientConfig.RootCAs = x509.NewCertPool()
		if !l.transport.TLSClientConfig.RootCAs.AppendCertsFromPEM([]byte(d.CA)) {
			return nil, errors.New("ca has no PEM certificate; give the text of the file")
		}
	}
	// A redirect could lead the token somewhere that no admin named.
	web := &http.Client{
		Transport: l.transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	for _, text := range d.URLs {
		u, ok := dial.Parse(text, d.CA != "")
		if !ok {
			return nil, errors.New("each URL must look like https://ipam.example.com:7420 or be host:port, with no user or query")
		}
		if !d.Insecure && !dial.Protected(u) {
			return nil, fmt.Errorf("%s is neither https nor on loopback; use https, or set insecure", u)
		}
		options := connect.WithClientOptions(
			connect.WithProtoJSON(), connect.WithReadMaxBytes(maxReplyBytes), connect.WithInterceptors(l.identify()))
		l.stubs = append(l.stubs, driverStub{
			DriverServiceClient: allotv1connect.NewDriverServiceClient(web, u.String(), options),
			ipam:                allotv1connect.NewIpamServiceClient(web, u.String(), options),
			regions:             allotv1connect.NewRegionServiceClient(web, u.String(), options),
		})
	}
	if len(l.stubs) == 0 {
		return nil, errors.New("it needs a URL")
	}
	return l, nil
}

const (
	// RegionHeader marks a region's calls, so that a parent which asks nobody for a credential still checks the token.
	RegionHeader = "Allot-Region"
	// LineageHeader has a value for each id of [Worker.Lineage], so that a parent can refuse a cluster that has lost its region.
	LineageHeader = "Allot-Region-Cluster"
)

func (l *Link) identify() connect.UnaryInterceptorFunc {
	d := l.config
	return func(next connect.UnaryFunc) connect.UnaryFunc {
		return func(ctx context.Context, req connect.AnyRequest) (connect.AnyResponse, error) {
			if d.Token != "" {
				req.Header().Set("Authorization", "Bearer "+d.Token)
			}
			if d.Joined != 0 {
				req.Header().Set(RegionHeader, d.Client)
				for _, id := range l.lineage {
					req.Header().Add(LineageHeader, id)
				}
			}
			return next(ctx, req)
		}
	}
}

// Close drops idle connections.
func (l *Link) Close() { l.transport.CloseIdleConnections() }

// call repeats send, on each URL in turn, until it has a final answer or the driver's timeout
// has passed. Doubt says that an attempt with no final answer may have reached the driver.
func (l *Link) call(ctx context.Context, send func(context.Context, driverStub) error) (doubt bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, l.config.Timeout)
	defer cancel()
	select {
	case l.slots <- struct{}{}:
		defer func() { <-l.slots }()
	case <-ctx.Done():
		return false, connect.NewError(connect.CodeUnavailable, errors.New("it is too slow for the calls that wait for it"))
	}
	// With another URL to try, one that hangs may not take all the time.
	timeout := l.config.Timeout / time.Duration(min(len(l.stubs), 2))
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		for range l.stubs {
			turn := l.preferred.Load()
			attempt, cancel := context.WithTimeout(ctx, timeout)
			err = send(attempt, l.stubs[int(turn)%len(l.stubs)])
			if cancel(); !transient(err) {
				return doubt, err
			}
			doubt = doubt || !unsent(err)
			if l.preferred.CompareAndSwap(turn, turn+1); ctx.Err() != nil {
				return doubt, err
			}
		}
		if !dial.Sleep(ctx, pause) {
			return doubt, err
		}
	}
}

// transient reports whether another attempt might do better.
func transient(err error) bool {
	if err == nil {
		return false
	}
	switch connect.CodeOf(err) {
	case connect.CodeUnavailable, connect.CodeUnknown, connect.CodeInternal, connect.CodeAborted, connect.CodeDeadlineExceeded,
		connect.CodeCanceled:
		return true
	}
	return client.Reason(err) == record.ReasonOverloaded || client.Reason(err) == record.ReasonRateLimited
}

func unsent(err error) bool {
	failure, ok := errors.AsType[*net.OpError](err)
	return ok && failure.Op == "dial"
}

const (
	pageSize    = 1000
	maxKeyBytes = 128
	// maxGrants ends the listing of a driver whose pages never do.
	maxGrants = 20_000_000
)

// errMalformed marks an answer that is no address or prefix.
var errMalformed = errors.New("its answer is malformed")

// Allocate asks for one address or prefix.
func (l *Link) Allocate(ctx context.Context, call *record.DriverCall) (granted netip.Prefix, doubt bool, err error) {
	var answer allotv1.Grant
	doubt, err = l.call(ctx, func(ctx context.Context, stub driverStub) error {
		if call.Request.Block != "" {
			reply, err := stub.AllocateSubnet(ctx, l.subnetRequest(call))
			answer.Cidr = reply.GetCidr()
			return err
		}
		reply, err := stub.AllocateAddress(ctx, l.addressRequest(call))
		answer.Address = reply.GetAddress()
		return err
	})
	if err != nil {
		return granted, doubt || unreadable(err), err
	}
	parsed, err := ParseGrant(&answer)
	return parsed.Prefix, doubt || err != nil, err
}

// unreadable reports whether Connect could not decode a reply, which may have been a grant.
func unreadable(err error) bool {
	code := connect.CodeOf(err)
	return !connect.IsWireError(err) && (code == connect.CodeInvalidArgument || code == connect.CodeResourceExhausted)
}

func (l *Link) subnetRequest(call *record.DriverCall) *allotv1.AllocateSubnetRequest {
	r, d := &call.Request, l.config
	request := &allotv1.AllocateSubnetRequest{Client: d.Client, Key: call.Key, Name: r.Name, Tenant: d.RemoteTenant, Space: d.RemoteSpace}
	for _, p := range r.Within {
		request.Within = append(request.Within, p.String())
	}
	if r.Exact.IsValid() {
		request.Cidr = r.Exact.String()
	} else {
		request.PrefixLength = uint32(r.Bits)
	}
	return request
}

func (l *Link) addressRequest(call *record.DriverCall) *allotv1.AllocateAddressRequest {
	r, d := &call.Request, l.config
	request := &allotv1.AllocateAddressRequest{
		Client: d.Client, Key: call.Key, Subnet: r.Within[0].String(), Eui64: r.EUI64, AllowGateway: r.Gateway,
		Owner: r.Name, Hostname: r.Hostname, Tenant: d.RemoteTenant, Space: d.RemoteSpace,
	}
	if r.Exact.IsValid() && !r.EUI64 {
		request.Address = r.Exact.Addr().String()
	}
	if r.MAC != (record.MAC{}) {
		request.Mac = r.MAC.String()
	}
	return request
}

// ParseGrant reads the address or prefix of a grant.
func ParseGrant(g *allotv1.Grant) (granted record.GrantedRange, err error) {
	if g.GetCidr() != "" {
		granted.Subnet = true
		granted.Prefix, err = alloc.ParsePrefix(g.GetCidr())
	} else {
		var addr netip.Addr
		addr, err = alloc.ParseAddr(g.GetAddress())
		granted = record.AddressRange(addr)
	}
	if err != nil {
		return record.GrantedRange{}, fmt.Errorf("%w: %.200s", errMalformed, err.Error())
	}
	return granted, nil
}

// Release frees whatever a key holds.
func (l *Link) Release(ctx context.Context, key string, subnet bool) error {
	client, tenant, space := l.config.Client, l.config.RemoteTenant, l.config.RemoteSpace
	_, err := l.call(ctx, func(ctx context.Context, stub driverStub) (err error) {
		if subnet {
			_, err = stub.ReleaseSubnet(ctx, &allotv1.ReleaseSubnetRequest{Client: client, Key: key, Tenant: tenant, Space: space})
		} else {
			_, err = stub.ReleaseAddress(ctx, &allotv1.ReleaseAddressRequest{Client: client, Key: key, Tenant: tenant, Space: space})
		}
		return err
	})
	return err
}

// GrantsPage lists some of what the driver holds for the client. A zero size leaves that to the driver.
func (l *Link) GrantsPage(ctx context.Context, token string, size int) (page *allotv1.ListGrantsResponse, err error) {
	request := &allotv1.ListGrantsRequest{Client: l.config.Client, Tenant: l.config.RemoteTenant, Space: l.config.RemoteSpace}
	request.PageSize, request.PageToken = uint32(size), token
	_, err = l.call(ctx, func(ctx context.Context, stub driverStub) (err error) {
		page, err = stub.ListGrants(ctx, request)
		return err
	})
	return page, err
}

// confirm tells a restored cluster that all that is in use here is among its grants.
func (l *Link) confirm(ctx context.Context, awaited uint64) error {
	_, err := l.call(ctx, func(ctx context.Context, stub driverStub) error {
		_, err := stub.ipam.ConfirmGrants(ctx, &allotv1.ConfirmGrantsRequest{
			Client: l.config.Client, AwaitedSync: awaited, Tenant: l.config.RemoteTenant, Space: l.config.RemoteSpace,
		})
		return err
	})
	return err
}

// Report tells a parent cluster of this region.
func (l *Link) Report(ctx context.Context, request *allotv1.ReportRegionRequest) (reply *allotv1.ReportRegionResponse, err error) {
	_, err = l.call(ctx, func(ctx context.Context, stub driverStub) (err error) {
		reply, err = stub.regions.ReportRegion(ctx, request)
		return err
	})
	return reply, err
}

// Ask puts a question to a region. It tries each URL once, so that one which is down is known at once.
func (l *Link) Ask(ctx context.Context, request *allotv1.AskRegionsRequest) (reply *allotv1.AskRegionsResponse, err error) {
	ctx, cancel := context.WithTimeout(ctx, l.config.Timeout)
	defer cancel()
	type outcome struct {
		reply *allotv1.AskRegionsResponse
		err   error
	}
	outcomes, started, ended := make(chan outcome, len(l.stubs)), 0, 0
	for ended < len(l.stubs) {
		var hedge <-chan time.Time
		if started < len(l.stubs) {
			go func(stub driverStub) {
				reply, err := stub.regions.AskRegions(ctx, request)
				outcomes <- outcome{reply, err}
			}(l.stubs[started])
			started, hedge = started+1, time.After(l.config.Timeout/time.Duration(len(l.stubs)+1))
		}
		select {
		case o := <-outcomes:
			if ended, err = ended+1, o.err; !transient(err) {
				return o.reply, err
			}
		case <-hedge: // A node that hangs may not take all the time.
		}
	}
	return nil, err
}

// Grants returns all that the driver holds for the client, by key.
func (l *Link) Grants(ctx context.Context) (map[string]record.GrantedRange, error) {
	held, seen := map[string]record.GrantedRange{}, map[string]bool{}
	for token := ""; ; {
		page, err := l.GrantsPage(ctx, token, pageSize)
		if err != nil {
			return nil, err
		}
		for _, g := range page.GetGrants() {
			granted, err := ParseGrant(g)
			if err != nil {
				return nil, err
			}
			if g.GetKey() == "" || len(g.GetKey()) > maxKeyBytes {
				return nil, fmt.Errorf("%w: the key of %s is empty or too long", errMalformed, granted)
			}
			held[g.GetKey()] = granted
		}
		switch token = page.GetNextPageToken(); {
		case token == "":
			return held, nil
		case seen[token] || len(held) > maxGrants || len(seen) > maxGrants:
			return nil, fmt.Errorf("%w: its pages do not end", errMalformed)
		}
		seen[token] = true
	}
}

// refusal words a failure for the tenant who asked. What the driver said may name other
// tenants' holders or its own hosts, so that goes only to the log.
func refusal(r *record.DriverRequest, err error) *record.Error {
	taken, full, what := record.ReasonAddressTaken, record.ReasonSubnetFull, "a free address in "+r.Within[0].String()
	if r.Block != "" {
		taken, full, what = record.ReasonOverlap, record.ReasonBlockFull, fmt.Sprintf("a free /%d for block %q", r.Bits, r.Block)
	}
	if r.Exact.IsValid() {
		what = record.GrantedRange{Prefix: r.Exact, Subnet: r.Block != ""}.String()
	}
	refuse := func(code record.Code, reason, format string, args ...any) *record.Error {
		return &record.Error{Code: code, Reason: reason, Message: fmt.Sprintf("driver %q ", r.Driver) + fmt.Sprintf(format, args...)}
	}
	switch code := connect.CodeOf(err); {
	case errors.Is(err, errMalformed):
		return refuse(record.Precondition, record.ReasonDriverDrift,
			"gave a malformed answer when asked for %s; the leader's log has it", what)
	case transient(err):
		return refuse(record.Unavailable, record.ReasonDriverUnavailable, "did not answer when asked for %s; nothing was allocated, "+
			"so try again later with a new requestId. `allot driver sync` shows the cause", what)
	case code == connect.CodeAlreadyExists:
		return refuse(record.Exists, taken, "says that %s is taken; ask for another", what)
	case code == connect.CodeResourceExhausted:
		return refuse(record.Exhausted, full, "cannot grant %s; release some, or use another range", what)
	default:
		if reason := client.Reason(err); reason != "" {
			what += fmt.Sprintf(" (%.40q)", reason)
		}
		return refuse(record.Precondition, record.ReasonDriverRefused,
			"answered %s when asked for %s; the leader's log has its words", code, what)
	}
}
