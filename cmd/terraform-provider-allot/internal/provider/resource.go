package provider

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"

	pb "github.com/allot-ipam/allot/rpc/allotv1"
)

// A kind is one type of resource. Its functions take and return records with the ownership among their labels.
type kind struct {
	name, doc  string
	attributes []attribute
	// key has the attributes that name a record, in the order of an import's id.
	key []string
	// held is set if a record with another owner is another record.
	held bool
	// bare is set if the record cannot carry labels of its own, and disposable if it is made anew instead of adopted.
	bare, disposable bool

	// get returns the record that has the key of state, or nil.
	get func(ctx context.Context, s *session, state object) (object, error)
	// renamed returns the record that has the instance of state under another name, or nil. It is set for kinds that can be renamed.
	renamed func(ctx context.Context, s *session, state object) (object, error)
	// find returns the record that creating plan would meet, or nil. The default is get.
	find   func(ctx context.Context, s *session, plan object) (object, error)
	create func(ctx context.Context, s *session, plan object) (object, error)
	// update gives record the changed attributes of plan, provided that it still has its revision.
	update func(ctx context.Context, s *session, record, plan object, changed []any) error
	remove func(ctx context.Context, s *session, record object) error
}

// managed is a resource of any kind.
type managed struct {
	*kind
	s *session
}

// errRaced means that the record changed between a read and the write that rested on it.
var errRaced = errors.New("others keep changing it: apply again")

// settle repeats an attempt, which begins with a read, while other writes get in its way.
func settle(attempt func() error) (err error) {
	for range 8 {
		if err = attempt(); !errors.Is(err, errRaced) && !refused(err, pb.ReasonRevisionMismatch) {
			break
		}
	}
	return err
}

func (m *managed) Metadata(_ context.Context, _ resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = "allot_" + m.name
}

func (m *managed) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	resp.Schema = schema.Schema{Description: m.doc, Attributes: schemasOf[schema.Attribute](m.attributes)}
}

func (m *managed) Configure(_ context.Context, req resource.ConfigureRequest, resp *resource.ConfigureResponse) {
	if m.s = as[*session](req.ProviderData); m.s != nil && m.s.workspace == "" {
		resp.Diagnostics.AddError("The provider has no workspace", "Set workspace or ALLOT_WORKSPACE to a name that only this state uses.")
	}
}

func (m *managed) current(ctx context.Context, state object) (object, error) {
	record, err := m.get(ctx, m.s, state)
	return unmarked(record), err
}

func (m *managed) existing(ctx context.Context, plan object) (object, error) {
	if m.find == nil {
		return m.current(ctx, plan)
	}
	record, err := m.find(ctx, m.s, plan)
	return unmarked(record), err
}

// change updates record to plan, and returns it as it then is.
func (m *managed) change(ctx context.Context, record, plan object) (object, error) {
	var changed []any
	for _, a := range m.attributes {
		switch wanted := plan[a.name]; {
		case a.mode == input || a.mode == output || a.follows != "" || wanted == (unknown{}) && !a.cleared:
		case !agrees(a.name, wanted, record):
			changed = append(changed, a.name)
		case a.name == "labels" && (plan["instance"] != record["instance"] || plan["managed_by"] != record["managed_by"]):
			changed = append(changed, a.name)
		}
	}
	if len(changed) == 0 || m.update == nil {
		return record, nil
	}
	if err := m.update(ctx, m.s, record, marked(plan), changed); err != nil {
		return nil, err
	}
	record, err := m.current(ctx, m.completed(plan, record))
	if err == nil && record == nil {
		err = errRaced
	}
	return record, err
}

// completed returns plan with the values of record in place of the unknown ones.
func (m *managed) completed(plan, record object) object {
	state := with(plan, nil)
	for name, value := range plan {
		if value == (unknown{}) {
			state[name] = record[name]
		}
	}
	return state
}

