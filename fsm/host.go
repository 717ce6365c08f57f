package fsm

import "fmt"

// Host is a machine, whose labels say which subnets can serve it.
type Host struct {
	Meta
	plain[Host] `cbor:"-"`
}

func (h *Host) String() string                    { return fmt.Sprintf("host %q", h.Name) }
func (*Host) kind() string                        { return "host" }
func (h *Host) report(r *Result)                  { r.Host = h }
func (*Host) home(v *View) (index[Host], SpaceID) { return v.hosts.index, 0 }

func (h *Host) retire(t *txn) (func(), *Error) {
	if t.format == firstFormat {
		return nil, nil
	}
	bound := nameSome(t.claimsByHost.span(&Claim{Host: h.Name}, func(c *Claim) bool { return c.Host == h.Name }), func(c *Claim) string {
		return fmt.Sprintf("%s (tenant %q, network %q)", c, c.Tenant, c.Network)
	})
	if bound != "" {
		return nil, refuse(Precondition, "IN_USE", "%s is still the host of %s; delete that, or bind it to another host", h, bound)
	}
	return nil, nil
}

// hostLabels returns what selectors are matched with: nothing, without a host.
func (v *View) hostLabels(name string) (Labels, *Error) {
	if name == "" {
		return nil, nil
	}
	host, err := v.hosts.find(v, 0, name)
	if err != nil {
		return nil, err
	}
	return host.Labels, nil
}

// checkServes says whether n's hostSelector admits a host. It admits a request that names none.
func (n *subnet) checkServes(host string, labels Labels) *Error {
	if host == "" || labels.match(n.HostSelector) {
		return nil
	}
	return refuse(Precondition, "NO_SUBNET_FOR_HOST", "%s does not serve host %q; see its hostSelector", n, host)
}
