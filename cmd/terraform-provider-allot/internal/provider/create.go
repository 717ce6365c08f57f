package provider

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"

	"github.com/hashicorp/terraform-plugin-framework/resource"
)

func (m *managed) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	if m.bare {
		m.s.serial.Lock()
		defer m.s.serial.Unlock()
	}
	plan := with(objectOf(req.Plan.Raw), object{"managed_by": m.s.mark(), "instance": rand.Text()})
	var record object
	err := settle(func() (err error) {
		record, err = m.ensure(ctx, plan)
		return err
	})
	if !failed(&resp.Diagnostics, "Cannot create the "+m.name, err) {
		resp.State.Raw = toTerraform(req.Plan.Raw.Type(), m.completed(plan, record))
	}
}

// ensure makes the record, or adopts the one that this workspace made in a run whose state was not saved.
func (m *managed) ensure(ctx context.Context, plan object) (object, error) {
	record, err := m.existing(ctx, plan)
	if err != nil {
		return nil, err
	}
	if record != nil {
		if record["managed_by"] != m.s.mark() {
			return nil, m.errForeign(record)
		}
		if m.madeByAnother(record, plan) {
			return nil, m.errShared(record)
		}
		if !m.disposable {
			return m.adopt(ctx, record, plan)
		}
		if err := m.remove(ctx, m.s, record); err != nil {
			return nil, err
		}
	}
	m.s.made.Store(plan["instance"], plan["instance"]) // Others can find the record before its id is known here.
	if record, err = m.create(ctx, m.s, marked(plan)); err != nil {
		return nil, err
	}
	if record = unmarked(record); !m.bare && record["instance"] != plan["instance"] {
		return nil, errRaced
	}
	m.s.made.Store(m.id(record), plan["instance"])
	return record, nil
}

// madeByAnother reports whether another resource of this run has record, and otherwise keeps it for plan.
func (m *managed) madeByAnother(record, plan object) bool {
	if maker, made := m.s.made.Load(record["instance"]); made && !m.bare && maker != plan["instance"] {
		return true
	}
	maker, _ := m.s.made.LoadOrStore(m.id(record), plan["instance"])
	return maker != plan["instance"]
}

func (m *managed) adopt(ctx context.Context, record, plan object) (object, error) {
	for _, a := range m.attributes {
		wanted := plan[a.name]
		if a.fixed && a.mode != input && wanted != (unknown{}) && !agrees(a.name, wanted, record) && !a.changesInPlace(plan, record) {
			return nil, fmt.Errorf("this workspace has %q with another %s, and both cannot exist at once: "+
				"give the new one another name or interface, or delete the old one first", m.importID(record), a.name)
		}
	}
	config := with(plan, nil)
	maps.DeleteFunc(config, func(_ string, value any) bool { return value == unknown{} })
	return m.change(ctx, record, with(plan, m.choices(config, plan, record)))
}

// choices returns what the cluster has chosen for record, where plan leaves the choice to it.
func (m *managed) choices(config, plan, record object) object {
	out := object{}
	for _, a := range m.attributes {
		if plan[a.name] == (unknown{}) && (a.stays == nil || a.stays(config, record)) {
			out[a.name] = record[a.name]
		}
	}
	return out
}
