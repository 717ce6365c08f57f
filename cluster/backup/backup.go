// Package backup is the format of a backup file:
//
//	"allot backup 1\n" | an Origin as one line of JSON | a state's snapshot | SHA-256 of all that
//
// It makes nobody a member, so it can found a cluster anywhere.
package backup

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"

	"github.com/allot-ipam/allot/fsm"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

const (
	magic     = "allot backup "
	firstLine = magic + "1\n"
)

// laterVersion matches the first two bytes after the magic, for any version above 1.
var laterVersion = regexp.MustCompile(`^([2-9]\n|[1-9][0-9])`)

// Origin says where and when a backup was made.
type Origin struct {
	ClusterID string    `json:"clusterId"`
	Node      string    `json:"node"`
	Version   string    `json:"version"`
	Time      time.Time `json:"time"`
	// Stale says that the node may have been behind its cluster.
	Stale bool `json:"stale,omitempty"`
	// RaftAddresses are where the members were, so that a cluster restored from it can ask whether they still run.
	RaftAddresses []string `json:"raftAddresses,omitempty"`
	// Position is set in an archive, whose entries lead on from it.
	Position Position `json:"position,omitzero"`
	// OwnHistory goes with Position. The history after that revision is from the change log, and was no part of the node's state.
	OwnHistory uint64 `json:"ownHistory,omitempty"`
}

// Position is where in its cluster's log a state stands, with what the cluster keeps beside the state.
type Position struct {
	Index   uint64          `json:"index"`
	Format  uint64          `json:"format"`
	Members json.RawMessage `json:"members"`
}

// Node is what an [Origin] needs of a cluster.Node.
type Node interface {
	Name() string
	Version() string
	ClusterID() string
	RaftAddresses() []string
}

// NewOrigin returns that of a backup which a node makes.
func NewOrigin(node Node, at time.Time, stale bool) Origin {
	return Origin{
		ClusterID: node.ClusterID(), Node: node.Name(), Version: node.Version(), Time: at, Stale: stale,
		RaftAddresses: node.RaftAddresses(),
	}
}

func Write(w io.Writer, origin Origin, state io.WriterTo) error {
	sum := sha256.New()
	summed := io.MultiWriter(w, sum)
	header, err := json.Marshal(origin)
	if err != nil {
		return err
	}
	if _, err := fmt.Fprintf(summed, "%s%s\n", firstLine, header); err != nil {
		return err
	}
	if _, err := state.WriteTo(summed); err != nil {
		return err
	}
	_, err = w.Write(sum.Sum(nil))
	return err
}

// Check verifies a backup's checksum, in constant memory, and returns its origin.
func Check(file *io.SectionReader) (Origin, error) {
	origin, _, err := open(file)
	return origin, err
}

// Read is Check, and then also decodes and validates every record.
func Read(file *io.SectionReader) (Origin, *query.State, error) {
	origin, body, err := open(file)
	if err != nil {
		return origin, nil, err
	}
	state, err := fsm.ReadSnapshot(body)
	if err != nil {
		return origin, nil, fmt.Errorf("the backup's %w", err)
	}
	return origin, state, nil
}

func open(file *io.SectionReader) (origin Origin, body io.Reader, err error) {
	var start [len(firstLine)]byte
	switch n, _ := file.ReadAt(start[:], 0); {
	case !strings.HasPrefix(string(start[:n]), magic):
		return origin, nil, errors.New("this is no backup of allot; if it was compressed or encrypted, undo that first")
	case n == len(start) && laterVersion.Match(start[len(magic):]):
		return origin, nil, fmt.Errorf("the backup was %w", record.ErrNewerFormat)
	}
	end := max(0, file.Size()-sha256.Size)
	sum, want := sha256.New(), make([]byte, sha256.Size)
	if _, err := io.Copy(sum, io.NewSectionReader(file, 0, end)); err != nil {
		return origin, nil, err
	}
	if n, _ := file.ReadAt(want, end); !bytes.Equal(want[:n], sum.Sum(nil)) || string(start[:]) != firstLine {
		return origin, nil, fmt.Errorf("the backup is %w: it was cut short or altered; use another copy", record.ErrDamaged)
	}
	rest := bufio.NewReaderSize(io.NewSectionReader(file, int64(len(start)), max(0, end-int64(len(start)))), 256<<10)
	header, err := rest.ReadBytes('\n')
	if err == nil {
		err = json.Unmarshal(header, &origin)
	}
	if err != nil {
		return origin, nil, fmt.Errorf("the backup is %w: %w", record.ErrDamaged, err)
	}
	return origin, rest, nil
}
