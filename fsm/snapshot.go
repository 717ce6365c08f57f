package fsm

import (
	"fmt"
	"io"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// ReadSnapshot reads all of r, and returns the state only if it is whole and sound.
func ReadSnapshot(r io.Reader) (*query.State, error) {
	s, err := state.Read(r, shortenStored)
	if err != nil {
		return nil, fmt.Errorf("snapshot %w", err)
	}
	for in := range s.Intents.All() {
		if _, err := command.Decode(in.Command, record.CommandFormat); err != nil {
			return nil, fmt.Errorf("snapshot has an intent whose %w", err)
		}
	}
	return &query.State{State: s}, nil
}
