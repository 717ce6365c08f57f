package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"
)

const (
	publicSpace     = "public"
	labelFilterHelp = "only those that have all of these labels"
	repeatedCreate  = "Already there: nothing was changed."
)

// A resource has what the specs of one kind of named thing share.
type resource struct {
	noun  string
	names cobra.CompletionFunc
	// help, omit and adapt concern the thing's own fields, in a create or an update.
	help     map[string]string
	omit     []string
	adapt    func(*field)
	complete completions
}

func (r resource) create(use, example string) spec {
	return spec{use: use, short: "Add a " + r.noun, example: example, help: r.help, omit: r.omit, adapt: r.adapt, complete: r.complete}
}

func (r resource) get() spec {
	return spec{use: "get NAME", short: "Show a " + r.noun, complete: completions{"name": r.names}}
}

func (r resource) list(short string, filters map[string]string) spec {
	return spec{use: "list", short: short, help: with(filters, "labels", labelFilterHelp), complete: r.complete}
}

// update has no flags for the fields in fixed.
func (r resource) update(example string, fixed ...string) spec {
	return spec{
		use: "update NAME", short: "Change the given fields of a " + r.noun + "; a list or a map is replaced whole", example: example,
		help: r.help, omit: slices.Concat(r.omit, fixed), adapt: r.adapt, complete: with(r.complete, "name", r.names),
	}
}

func (r resource) delete(condition string) spec {
	return spec{use: "delete NAME", short: "Remove a " + r.noun + condition, complete: completions{"name": r.names}}
}

// deleted takes nil if there was nothing to delete.
func (r resource) deleted(thing record) table {
	if thing.GetName() == "" {
		return nothingDeleted(r.noun)
	}
	return sentence("Deleted %s %s.", r.noun, thing.GetName())
}

func nothingDeleted(noun string) table {
	return sentence("There is no such %s here, so nothing was deleted.", noun)
}

// notApplied is a sentence to add to the note on a repeat, or "".
func notApplied(r interface{ GetNotApplied() []string }, wayOut string) string {
	if len(r.GetNotApplied()) == 0 {
		return ""
	}
	return fmt.Sprintf(" Not applied: %s; %s.", strings.Join(r.GetNotApplied(), ", "), wayOut)
}

// with returns a copy of m that has one more entry.
func with[V any](m map[string]V, key string, value V) map[string]V {
	extended := map[string]V{}
	maps.Copy(extended, m)
	extended[key] = value
	return extended
}

// A record is any named thing, as the API returns it.
type record interface {
	GetName() string
	GetLabels() map[string]string
	GetRevision() uint64
	GetChangedBy() string
	GetCreateTime() *timestamppb.Timestamp
}

// A planned record lies in a space.
type planned interface {
	GetSpace() string
	GetAssignedTo() string
	GetShared() bool
}

// describe shows a record's own properties among those that all records have,
// and its counts last.
func describe(r record, own []property, counts ...property) table {
	all := append([]property{{"Name", r.GetName()}}, own...)
	if p, ok := r.(planned); ok {
		all = append(all, property{"Space", p.GetSpace()}, property{"Assigned to", p.GetAssignedTo()}, property{"Shared", ifSet(p.GetShared())})
	}
	all = append(all, property{"Labels", r.GetLabels()}, property{"Revision", r.GetRevision()},
		property{"Changed by", r.GetChangedBy()}, property{"Created", r.GetCreateTime()})
	return properties(append(all, counts...))
}

// access says in a word whom a part of the public space is for.
func access(p planned) string {
	switch {
	case p.GetShared() && p.GetAssignedTo() != "":
		return p.GetAssignedTo() + ",shared"
	case p.GetShared():
		return "shared"
	}
	return p.GetAssignedTo()
}
