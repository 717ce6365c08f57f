package server

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/fsm"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/driver"
)

const (
	defaultDriverTimeout = 4 * time.Second
	minDriverTimeout     = 100 * time.Millisecond
	maxDriverTimeout     = 20 * time.Second
	// driverWait outlasts the default timeout, and ends before a client gives up on the node.
	driverWait = 5 * time.Second
)

func (s ipamService) CreateDriver(ctx context.Context, req *allotv1.CreateDriverRequest) (*allotv1.CreateDriverResponse, error) {
	c := s.begin(ctx, req)
	spec := c.driver(req.GetDriver())
	spec.Client = cmp.Or(spec.Client, s.node.ClusterID()+"-"+spec.Name)
	c.checkReachable(&spec)
	result, err := c.write(ctx, req, &fsm.Create[fsm.Driver, *fsm.Driver]{Spec: spec})
	if err != nil {
		return nil, err
	}
	return &allotv1.CreateDriverResponse{Header: c.header, Driver: formatDriver(result.Driver), Created: !result.Repeated}, nil
}

func (s ipamService) UpdateDriver(ctx context.Context, req *allotv1.UpdateDriverRequest) (*allotv1.UpdateDriverResponse, error) {
	c := s.begin(ctx, req)
	op := &fsm.Update[fsm.Driver, *fsm.Driver]{
		Spec: c.driver(req.GetDriver()), Fields: c.mask(req.GetDriver(), req.GetUpdateMask(), "has_token"), IfRevision: req.GetIfRevision(),
	}
	// The settings are checked as they would be together. Each call checks them again.
	if command, err := c.command(req, op); err == nil {
		if result, err := s.preview(ctx, command); err == nil && result.Err == nil {
			c.checkReachable(result.Driver)
		}
	}
	result, err := c.write(ctx, req, op)
	if err != nil {
		return nil, err
	}
	return &allotv1.UpdateDriverResponse{Header: c.header, Driver: formatDriver(result.Driver)}, nil
}

func (s ipamService) DeleteDriver(ctx context.Context, req *allotv1.DeleteDriverRequest) (*allotv1.DeleteDriverResponse, error) {
	c := s.begin(ctx, req)
	result, err := c.write(ctx, req, &fsm.Delete[fsm.Driver, *fsm.Driver]{
		Name: c.name("name", c.require("name", req.GetName())), IfRevision: req.GetIfRevision(),
	})
	if err != nil || result.Repeated {
		return &allotv1.DeleteDriverResponse{Header: c.header}, err
	}
	return &allotv1.DeleteDriverResponse{Header: c.header, Driver: formatDriver(result.Driver), Deleted: true}, nil
}

func (s ipamService) GetDriver(ctx context.Context, req *allotv1.GetDriverRequest) (*allotv1.GetDriverResponse, error) {
	c := s.begin(ctx, req)
	name, response := c.name("name", c.require("name", req.GetName())), new(allotv1.GetDriverResponse)
	return response, c.scan(ctx, req, func(v *fsm.View) *fsm.Error {
		d, err := fsm.Get[fsm.Driver](v, name)
		if err == nil {
			u := v.UsageOf(name)
			response.Header, response.Driver = c.header, formatDriver(d)
			response.Usage = &allotv1.DriverUsage{Held: uint32(u.Held), Pending: uint32(u.Pending), Releasing: uint32(u.Releasing), Refused: uint32(len(d.Rejections))}
		}
		return err
	})
}

func (s ipamService) ListDrivers(ctx context.Context, req *allotv1.ListDriversRequest) (*allotv1.ListDriversResponse, error) {
	c := s.begin(ctx, req)
	found, next, err := listNamed(ctx, c, req, fsm.List[fsm.Driver], ignoringView(formatDriver))
	return &allotv1.ListDriversResponse{Header: c.header, Drivers: found, NextPageToken: next}, err
}

func (s ipamService) SyncDriver(ctx context.Context, req *allotv1.SyncDriverRequest) (*allotv1.SyncDriverResponse, error) {
	if _, err := s.GetDriver(ctx, &allotv1.GetDriverRequest{Name: req.GetName(), Consistency: allotv1.Consistency_CONSISTENCY_LINEARIZABLE}); err != nil {
		return nil, err
	}
	response, err := s.drivers.Sync(ctx, req.GetName(), req.GetRepair())
	if errors.Is(err, driver.ErrListing) {
		return nil, fail(connect.CodeUnavailable, "DRIVER_UNAVAILABLE", "driver %q: %v", req.GetName(), err)
	}
	if err != nil {
		return nil, err
	}
	response.Header = s.header(s.machine.Revision(), false)
	return response, nil
}

// awaitDrivers returns the outcome of a command that may wait for drivers.
func (s *Server) awaitDrivers(ctx context.Context, result *fsm.Result, wait time.Duration) (*fsm.Result, error) {
	if result.Intent == 0 {
		return result, nil
	}
	patience, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	result, err := s.drivers.Follow(patience, result)
	if err != nil && patience.Err() != nil {
		pending := fail(connect.CodeUnavailable, "DRIVER_PENDING", "a driver has yet to answer; repeat the call with the same requestId for the outcome")
		pending.maybeApplied = true
		return nil, pending
	}
	return result, err
}

func (c *call) isClusterAdmin() bool { return c.origin.identity.Role == fsm.ClusterAdmin }

func (p *parser) driver(in *allotv1.Driver) fsm.Driver {
	d := fsm.Driver{
		Meta: p.meta("driver.", in),
		URLs: list(p, "driver.urls", in.GetUrls(), maxOptionItems, func(url string) (string, error) {
			return p.text("driver.urls", url, maxLabelValueBytes), nil
		}),
		Token: in.GetToken(), CA: in.GetCa(), Insecure: in.GetInsecure(),
		Client:       p.nameWithin("driver.client", in.GetClient(), maxRequestIDBytes),
		RemoteTenant: p.text("driver.remoteTenant", in.GetRemoteTenant(), maxTextBytes),
		RemoteSpace:  p.text("driver.remoteSpace", in.GetRemoteSpace(), maxTextBytes),
		Timeout:      cmp.Or(p.duration("driver.timeout", in.GetTimeout(), maxDriverTimeout), defaultDriverTimeout),
	}
	p.check(d.Timeout >= minDriverTimeout, "driver.timeout", "is %s, and the least is %s", d.Timeout, minDriverTimeout)
	p.check(len(d.CA)+len(d.Token) <= maxHeaderBytes, "driver.ca", "and token are over %d KiB together", maxHeaderBytes>>10)
	p.check(!strings.ContainsFunc(d.Token, func(r rune) bool { return r <= ' ' || r > '~' }), "driver.token", "must be printable ASCII without spaces")
	return d
}

func (p *parser) checkReachable(d *fsm.Driver) {
	_, err := driver.Dial(d)
	p.check(err == nil, "driver", "%v", err)
}

func formatDriver(d *fsm.Driver) *allotv1.Driver {
	return &allotv1.Driver{
		Name: d.Name, Urls: slices.Clone(d.URLs), HasToken: d.Token != "", Ca: d.CA, Insecure: d.Insecure,
		Client: d.Client, RemoteTenant: d.RemoteTenant, RemoteSpace: d.RemoteSpace, Timeout: formatDuration(d.Timeout),
		Labels: d.Labels.Map(), Revision: d.Revision, CreateTime: formatTime(d.Created), ChangedBy: d.By,
	}
}
