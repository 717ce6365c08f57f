package session

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/allot-ipam/allot/cmd/allot/internal/cli/bind"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/render"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

// This file tells what a write would change, or has changed besides what was asked for.

// foreseen returns the changes of a dry run, in place of a table that may speak of them as made.
func foreseen(header *allotv1.ResponseHeader, done render.Table) (render.Table, error) {
	changes, err := client.DryRunChanges(header)
	t, count := render.Changes(changes), int(header.GetDryRun().GetChangeCount())
	switch t.Failure = done.Failure; {
	case count == 0:
		t.Note = "It would change nothing."
	case count > len(changes):
		t.Note = fmt.Sprintf("It would make %s; these are the first %d.", render.Plural(count, "change"), len(changes))
	default:
		t.Note = fmt.Sprintf("It would make %s.", render.Plural(count, "change"))
	}
	if done.SuitsDryRun {
		t = t.Then(done)
	}
	return t, err
}

// watchLabels prepares a write that replaces all of a record's labels. What it returns names those that the write has taken off.
func (s *Session) watchLabels(cmd *cobra.Command, request proto.Message) func(context.Context, *client.Client, *allotv1.ResponseHeader) {
	replaces := cmd.Flags().Changed("labels") || cmd.Name() == "put" && !cmd.Flags().Changed("remove-labels")
	if !replaces || bind.FieldOf(request, "add_labels") == nil {
		return func(context.Context, *client.Client, *allotv1.ResponseHeader) {}
	}
	// The write's own changes are exact, where a read before it could race with another editor.
	message, id := request.ProtoReflect(), bind.FieldOf(request, "request_id")
	if !message.Has(id) {
		message.Set(id, protoreflect.ValueOfString(rand.Text()))
	}
	return func(ctx context.Context, c *client.Client, header *allotv1.ResponseHeader) {
		changes, _ := client.DryRunChanges(header)
		verb := "would take"
		if header.GetDryRun() == nil {
			own := &allotv1.ListChangesRequest{Revision: header.GetRevision(), OfRequestId: message.Get(id).String()}
			logged, _ := WithTimeout(s, c.ListChanges)(ctx, own) // The write stands, with or without this note.
			changes, verb = logged.GetChanges(), "took"
		}
		if keys := droppedLabels(changes); len(keys) > 0 {
			fmt.Fprintf(cmd.ErrOrStderr(), "note: this replaces all labels, so it %s off %s. --add-label keeps the others.\n",
				verb, render.Cell(strings.Join(keys, ", ")))
		}
	}
}

// droppedLabels returns each as key=value, so that it can be put back.
func droppedLabels(changes []*allotv1.Change) []string {
	type labelled interface{ GetLabels() map[string]string }
	dropped := map[string]bool{}
	for _, c := range changes {
		before, was := render.Chosen(c.GetBefore()).(labelled)
		after, is := render.Chosen(c.GetAfter()).(labelled)
		if !was || !is {
			continue
		}
		for key, value := range before.GetLabels() {
			if _, kept := after.GetLabels()[key]; !kept {
				dropped[key+"="+value] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(dropped))
}
