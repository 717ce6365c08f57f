package faults

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
)

// applyLogs compares the order in which the nodes applied log entries. Each node's
// switch appends a line for every entry, with the digests of the one before and of
// the entry itself. A state hash shows a fork only until a snapshot erases it.
type applyLogs struct {
	read          map[string]int64 // bytes, by node
	before, after map[uint64]neighbour
}

// neighbour is the entry that a node applied next to another.
type neighbour struct {
	digest uint64
	node   string
}

func newApplyLogs() *applyLogs {
	return &applyLogs{read: map[string]int64{}, before: map[uint64]neighbour{}, after: map[uint64]neighbour{}}
}

// follow takes in what a node has added to its apply log since the last call.
func (t *applyLogs) follow(node, path string) error {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) { // It has never run.
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	for lines := bufio.NewReader(io.NewSectionReader(file, t.read[node], math.MaxInt64)); ; {
		line, err := lines.ReadString('\n')
		if errors.Is(err, io.EOF) { // Part of a line is read again with its rest.
			return nil
		} else if err != nil {
			return err
		}
		var first, second uint64
		if _, err := fmt.Sscanf(line, "%x %x\n", &first, &second); err != nil {
			return fmt.Errorf("%s has the line %q: %w", path, line, err)
		}
		if err := t.note(node, first, second); err != nil {
			return err
		}
		t.read[node] += int64(len(line))
	}
}

// note looks both ways, since a node does not know what preceded its first entry
// after a snapshot.
func (t *applyLogs) note(node string, first, second uint64) error {
	if seen, ok := t.after[first]; ok && seen.digest != second {
		return fmt.Errorf("%w: after entry %016x, %s applied %016x and %s applied %016x",
			ErrDiverged, first, seen.node, seen.digest, node, second)
	}
	if seen, ok := t.before[second]; ok && seen.digest != first {
		return fmt.Errorf("%w: before entry %016x, %s applied %016x and %s applied %016x",
			ErrDiverged, second, seen.node, seen.digest, node, first)
	}
	t.after[first], t.before[second] = neighbour{second, node}, neighbour{first, node}
	return nil
}

// compareApplyLogs fails if the nodes have ever applied entries in two orders.
func (b *Testbed) compareApplyLogs() error {
	nodes := b.cluster.Nodes()
	if b.spare != nil {
		nodes = append(nodes, b.spare)
	}
	for _, node := range nodes {
		if err := b.applyLogs.follow(node.Name, b.switches.path(node)+".trail"); err != nil {
			return err
		}
	}
	return nil
}
