package converge

import (
	"cmp"
	"context"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/cmd/allot/internal/planfile"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/apitext"
)

// A Proposal is the changes that would make a cluster agree with some files, and the writes that make them.
type Proposal struct {
	ClusterID string   `json:"clusterId"`
	Tenant    string   `json:"tenant"`
	ManagedBy string   `json:"managedBy"`
	Changes   []Change `json:"changes"`
	// Adopted counts the records that agree, and are only marked as the files' own.
	Adopted int `json:"adopted"`
	// Kept counts those that the files own and no longer list, and that stay.
	Kept int `json:"kept"`
	// Unchecked counts the writes past the first transaction, which no dry run has tried. Uncarved says that some of those carve.
	Unchecked int  `json:"unchecked"`
	Uncarved  bool `json:"-"`

	writes []write
}

// A write is an operation, and what it is for.
type write struct {
	operation *allotv1.Operation
	about     string
}

// Action is what a change does.
type Action string

const (
	Create Action = "create"
	Update Action = "change"
	Rename Action = "rename"
	Delete Action = "delete"
)

// A Change is what becomes of one record. One that is renamed may have other new values too.
type Change struct {
	Action  Action        `json:"action"`
	Kind    planfile.Kind `json:"kind"`
	Space   string        `json:"space,omitempty"`
	Name    string        `json:"name"`
	OldName string        `json:"oldName,omitempty"`
	Fields  []Field       `json:"fields"`
}

// Label names the record for people.
func (c Change) Label() string { return label(c.Kind, c.Name, c.Space) }

// A Field has nil for a value that is not set.
type Field struct {
	Name string  `json:"name"`
	Old  *string `json:"old"`
	New  *string `json:"new"`
}

// Count returns how many changes have an action.
func (p *Proposal) Count(action Action) (count int) {
	for _, change := range p.Changes {
		if change.Action == action {
			count++
		}
	}
	return count
}

// IsEmpty reports whether applying it would write nothing.
func (p *Proposal) IsEmpty() bool { return len(p.writes) == 0 }

func (s step) write() write {
	about := s.label()
	if s.source != nil {
		about = s.source.Place.String() + ": " + about
	}
	if s.doomed {
		about += " would be deleted, since the files no longer have it so (renamedFrom keeps a record under a new name)"
	}
	return write{operationOf(s.request), about}
}

// rehearse tries the first transaction. Its steps then ask for exactly the prefixes and numbers that it has chosen.
func (k *comparison) rehearse(ctx context.Context, p *Proposal) error {
	for _, s := range k.steps {
		p.writes = append(p.writes, s.write())
	}
	if len(p.writes) == 0 {
		return nil
	}
	tried := transactions(p.writes)[0]
	response, err := transact(ctx, k.client, tried, &allotv1.TransactRequest{DryRun: true})
	if err != nil {
		return err
	}
	for i, result := range response.GetResults() {
		s := k.steps[i]
		if record := recordIn(result, s.kind); record != nil && s.want != nil && (s.carriesRecord() || s.isFlat()) {
			s.result = record
			s.pin(record)
		} else {
			s.result = nil
		}
	}
	for _, s := range k.steps[len(tried):] {
		s.result, p.Unchecked = nil, p.Unchecked+1
		p.Uncarved = p.Uncarved || s.isCarving() || s.want != nil && chosenTags(s.want) != nil
	}
	return nil
}

// carriesRecord is false for a step that deletes or renames.
func (s step) carriesRecord() bool {
	field := fieldOf(s.request, recordField(s.kind))
	return field != nil && field.Message() != nil
}

// isFlat reports whether it is a creation that has the record's fields as its own.
func (s step) isFlat() bool {
	switch s.request.(type) {
	case *allotv1.CreateSpaceRequest, *allotv1.AllocateRequest:
		return true
	}
	return false
}

func (s step) isCarving() bool {
	return s.isMade() && (s.kind == planfile.Block || s.kind == planfile.Subnet) && planfile.Prefixes(s.want) == nil
}

func (s step) pin(result proto.Message) {
	if s.isFlat() {
		return
	}
	record := get(s.request, recordField(s.kind)).Message().Interface()
	if s.isCarving() {
		setPrefixes(record, planfile.Prefixes(result))
	}
	for _, tag := range tags {
		if slices.Contains(chosenTags(record), tag) {
			set(record, tag, uint32(get(result, tag).Uint()))
		}
	}
}

// recordIn returns the record that an operation has answered with, or nil.
func recordIn(result *allotv1.OperationResult, kind planfile.Kind) proto.Message {
	for _, value := range result.ProtoReflect().Range {
		response := value.Message().Interface()
		if several, ok := response.(interface{ GetAllocations() []*allotv1.Allocation }); ok && len(several.GetAllocations()) == 1 {
			return several.GetAllocations()[0]
		}
		if field := fieldOf(response, recordField(kind)); field != nil && field.Message() != nil && value.Message().Has(field) {
			return value.Message().Get(field).Message().Interface()
		}
	}
	return nil
}

// describe lists the changes. The writes that would change nothing but a spelling are dropped.
func (k *comparison) describe(p *Proposal) {
	written, effective := map[*item]bool{}, false
	for _, s := range k.steps {
		written[s.item] = true
	}
	p.Changes = []Change{}
	for _, it := range k.all(planfile.Kinds...) {
		if !written[it] {
			continue
		}
		after := cmp.Or(it.result, it.want)
		change := Change{Action: Update, Kind: it.kind, Space: it.space, Name: it.name(), Fields: compareValues(it.old, after)}
		switch {
		case it.doomed:
			change.Action = Delete
		case it.old == nil:
			change.Action = Create
		case it.isRenamed():
			change.Action, change.OldName = Rename, planfile.NameOf(it.old)
		case len(change.Fields) == 0:
			if managerOf(it.old) != managerOf(it.want) {
				p.Adopted, effective = p.Adopted+1, true
			}
			continue
		}
		p.Changes, effective = append(p.Changes, change), true
	}
	if !effective {
		p.writes, p.Unchecked = nil, 0
	}
}

func valuesOf(record proto.Message) []planfile.Value {
	if record == nil {
		return nil
	}
	shown := without(record, "name", "address", "parent", "block")
	if planfile.Prefixes(record) != nil {
		shown = without(shown, "prefix_length")
	}
	if subnet, ok := shown.(*allotv1.Subnet); ok {
		dropNetworksTags(subnet)
	}
	delete(planfile.LabelsOf(shown), apitext.ManagedByLabel)
	delete(planfile.LabelsOf(shown), apitext.InstanceLabel)
	return planfile.Values(shown.ProtoReflect())
}

func compareValues(before, after proto.Message) []Field {
	fields, at := []Field{}, map[string]int{}
	for _, value := range valuesOf(before) {
		at[value.Key], fields = len(fields), append(fields, Field{Name: value.Key, Old: &value.Text})
	}
	for _, value := range valuesOf(after) {
		if i, was := at[value.Key]; was {
			fields[i].New = &value.Text
		} else {
			fields = append(fields, Field{Name: value.Key, New: &value.Text})
		}
	}
	return slices.DeleteFunc(fields, func(f Field) bool { return f.Old != nil && f.New != nil && *f.Old == *f.New })
}
