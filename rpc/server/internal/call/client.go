package call

import (
	"cmp"
	"context"
	"slices"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
	"github.com/allot-ipam/allot/rpc/driver"
	"github.com/allot-ipam/allot/rpc/server/internal/apierr"
)

// This file begins the calls that other clusters make, as driver clients and as regions.

// BeginForClient is Begin for a driver client's call, which finds a space by a former name too. Only format 2 has those.
func (b *Backend) BeginForClient(ctx context.Context, req interface{ GetClient() string }) *Call {
	c := b.Begin(ctx, req)
	if region := c.Origin.Identity.Region(); region != "" {
		if c = b.BeginForRegion(ctx); req.GetClient() != region {
			c.Err = cmp.Or(c.Err, apierr.New(connect.CodePermissionDenied, record.ReasonOutOfScope,
				"this token is region %q's, and acts for no other client", region))
		}
		if c.Err == nil {
			c.Err = c.checkLineage(ctx)
		}
	}
	if b.Node.Format() > record.FirstFormat && c.Scope.Space != record.Default && c.Scope.Space != record.Public {
		c.client = req.GetClient()
	}
	return c
}

// checkLineage refuses a cluster whose place as a region another has taken. That one would release its prefixes as leaks.
func (c *Call) checkLineage(ctx context.Context) *apierr.Error {
	lineage := c.Origin.Request.Header.Values(driver.LineageHeader)
	rival := func() (id string) {
		c.Backend.Machine.View(func(now *query.State) {
			if r, err := now.RegionOfToken(c.Origin.Identity.Limits); err == nil && !slices.Contains(lineage, r.Cluster) {
				id = r.Cluster
			}
		})
		return id
	}
	if len(lineage) == 0 || rival() == "" {
		return nil
	}
	if err := c.Backend.Node.ReadLinearizable(ctx); err != nil { // The caller may have joined a moment ago.
		return apierr.Classify(err)
	}
	if id := rival(); id != "" {
		return apierr.New(connect.CodeFailedPrecondition, record.ReasonRegionTaken,
			"cluster %s has joined as region %q; if this cluster is meant to have it, "+
				"run `allot region update %[2]s --joined-cluster %.64[3]s` in the parent", id, c.Origin.Identity.Region(), lineage[0])
	}
	return nil
}

// BeginForRegion is Begin for a region's token. The call acts for the region's owner, in its space.
func (b *Backend) BeginForRegion(ctx context.Context) *Call {
	c := b.Begin(ctx, nil)
	if c.Origin.Identity.Region() == "" {
		c.Err = apierr.New(connect.CodePermissionDenied, record.ReasonRoleRequired,
			"this call needs a region's token, which `allot region create` gives")
		return c
	}
	b.Machine.View(func(now *query.State) {
		if region, refusal := now.RegionOfToken(c.Scope.Limits); refusal != nil {
			c.Err = apierr.Refused(refusal, nil)
		} else {
			c.Scope = now.OwnerView(&region.Meta).Scope
		}
	})
	return c
}
