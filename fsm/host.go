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
