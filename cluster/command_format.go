package cluster

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/allot-ipam/allot/cluster/internal/wire"
)

// Each node advertises the newest command format that it knows. The leader commits
// a format once every member knows it; only then are its commands accepted, and
// from then on no node that does not know it is.

// firstFormat needs no record.
const firstFormat = 1

// ReasonUpgradeNeeded is the reason of a [FormatError].
const ReasonUpgradeNeeded = "UPGRADE_NEEDED"

var errFormatRising = errors.New("the cluster is changing to a newer command format")

// FormatError refuses what needs a newer format than some members know. Nothing was
// changed. It wraps ErrCommandRefused and a *RefusalError, which is all that is left of
// it in the answer to an admin request.
type FormatError struct {
	Needed uint64 `json:"needed"`
	InUse  uint64 `json:"inUse"`
	// Upgrade names the members that do not know Needed.
	Upgrade []string `json:"upgrade"`
}

func (e *FormatError) Error() string {
	return fmt.Sprintf("this needs command format %d, and the cluster stays at format %d until every member knows that: upgrade %s",
		e.Needed, e.InUse, strings.Join(e.Upgrade, ", "))
}

func (e *FormatError) Unwrap() []error {
	return []error{ErrCommandRefused, refuse(ReasonUpgradeNeeded, "%v", e)}
}

func (f *raftFSM) format() uint64 { return max(firstFormat, f.agreedFormat.Load()) }

func (f *raftFSM) setFormat(format uint64) error {
	if format > f.knownFormat {
		return Unfit(fmt.Errorf("the cluster uses command format %d, and this build knows only %d: upgrade this node",
			format, f.knownFormat))
	}
	if format > f.format() && f.node != nil {
		// This shuts older releases out of the data directory, which they could only half read.
		if err := f.node.store.RaiseFormat(format); err != nil {
			return err
		}
	}
	f.agreedFormat.Store(format)
	return nil
}

func (f *raftFSM) applyFormat(body []byte) error {
	format, _, err := wire.CutNumber(body)
	if err != nil {
		return err
	}
	return f.setFormat(max(format, f.format()))
}

func (l *leadership) raiseFormat() error {
	common := l.node.config.format
	for _, server := range l.raft.Servers() {
		common = min(common, l.node.describe(server.ID).Format)
	}
	if common <= l.node.Format() {
		return nil
	}
	if _, err := l.raft.Commit(l.route.ctx, wire.Encode(nil, wire.KindFormat, wire.EncodeNumber(common))); err != nil {
		return err
	}
	l.node.logger.Info("every member knows a newer command format, which is now in use", "format", common)
	return nil
}

// Format returns the command format in use, as far as this node has applied the log.
func (n *Node) Format() uint64 { return n.fsm.format() }

// RequireFormat returns nil if [Node.Format] has reached needed. The error is a
// *FormatError, or an *UnavailableError while the format is about to rise.
func (n *Node) RequireFormat(needed uint64) error {
	err := n.requireFormat(needed)
	if err == nil || errors.Is(err, ErrCommandRefused) {
		return err
	}
	return &UnavailableError{Cause: err}
}

// requireFormat returns nil if the cluster uses that format, a *FormatError if some
// member holds it back, and otherwise an error that passes by itself.
func (n *Node) requireFormat(needed uint64) error {
	agreed := n.Format()
	if needed <= agreed {
		return nil
	}
	c := n.consensus.Load()
	if c == nil {
		return errNoCluster
	}
	var behind []string
	for _, server := range c.Servers() {
		if member := n.describe(server.ID); member.Format < needed {
			behind = append(behind, member.Name)
		}
	}
	if len(behind) == 0 {
		return errFormatRising
	}
	slices.Sort(behind)
	return &FormatError{Needed: needed, InUse: agreed, Upgrade: behind}
}

// checkFormat is the gate for commands on their way to a leader. Its errors are those of requireFormat.
func (n *Node) checkFormat(r *route, commands [][]byte) error {
	if n.Format() == n.config.format {
		return nil
	}
	for _, command := range commands {
		// A leader that knows the format has the later news of who else does.
		if needed := n.config.formatOf(command); r.local != nil || n.describe(r.leader).Format < needed {
			if err := n.requireFormat(needed); err != nil {
				return err
			}
		}
	}
	return nil
}
