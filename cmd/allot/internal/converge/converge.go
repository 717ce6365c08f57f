// Package converge finds the writes that make a cluster agree with a plan's files, and makes them.
//
// [Compare] reads the cluster, pairs its records with the files', orders the writes so that each is allowed when its turn comes, and
// tries them in a dry run. What that answers is what is shown, so no rule of the cluster is repeated here. [Proposal.Apply] sends them.
package converge

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/cmd/allot/internal/planfile"
	"github.com/allot-ipam/allot/rpc/apitext"
	"github.com/allot-ipam/allot/rpc/client"
)

// Options say how far a plan may go.
type Options struct {
	// Prune deletes what the files own and no longer list.
	Prune bool
	// TakeOver makes theirs what they list and another name manages.
	TakeOver bool
}

// An item is a record of the files, of the cluster, or of both.
type item struct {
	kind planfile.Kind
	// space is its name after all renames.
	space  string
	source *planfile.Item
	// want is what it shall be, with its defaults. old refers to others by their names after all renames. Either may be nil.
	want, old proto.Message
	// doomed says that it is deleted for good, remade that it is deleted and made again, and untagged that it lets go of its VLAN and VNI
	// on the way.
	doomed, remade, untagged bool
	// drainsLater says that a subnet which drains must first take addresses of the files.
	drainsLater bool
	// result is what the dry run has made of it.
	result proto.Message
}

func (it *item) name() string { return planfile.NameOf(cmp.Or(it.want, it.old)) }

func (it *item) isRenamed() bool {
	return it.want != nil && it.old != nil && planfile.NameOf(it.want) != planfile.NameOf(it.old)
}

// isMade reports whether it is created, for the first time or again.
func (it *item) isMade() bool { return it.want != nil && (it.old == nil || it.remade) }

func (it *item) label() string { return label(it.kind, it.name(), it.space) }

func label(kind planfile.Kind, name, space string) string {
	if space != "" && space != planfile.DefaultSpace {
		name += "@" + space
	}
	return string(kind) + " " + name
}

func managerOf(record proto.Message) string { return planfile.LabelsOf(record)[apitext.ManagedByLabel] }

type comparison struct {
	Options
	client *client.Client
	plan   *planfile.Plan
	// items has the spaces, and those of each space.
	spaces   []*item
	items    map[string]map[planfile.Kind][]*item
	mistakes planfile.MistakesError
	// kept counts what only Prune would delete.
	kept  int
	steps []step
	// places has the CIDRs of each block, by its space and name.
	places map[[2]string]string
	// guarded has the items whose revision a step checks.
	guarded map[*item]bool
}

// Compare changes nothing. What is wrong with the files is a [planfile.MistakesError], or a [RefusalError] if the cluster has found it.
func Compare(ctx context.Context, c *client.Client, plan *planfile.Plan, options Options) (*Proposal, error) {
	k := &comparison{Options: options, client: c, plan: plan, items: map[string]map[planfile.Kind][]*item{}, guarded: map[*item]bool{}}
	header, err := k.pairAll(ctx)
	if err != nil {
		return nil, err
	} else if len(k.mistakes) > 0 {
		return nil, k.mistakes
	}
	k.order()
	proposal := &Proposal{ClusterID: header.GetClusterId(), ManagedBy: plan.ManagedBy, Kept: k.kept}
	if err := k.rehearse(ctx, proposal); err != nil {
		return nil, err
	}
	k.describe(proposal)
	return proposal, nil
}

func (k *comparison) fail(it *item, format string, args ...any) {
	at := planfile.Place{File: "--prune"}
	if it.source != nil {
		at = it.source.Place
	}
	k.mistakes = append(k.mistakes, planfile.Mistake{Place: at, Message: it.label() + " " + fmt.Sprintf(format, args...)})
}

// all returns the items of a kind, space by space.
func (k *comparison) all(kinds ...planfile.Kind) (items []*item) {
	for _, kind := range kinds {
		if kind == planfile.Space {
			items = append(items, k.spaces...)
			continue
		}
		for _, space := range k.spaces {
			items = append(items, k.items[space.name()][kind]...)
		}
	}
	return items
}

func having(items []*item, test func(*item) bool) []*item {
	return slices.DeleteFunc(slices.Clone(items), func(it *item) bool { return !test(it) })
}
