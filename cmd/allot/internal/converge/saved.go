package converge

import (
	"encoding/json"
	"errors"
	"fmt"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/allot-ipam/allot/rpc/allotv1"
)

const savedFormat, savedVersion = "allot-plan", 1

// saved is a proposal in a file.
type saved struct {
	Format  string `json:"format"`
	Version int    `json:"version"`
	*Proposal
	Writes []savedWrite `json:"writes"`
}

type savedWrite struct {
	About     string          `json:"about"`
	Operation json.RawMessage `json:"operation"`
}

// Save returns JSON that [Load] reads.
func (p *Proposal) Save() ([]byte, error) {
	if p.Uncarved {
		return nil, fmt.Errorf("the plan has more than %d writes, so its CIDRs and numbers cannot be chosen beforehand: apply it in parts",
			maxWrites)
	}
	file := saved{savedFormat, savedVersion, p, []savedWrite{}}
	for _, w := range p.writes {
		operation, err := protojson.Marshal(w.operation)
		if err != nil {
			return nil, err
		}
		file.Writes = append(file.Writes, savedWrite{w.about, operation})
	}
	data, err := json.MarshalIndent(file, "", "  ")
	return append(data, '\n'), err
}

// Load reads what [Proposal.Save] has written.
func Load(data []byte) (*Proposal, error) {
	file := saved{Proposal: new(Proposal)}
	switch err := json.Unmarshal(data, &file); {
	case err != nil || file.Format != savedFormat:
		return nil, errors.New(`it is not a whole file of "allot plan --out"; for a plan in YAML, use -f`)
	case file.Version != savedVersion:
		return nil, fmt.Errorf("it is of version %d, and this release reads %d: make the plan again", file.Version, savedVersion)
	}
	for _, w := range file.Writes {
		operation := new(allotv1.Operation)
		if err := protojson.Unmarshal(w.Operation, operation); err != nil {
			return nil, fmt.Errorf("the write for %s cannot be read: %w", w.About, err)
		}
		file.writes = append(file.writes, write{operation, w.About})
	}
	return file.Proposal, nil
}
