package importer

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
	"github.com/allot-ipam/allot/rpc/server/internal/apierr"
	"github.com/allot-ipam/allot/rpc/server/internal/convert"
)

// steps say how one record is imported. They parse the message when they are called, since run edits it.
type steps struct {
	// find returns what is there already, or nil.
	find func(*query.View) convert.Message
	// canonical returns the record as a server would spell it.
	canonical func() convert.Message
	create    func() error
	// otherDifferences, if set, returns the differences that comparing the record's fields does not show.
	otherDifferences func(current convert.Message) []string
	// update is nil if nothing of it can be changed.
	update func(fields []string) error
	// fixed are the fields that no update changes, and unasked those that one changes even if the request has no update.
	fixed, unasked []string
	// adminOnly says that others' imports pass it over.
	adminOnly bool
	// builtIn says that it exists by itself, so what is blank in it is filled in without asking.
	builtIn bool
}

func (k steps) run(im *item, in convert.Message) error {
	im.enterSpace(in)
	convert.ClearDerived(in)
	wanted := k.canonical()
	if im.Err != nil {
		return im.Err
	}
	view, refusal := im.scratch.In(im.Scope)
	if refusal != nil {
		return apierr.Refused(refusal, nil)
	}
	current := k.find(view)
	var fields, clashes []string
	if current != nil {
		if fields, clashes = differences(in, wanted, current); k.otherDifferences != nil {
			fields = append(fields, k.otherDifferences(current)...)
		}
	}
	switch {
	case current != nil && len(fields) == 0:
		im.result.Outcome = unchanged
		return nil
	case k.adminOnly && !im.IsClusterAdmin():
		return im.skip("only a cluster admin can set this")
	case current == nil:
		im.result.Outcome = created
		return k.create()
	}
	im.result.Outcome, im.result.Note = updated, strings.Join(fields, ", ")
	switch {
	case k.update == nil || slices.ContainsFunc(fields, func(field string) bool { return slices.Contains(k.fixed, field) }):
		return apierr.New(connect.CodeAlreadyExists, record.ReasonDiffers,
			"it exists already, and differs in %s; delete it first, or correct the record", im.result.GetNote())
	case slices.Equal(fields, k.unasked):
	case !im.request.GetUpdate() && (!k.builtIn || len(clashes) > 0):
		return apierr.New(connect.CodeAlreadyExists, record.ReasonDiffers,
			"it exists already, and differs in %s; correct the record, or set update", im.result.GetNote())
	}
	// Labels that the record does not mention stay.
	if labels := in.GetLabels(); len(labels) > 0 {
		for key, value := range current.GetLabels() {
			if _, mentioned := labels[key]; !mentioned {
				labels[key] = value
			}
		}
	}
	return k.update(fields)
}

func (im *item) enterSpace(in convert.Message) {
	if placed, ok := in.(interface{ GetSpace() string }); ok {
		im.Scope.Space = im.NameOr("space", placed.GetSpace(), im.Scope.Space)
	} else {
		im.Scope.Space = record.Default
	}
}

func (im *item) skip(why string) error {
	im.result.Outcome, im.result.Note = skipped, why
	return nil
}

func (im *item) warn(format string, args ...any) {
	if im.result.GetWarning() != "" {
		im.result.Warning += "; "
	}
	im.result.Warning += fmt.Sprintf(format, args...)
}

// view returns the state as the record's scope has it by now, or nil if trying a command there would be refused.
func (im *item) view() *query.View {
	if v, refusal := im.scratch.In(im.Scope); refusal == nil && im.Err == nil {
		return v
	}
	return nil
}

// inFirstFormat reports whether the cluster must do without what later formats keep of a record.
func (im *item) inFirstFormat() bool { return im.Backend.Node.Format() == record.FirstFormat }

// differences returns the fields that are set in a record, and whose wanted value is not the
// current one. The clashes are those of them that have a current value.
func differences(in, wanted, current convert.Message) (fields, clashes []string) {
	for _, path := range convert.SetFields(in) {
		want, field, _ := valueAt(wanted.ProtoReflect(), path)
		have, _, present := valueAt(current.ProtoReflect(), path)
		// An optional field that is zero differs from one that is unset.
		agrees := want.Equal(have) && (present || !field.HasOptionalKeyword())
		if path == "labels" {
			agrees = !slices.ContainsFunc(slices.Collect(maps.Keys(in.GetLabels())), func(key string) bool {
				value, found := current.GetLabels()[key]
				return !found || value != in.GetLabels()[key]
			})
		}
		// The space says where to look, and the times and a block's growth move on by themselves.
		if agrees || path == "grown_cidrs" || path == "space" || path == "expire_time" || path == "ttl" || path == "handover" {
			continue
		}
		if fields = append(fields, path); present {
			clashes = append(clashes, path)
		}
	}
	return fields, clashes
}

func valueAt(m protoreflect.Message, path string) (value protoreflect.Value, field protoreflect.FieldDescriptor, present bool) {
	name, rest, nested := strings.Cut(path, ".")
	field = m.Descriptor().Fields().ByName(protoreflect.Name(name))
	if nested {
		return valueAt(m.Get(field).Message(), rest)
	}
	return m.Get(field), field, m.Has(field)
}
