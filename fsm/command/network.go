package command

import (
	"fmt"

	"github.com/allot-ipam/allot/fsm/internal/seq"
	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

func (t *txn) validateDeleteNetwork(n *record.Network) *record.Error {
	if err := t.dropGrown(n); err != nil {
		return err
	}
	if member := seq.First(t.SubnetsOn(n.Space, n.Name)); member != nil {
		return record.Precondition.Errorf(record.ReasonInUse, "%s still has %s; delete or move its subnets first", n, t.describe(member))
	}
	if t.InDemand(n) {
		return record.Precondition.Errorf(record.ReasonInUse, "%s still has pending claims; delete them, or let them expire", n)
	}
	return nil
}

func (t *txn) validateDeleteHost(h *record.Host) *record.Error {
	if !t.HasFormat(2) {
		return nil
	}
	claims := t.ClaimsByHost.Span(&record.Claim{Host: h.Name}, func(c *record.Claim) bool { return c.Host == h.Name })
	bound := nameSome(claims, func(c *record.Claim) string {
		return fmt.Sprintf("%s (tenant %q, network %q)", c, c.Tenant, c.Network)
	})
	if bound != "" {
		return record.Precondition.Errorf(record.ReasonInUse,
			"%s is still the host of %s; delete that, or bind it to another host", h, bound)
	}
	return nil
}

// hostLabels returns what selectors are matched with: nothing, without a host.
func (t *txn) hostLabels(name string) (record.Labels, *record.Error) {
	if name == "" {
		return nil, nil
	}
	host, err := query.Find(t.View, t.Hosts, name)
	if err != nil {
		return nil, err
	}
	if !t.HasFormat(2) {
		return host.Labels, nil
	}
	return host.SelectorLabels(), nil
}

// checkServes says whether n's hostSelector admits a host. It admits a request that names none.
func checkServes(n *state.Subnet, host string, labels record.Labels) *record.Error {
	if host == "" || labels.Match(n.HostSelector) {
		return nil
	}
	return record.Precondition.Errorf(record.ReasonNoSubnetForHost, "%s does not serve host %q; see its hostSelector", n, host)
}
