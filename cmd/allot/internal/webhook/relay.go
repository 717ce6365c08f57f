// Package webhook hands a watch's changes on, in order and at least once.
//
// A [Relay] delivers one revision and only then saves its [Position], so a crash
// between the two repeats that revision and never skips it. A [Sender] delivers by
// signed POST.
package webhook

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"os"
	"strconv"

	"github.com/google/renameio/v2/maybe"

	"github.com/allot-ipam/allot/rpc/allotv1"
)

// Deliver hands on one revision's events. An error ends the relay.
type Deliver func(context.Context, *allotv1.WatchResponse) error

// A Relay connects a watch to a destination.
type Relay struct {
	Deliver Deliver
	// PositionFile, if set, is kept at the last revision that needs no delivery again.
	PositionFile string
	// Until, if set, is the last revision to deliver.
	Until uint64
	// Asked are the names that the user gave, and Names what they had become at the saved position.
	Asked, Names Names
}

// Names are those of a watch's space and filters.
type Names struct {
	Space   string `json:"space,omitempty"`
	Subnet  string `json:"subnet,omitempty"`
	Network string `json:"network,omitempty"`
	Host    string `json:"host,omitempty"`
}

// NamesOf takes a request, or a message's names.
func NamesOf(m interface {
	GetSpace() string
	GetSubnet() string
	GetNetwork() string
	GetHost() string
},
) Names {
	return Names{Space: m.GetSpace(), Subnet: m.GetSubnet(), Network: m.GetNetwork(), Host: m.GetHost()}
}

// Run returns nil once it has passed Until, and otherwise the first error.
func (r Relay) Run(ctx context.Context, watch iter.Seq2[*allotv1.WatchResponse, error]) error {
	var saved Position
	for message, err := range watch {
		if err != nil {
			return err
		}
		position := Position{ClusterID: message.GetHeader().GetClusterId(), Revision: message.GetHeader().GetRevision()}
		if message.GetNames() != nil {
			r.Names = NamesOf(message.GetNames())
		}
		if r.Names != (Names{}) {
			position.Asked, position.Names = r.Asked, r.Names
		}
		if len(message.GetEvents())+len(message.GetRenames()) > 0 {
			if r.Until != 0 && position.Revision > r.Until {
				return nil
			}
			if err := r.Deliver(ctx, message); err != nil {
				return err
			}
		}
		// Empty messages count too, or a quiet filter would let the position grow too old.
		if r.PositionFile != "" && position != saved {
			if err := position.save(r.PositionFile); err != nil {
				return err
			}
			saved = position
		}
		if r.Until != 0 && position.Revision >= r.Until {
			return nil
		}
	}
	return nil
}

// A Position is a place in one cluster's changes.
type Position struct {
	ClusterID string `json:"clusterId"`
	Revision  uint64 `json:"revision,string"`
	// Asked and Names are as in [Relay], once a rename has been followed.
	Asked Names `json:"asked,omitzero"`
	Names Names `json:"names,omitzero"`
}

// LoadPosition reads what a relay saved. If none has, the error is [os.ErrNotExist].
func LoadPosition(path string) (Position, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return Position{}, fmt.Errorf("read the position: %w", err)
	}
	// As a Number, a revision may lack its quotes, and a missing one is not zero.
	var fields struct {
		ClusterID string      `json:"clusterId"`
		Revision  json.Number `json:"revision"`
		Asked     Names       `json:"asked"`
		Names     Names       `json:"names"`
	}
	if json.Unmarshal(content, &fields) == nil && fields.ClusterID != "" {
		if revision, err := strconv.ParseUint(fields.Revision.String(), 10, 64); err == nil {
			return Position{ClusterID: fields.ClusterID, Revision: revision, Asked: fields.Asked, Names: fields.Names}, nil
		}
	}
	return Position{}, fmt.Errorf(`%s is not a position, which looks like {"clusterId":"…","revision":"42"}: `+
		`name another file, or delete this one to start afresh`, path)
}

// save replaces the file in one step, so that a crash leaves the old position or
// the new one.
func (p Position) save(path string) error {
	content, err := json.Marshal(p)
	if err == nil {
		err = maybe.WriteFile(path, append(content, '\n'), 0o644)
	}
	if err != nil {
		return fmt.Errorf("save the position in %s: %w", path, err)
	}
	return nil
}
