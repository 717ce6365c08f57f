package cluster

import (
	"context"
	"fmt"
	"math"
)

// Each node advertises the newest command format that it knows. The leader commits
// a format once every member knows it; only then are its commands accepted, and
// from then on no node that does not know it is.

// firstFormat needs no record.
const firstFormat = 1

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

func (m *membership) raiseFormat(ctx context.Context) error {
	common := uint64(math.MaxUint64)
	for _, server := range m.consensus.servers() {
		common = min(common, m.node.describe(string(server.ID)).Format)
	}
	if common <= m.node.replica.format() || common == math.MaxUint64 {
		return nil
	}
	if _, err := m.consensus.commitEntry(ctx, kindFormat, encodeNumber(common)); err != nil {
		return err
	}
	m.node.logger.Info("every member knows a newer command format, which is now in use", "format", common)
	return nil
}

// checkFormat is the leader's gate for commands.
func (n *Node) checkFormat(command []byte) error {
	if needed, agreed := n.config.formatOf(command), n.replica.format(); needed > agreed {
		return fmt.Errorf("it needs command format %d, and not every member knows more than %d yet: finish the upgrade first", needed, agreed)
	}
	return nil
}
