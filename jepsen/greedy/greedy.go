// Package greedy plays tenants that try to take a cluster down, or to crowd others out of it, with
// nothing but an ordinary tenant's token and legal calls.
package greedy

import (
	"context"
	"crypto/tls"
	"fmt"
	"net/http"
	"sync/atomic"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/allotv1/allotv1connect"
	"github.com/allot-ipam/allot/rpc/client"
)

// Target is the cluster to attack.
type Target struct {
	// Admin makes tenants and their tokens.
	Admin *client.Client
	// TLS is nil for a cluster that has neither it nor tokens.
	TLS *tls.Config
	// Shrink divides the size of every abuse. Zero means one.
	Shrink int
}

func (s Target) sized(full int) int { return max(1, full/max(1, s.Shrink)) }

// Tenant calls without retries, and without merging calls.
type Tenant struct {
	Name      string
	token     string
	transport *http.Transport
	numbers   atomic.Int64
}

// NewTenant makes a tenant with a token and, unless that is nil, a quota of addresses. Close it afterwards.
func (s Target) NewTenant(ctx context.Context, name string, quota *uint64) (*Tenant, error) {
	t := &Tenant{Name: name, transport: &http.Transport{TLSClientConfig: s.TLS.Clone(), Protocols: new(http.Protocols), MaxConnsPerHost: 1}}
	t.transport.Protocols.SetHTTP2(true)
	t.transport.Protocols.SetUnencryptedHTTP2(true)
	tenant := &allotv1.Tenant{Name: name, MaxAddresses: quota}
	if _, err := s.Admin.CreateTenant(ctx, &allotv1.CreateTenantRequest{Tenant: tenant}); err != nil {
		return nil, fmt.Errorf("make tenant %s: %w", name, err)
	}
	if s.TLS == nil {
		return t, nil
	}
	made, err := s.Admin.CreateToken(ctx, &allotv1.CreateTokenRequest{Tenant: name, Name: "app", Role: allotv1.Role_ROLE_TENANT_ADMIN})
	t.token = made.GetSecret()
	return t, err
}

// At returns a client of one node. Requests must name the tenant, in case there are no tokens.
func (t *Tenant) At(url string) allotv1connect.IpamServiceClient {
	return allotv1connect.NewIpamServiceClient(t, url)
}

// Do makes the tenant an HTTP client.
func (t *Tenant) Do(request *http.Request) (*http.Response, error) {
	if t.token != "" {
		request.Header.Set("Authorization", "Bearer "+t.token)
	}
	return t.transport.RoundTrip(request)
}

// Close hangs up.
func (t *Tenant) Close() { t.transport.CloseIdleConnections() }

// newConnection returns the tenant with a connection of its own, since one carries only so many calls.
func (t *Tenant) newConnection() *Tenant {
	return &Tenant{Name: t.Name, token: t.token, transport: t.transport.Clone()}
}

// next never repeats.
func (t *Tenant) next() int { return int(t.numbers.Add(1)) }

// AddSubnet gives the tenant the subnet "web".
func (t *Tenant) AddSubnet(ctx context.Context, url string) error {
	_, err := t.At(url).CreateSubnet(ctx, &allotv1.CreateSubnetRequest{
		Tenant: t.Name, Subnet: &allotv1.Subnet{Name: "web", Cidr: "10.0.0.0/8"},
	})
	return err
}

// batch returns the reasons of the operations' errors, with their counts. A success has none.
func (t *Tenant) batch(ctx context.Context, url string, count int, operation func() *allotv1.Operation) (Outcomes, error) {
	request := &allotv1.BatchRequest{Tenant: t.Name}
	for range count {
		request.Operations = append(request.Operations, operation())
	}
	response, err := t.At(url).Batch(ctx, request)
	outcomes := Outcomes{}
	for _, result := range response.GetResults() {
		outcomes[result.GetError().GetDetail().GetReason()]++
	}
	return outcomes, err
}

// Outcomes counts calls by the reason of their refusal, and successes under "".
type Outcomes map[string]int

// outcomeOf passes on only an error that no node gave.
func outcomeOf(err error) (Outcomes, error) {
	if err != nil && client.Reason(err) == "" {
		return nil, err
	}
	return Outcomes{client.Reason(err): 1}, nil
}
