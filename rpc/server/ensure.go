package server

import (
	"maps"
	"slices"
	"strings"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/allot-ipam/allot/fsm"
)

type importable interface {
	proto.Message
	comparable
	GetLabels() map[string]string
}

// ensuring is how one kind of record is imported.
type ensuring[M importable] struct {
	// find returns what is there already, or nil.
	find func(*fsm.View) M
	// canonical returns the record as a server would spell it.
	canonical func(M) M
	create    func(M) error
	// unspoken, if set, returns the differences that comparing the record's fields does not show.
	unspoken func(current M) []string
	// update is nil if nothing of it can be changed.
	update func(in M, fields []string) error
	// adminOnly says that others' imports pass it over.
	adminOnly bool
	// builtIn says that it exists by itself, so what is blank in it is filled in without asking.
	builtIn bool
}

func (k ensuring[M]) run(im *importer, in M) error {
	var none M
	if placed, ok := any(in).(interface{ GetSpace() string }); ok {
		im.scope.Space = im.nameOr("space", placed.GetSpace(), im.scope.Space)
	} else {
		im.scope.Space = fsm.Default
	}
	wanted := k.canonical(essence(in))
	if im.failure != nil {
		return im.failure
	}
	view, refusal := im.scratch.In(im.scope)
	if refusal != nil {
		return refused(refusal, nil)
	}
	current := k.find(view)
	var fields, clashes []string
	if current != none {
		if fields, clashes = differences(in, wanted, current); k.unspoken != nil {
			fields = append(fields, k.unspoken(current)...)
		}
	}
	switch {
	case current != none && len(fields) == 0:
		im.result.Outcome = unchanged
		return nil
	case k.adminOnly && !im.isClusterAdmin():
		return im.skip("only a cluster admin can set this")
	case current == none:
		im.result.Outcome = created
		return k.create(in)
	}
	im.result.Outcome, im.result.Note = updated, strings.Join(fields, ", ")
	switch {
	case k.update == nil:
		return fail(connect.CodeAlreadyExists, "DIFFERS", "it exists already, and differs in %s; delete it first, or correct the record", im.result.GetNote())
	case !im.request.GetUpdate() && (!k.builtIn || len(clashes) > 0):
		return fail(connect.CodeAlreadyExists, "DIFFERS", "it exists already, and differs in %s; correct the record, or set update", im.result.GetNote())
	}
	// Labels that the record does not mention stay.
	if labels := in.GetLabels(); len(labels) > 0 {
		for key, value := range current.GetLabels() {
			if _, mentioned := labels[key]; !mentioned {
				labels[key] = value
			}
		}
	}
	return k.update(in, fields)
}

func (im *importer) skip(why string) error {
	im.result.Outcome, im.result.Note = skipped, why
	return nil
}

// differences returns the fields that are set in a record, and whose wanted value is not the
// current one. The clashes are those of them that have a current value.
func differences[M importable](in, wanted, current M) (fields, clashes []string) {
	for _, path := range setFields("", in.ProtoReflect()) {
		want, _ := valueAt(wanted.ProtoReflect(), path)
		have, present := valueAt(current.ProtoReflect(), path)
		agrees := want.Equal(have) && (present || path != "max_addresses" && path != "max_public_addresses")
		if path == "labels" {
			agrees = !slices.ContainsFunc(slices.Collect(maps.Keys(in.GetLabels())), func(key string) bool {
				value, found := current.GetLabels()[key]
				return !found || value != in.GetLabels()[key]
			})
		}
		if agrees || path == "space" || path == "expire_time" || path == "ttl" || path == "handover" {
			continue
		}
		if fields = append(fields, path); present {
			clashes = append(clashes, path)
		}
	}
	return fields, clashes
}

func valueAt(m protoreflect.Message, path string) (value protoreflect.Value, present bool) {
	name, rest, nested := strings.Cut(path, ".")
	field := m.Descriptor().Fields().ByName(protoreflect.Name(name))
	if nested {
		return valueAt(m.Get(field).Message(), rest)
	}
	return m.Get(field), m.Has(field)
}

// existing adapts a query whose only error is that there is no such thing.
func existing[T, M any](record T, err *fsm.Error, format func(T) M) (none M) {
	if err != nil {
		return none
	}
	return format(record)
}
