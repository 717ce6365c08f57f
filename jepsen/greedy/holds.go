package greedy

import (
	"context"
	"fmt"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

// The abuses in this file hold on to what a node has only so much of. A strike takes what is to be had.

// IdleWatchers has each of some tenants keep up to so many watches open.
func IdleWatchers(tenants, each int) Abuse {
	return holding(tenants, each, func(ctx context.Context, t *Tenant, url string, held func()) error {
		stream, err := t.At(url).Watch(ctx, &allotv1.WatchRequest{Tenant: t.Name})
		if err != nil {
			return err
		}
		defer stream.Close()
		for stream.Receive() {
			held()
		}
		return stream.Err()
	})
}

// ClaimWaits has each of some tenants keep up to so many calls waiting for a claim.
func ClaimWaits(tenants, each int) Abuse {
	return holding(tenants, each, func(ctx context.Context, t *Tenant, url string, held func()) error {
		// Nothing tells a call that waits from one that is yet to be refused.
		defer time.AfterFunc(time.Second/2, held).Stop()
		for {
			request := &allotv1.GetClaimRequest{Tenant: t.Name, Owner: "never", Wait: durationpb.New(20 * time.Second)}
			if _, err := t.At(url).GetClaim(ctx, request); err != nil {
				return err
			}
		}
	})
}

// hold calls held, any number of times, once it has what it came for. It returns when that is lost.
type hold func(ctx context.Context, t *Tenant, url string, held func()) error

func holding(tenants, each int, keep hold) Abuse {
	return func(lasting context.Context, s Target, name, url string) (Strike, error) {
		var holders []*holder
		for i := range tenants {
			t, err := s.claimant(lasting, fmt.Sprint(name, "-", i), url)
			if err != nil {
				return nil, err
			}
			holders = append(holders, &holder{Tenant: t, places: make(chan struct{}, s.sized(each))})
		}
		return func(ctx context.Context, url string) (Outcomes, error) {
			outcomes := Outcomes{}
			for _, h := range holders {
				if err := h.topUp(lasting, ctx, url, keep, outcomes); err != nil {
					return outcomes, err
				}
			}
			return outcomes, nil
		}, nil
	}
}

// claimant returns a tenant with a claim that stays pending.
func (s Target) claimant(ctx context.Context, name, url string) (*Tenant, error) {
	t, err := s.NewTenant(ctx, name, nil)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, t.Close)
	response, err := t.At(url).Import(ctx, &allotv1.ImportRequest{Tenant: name, Records: []*allotv1.Record{
		{Kind: &allotv1.Record_Network{Network: &allotv1.Network{Name: "lan"}}},
		{Kind: &allotv1.Record_Subnet{Subnet: &allotv1.Subnet{Cidr: "10.0.0.0/24", Network: "lan"}}},
	}})
	if err != nil || !response.GetWritten() {
		return nil, fmt.Errorf("make a network: %v, %w", response, err)
	}
	_, err = t.At(url).CreateClaim(ctx, &allotv1.CreateClaimRequest{
		Tenant: name, Owner: "never", Network: "lan", BindWithin: durationpb.New(tenYears),
	})
	return t, err
}

// holdsPerConnection stays below what a client expects of a connection before the node has told it.
const holdsPerConnection = 100

type holder struct {
	*Tenant
	places chan struct{}
}

// topUp starts holds, which last as long as lasting, a wave at a time until one is refused or it has all.
func (h *holder) topUp(lasting, ctx context.Context, url string, keep hold, outcomes Outcomes) error {
	for refused := false; !refused && len(h.places) < cap(h.places); {
		wave := min(cap(h.places)-len(h.places), 10*holdsPerConnection)
		answers := make(chan error, wave)
		var conn *Tenant
		for i := range wave {
			if i%holdsPerConnection == 0 {
				conn = h.newConnection()
				context.AfterFunc(lasting, conn.Close)
			}
			h.places <- struct{}{}
			go func(conn *Tenant) {
				defer func() { <-h.places }()
				var first sync.Once
				tell := func(err error) { first.Do(func() { answers <- err }) }
				tell(keep(lasting, conn, url, func() { tell(nil) }))
			}(conn)
		}
		for range wave {
			select {
			case err := <-answers:
				outcomes[client.Reason(err)]++
				refused = refused || err != nil
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
	return nil
}
