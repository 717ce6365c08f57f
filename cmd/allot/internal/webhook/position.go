package webhook

import (
	"encoding/json"
	"fmt"
	"os"
	"strconv"

	"github.com/google/renameio/v2/maybe"
)

// A Position is a place in one cluster's changes.
type Position struct {
	ClusterID string `json:"clusterId"`
	Revision  uint64 `json:"revision,string"`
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
	}
	if json.Unmarshal(content, &fields) == nil && fields.ClusterID != "" {
		if revision, err := strconv.ParseUint(fields.Revision.String(), 10, 64); err == nil {
			return Position{ClusterID: fields.ClusterID, Revision: revision}, nil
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
