package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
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
	if format > r.knownFormat {
		return Unfit(fmt.Errorf("the cluster uses command format %d, and this build knows only %d: upgrade this node", format, r.knownFormat))
	}
	r.agreedFormat.Store(format)
	return nil
}

func (r *replica) applyFormat(body []byte) error {
	format, _, err := cutNumber(body)
	if err != nil {
		return err
	}
	return r.setFormat(max(format, r.format()))
}

// raiseFormat does not give up while this node leads, so that a new cluster admits
// nobody who would hold it at an old format.
func (m *membership) raiseFormat(ctx context.Context) error {
	if !poll(ctx, func() bool { return m.node.raiseFormat(ctx, m.consensus) == nil }) {
		return ctx.Err()
	}
	return nil
}

func (n *Node) raiseFormat(ctx context.Context, c *consensus) error {
	common := n.commonFormat(c)
	if common <= n.replica.format() {
		return nil
	}
	if _, err := c.commitEntry(ctx, kindFormat, encodeNumber(common)); err != nil {
		return err
	}
	n.logger.Info("every member knows a newer command format, which is now in use", "format", common)
	return nil
}

// commonFormat is the newest format that every member knows.
func (n *Node) commonFormat(c *consensus) uint64 {
	common := n.config.format
	for _, server := range c.servers() {
		common = min(common, n.describe(string(server.ID)).Format)
	}
	return common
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
	if r.local && n.commonFormat(n.consensus.Load()) > n.replica.format() {
		return errFormatRising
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
