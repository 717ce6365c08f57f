package session

import (
	"cmp"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/cmd/allot/internal/cli/bind"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/render"
)

// These make the commands that every kind of named record has. The kind is that of the record in the response.

func kindOf[Reply Response]() string { return string(render.RecordField(newMessage[Reply]()).Name()) }

type createResponse interface {
	Response
	GetCreated() bool
}

// Create returns the command that adds a record.
func Create[Request proto.Message, Reply createResponse](s *Session, method Method[Request, Reply], spec bind.Spec) *cobra.Command {
	spec.Use, spec.Short = cmp.Or(spec.Use, "create NAME"), "Add a "+kindOf[Reply]()
	return RPC(s, method, spec, func(r Reply) render.Table {
		return render.Record(r).NoteIf(!r.GetCreated(), "Already there: nothing was changed.")
	})
}

// Get returns the command that shows a record.
func Get[Request proto.Message, Reply Response](s *Session, method Method[Request, Reply]) *cobra.Command {
	return RPC(s, method, bind.Spec{Use: "get NAME", Short: "Show a " + kindOf[Reply](), Names: kindOf[Reply]()}, render.Record)
}

// List returns the command that lists records.
func List[Request proto.Message, Reply Response](
	s *Session, method Method[Request, Reply], short string, show func(Reply) render.Table,
) *cobra.Command {
	return RPC(s, method, bind.Spec{Use: "list", Short: short}, show)
}

// Update returns the command that changes a record.
func Update[Request proto.Message, Reply Response](s *Session, method Method[Request, Reply], spec bind.Spec) *cobra.Command {
	spec.Use, spec.Names = "update NAME", kindOf[Reply]()
	spec.Short = "Change the given fields of a " + spec.Names + "; a list or a map is replaced whole"
	return RPC(s, method, spec, render.Record)
}

// Delete returns the command that removes a record. condition ends its description.
func Delete[Request proto.Message, Reply Response](s *Session, method Method[Request, Reply], condition string) *cobra.Command {
	kind := kindOf[Reply]()
	return RPC(s, method, bind.Spec{Use: "delete NAME", Short: "Remove a " + kind + condition, Names: kind}, func(r Reply) render.Table {
		if name := textOf(r.ProtoReflect().Get(render.RecordField(r)).Message(), "name"); name != "" {
			return render.Sentence("Deleted %s %s.", kind, name)
		}
		return NothingDeleted(kind)
	})
}

// NothingDeleted is the result of deleting what is not there.
func NothingDeleted(kind string) render.Table {
	return render.Sentence("There is no such %s here, so nothing was deleted.", kind)
}