// agrees reports whether record has this value of the named attribute.
func agrees(name string, value any, record object) bool {
	switch name {
	case "subnet":
		return value == record[name] || containsAddress(text(value), text(record["address"]))
	case "cidrs": // What a block has grown by itself is no drift.
		value = append(append([]any{}, as[[]any](value)...), as[[]any](record["grown_cidrs"])...)
	}
	return same(name, value, record[name])
}

func (m *managed) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	state := objectOf(req.State.Raw)
	record, err := m.current(ctx, state)
	if err == nil && !m.owns(state, record) && m.renamed != nil && text(state["instance"]) != "" {
		record, err = m.renamed(ctx, m.s, state)
		record = unmarked(record)
	}
	if failed(&resp.Diagnostics, "Cannot read the "+m.name, err) {
		return
	}
	if !m.owns(state, record) {
		resp.State.RemoveResource(ctx)
		return
	}
	for _, a := range m.attributes {
		switch {
		case a.mode == input || a.sensitive || m.bare && a.mode == output && state[a.name] != nil:
		case a.mode == output || a.mode == chosen && state[a.name] == nil:
			state[a.name] = record[a.name]
		case agrees(a.name, state[a.name], record):
		case a.mode == optional:
			state[a.name] = withoutDefaults(a.name, record[a.name])
		default:
			state[a.name] = record[a.name]
		}
	}
	resp.State.Raw = toTerraform(req.State.Raw.Type(), state)
}

func (m *managed) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	prior, plan := objectOf(req.State.Raw), objectOf(req.Plan.Raw)
	if plan["instance"] == (unknown{}) {
		plan["instance"] = rand.Text()
	}
	at := with(prior, pick(plan, "space", "fixed_space")) // Only a rename changes a space, and that is done by now.
	err := settle(func() error {
		record, err := m.current(ctx, at)
		if err != nil {
			return err
		}
		if !m.owns(prior, record) {
			return errors.New("it is gone, or has changed hands, since the plan was made: plan again")
		}
		// Revisions also move with renames and attachments in this same apply, so it is the values that must be as planned.
		for _, a := range m.attributes {
			settable := a.mode == optional || a.mode == required || a.mode == chosen && !same(a.name, prior[a.name], plan[a.name])
			if settable && plan[a.name] != (unknown{}) && !agrees(a.name, prior[a.name], record) && !agrees(a.name, plan[a.name], record) {
				return fmt.Errorf("its %s has changed since the plan was made: plan again", a.name)
			}
		}
		// What looked like another pool or network may have been a rename, which must not cost the record its VLAN.
		wanted := with(plan, m.choices(objectOf(req.Config.Raw), plan, record))
		for _, a := range m.attributes {
			if a.mode == chosen && same(a.name, prior[a.name], plan[a.name]) {
				wanted[a.name] = record[a.name]
			}
		}
		if record, err = m.change(ctx, record, wanted); err == nil {
			resp.State.Raw = toTerraform(req.Plan.Raw.Type(), m.completed(plan, record))
		}
		return err
	})
	failed(&resp.Diagnostics, "Cannot update the "+m.name, err)
}

func (m *managed) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	state := objectOf(req.State.Raw)
	if m.bare {
		m.s.serial.Lock()
		defer m.s.serial.Unlock()
		if _, adopted := m.s.made.Load(m.id(state)); adopted {
			return
		}
	}
	failed(&resp.Diagnostics, "Cannot delete the "+m.name, settle(func() error {
		record, err := m.current(ctx, state)
		if err != nil || !m.owns(state, record) {
			return err
		}
		return m.remove(ctx, m.s, record)
	}))
}

func (m *managed) ImportState(_ context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	parts := strings.Split(req.ID, ",")
	if len(parts) > len(m.key) || parts[0] == "" {
		form := strings.ToUpper(strings.Join(m.key, ","))
		resp.Diagnostics.AddError("Cannot import the "+m.name, "The id must be "+form+", or the start of that.")
		return
	}
	state := object{"space": m.s.space}
	for i, part := range parts {
		if !isDefault(m.key[i], part) {
			state[m.key[i]] = part
		}
	}
	resp.State.Raw = toTerraform(resp.State.Raw.Type(), state)
}
