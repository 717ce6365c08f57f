package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/allot-ipam/allot/fsm"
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
// it in the answer to an operator's order.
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

func (r *replica) format() uint64 { return max(firstFormat, r.agreedFormat.Load()) }

func (r *replica) setFormat(format uint64) error {
	if format > r.format() {
		if err := r.acceptFormat(format); err != nil {
			return err
		}
	}
	r.agreedFormat.Store(format)
	return nil
}

// acceptFormat shuts older releases out of the data directory, which they could only half read.
func (n *Node) acceptFormat(format uint64) error {
	if err := checkKnown(format, n.config.format); err != nil {
		return err
	}
	return n.store.RaiseFormat(format)
}

// acceptKnownFormat is for a replay that must leave the data directory alone.
func acceptKnownFormat(format uint64) error { return checkKnown(format, fsm.CommandFormat) }

func checkKnown(format, known uint64) error {
	if format > known {
		return Unfit(fmt.Errorf("the cluster uses command format %d, and this build knows only %d: upgrade this node", format, known))
	}
	return nil
}

func (r *replica) applyFormat(body []byte) error {
	format, _, err := cutNumber(body)
	if err != nil {
		return err
	}
	return r.setFormat(max(format, r.format()))
}

func (m *membership) raiseFormat(ctx context.Context) error {
	return m.node.raiseFormat(ctx, m.consensus)
}

func (n *Node) raiseFormat(ctx context.Context, c *consensus) error {
	common := n.config.format
	for _, server := range c.servers() {
		common = min(common, n.describe(string(server.ID)).Format)
	}
	if common <= n.replica.format() {
		return nil
	}
	if _, err := c.commitEntry(ctx, kindFormat, encodeNumber(common)); err != nil {
		return err
	}
	n.logger.Info("every member knows a newer command format, which is now in use", "format", common)
	return nil
}

// Format returns the command format in use, as far as this node has applied the log.
func (n *Node) Format() uint64 { return n.replica.format() }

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
// member holds it back, and otherwise an obstacle that passes by itself.
func (n *Node) requireFormat(needed uint64) error {
	agreed := n.replica.format()
	if needed <= agreed {
		return nil
	}
	c := n.consensus.Load()
	if c == nil {
		return errNoCluster
	}
	var behind []string
	for _, server := range c.servers() {
		if id := string(server.ID); n.describe(id).Format < needed {
			behind = append(behind, n.nameOf(id))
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
	if n.replica.format() == n.config.format {
		return nil
	}
	for _, command := range commands {
		// A leader that knows the format has the later news of who else does.
		if needed := n.config.formatOf(command); r.local || n.describe(string(r.leader)).Format < needed {
			if err := n.requireFormat(needed); err != nil {
				return err
			}
		}
	}
	return nil
}
