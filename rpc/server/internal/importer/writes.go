package importer

import (
	"cmp"
	"context"
	"slices"
	"time"

	pb "github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/server/internal/call"
)

// writes are the encoded commands that the records of one call need, in order.
type writes struct {
	data     []byte
	commands []write
	// until is when the records would need other commands, as when a lease has ended. It is zero for never.
	until time.Time
}

// A write is where a command ends in the data, and the number of its record.
type write struct{ end, record int32 }

func (w *writes) add(encoded []byte, record int) {
	w.data = append(w.data, encoded...)
	w.commands = append(w.commands, write{int32(len(w.data)), int32(record)})
}

func (w *writes) holdOnlyUntil(at time.Time) {
	if w.holdsAt(at) {
		w.until = at
	}
}

func (w *writes) holdsAt(now time.Time) bool { return w.until.IsZero() || now.Before(w.until) }

// compact gives up spare room, and returns about how many bytes are left.
func (w *writes) compact() int64 {
	const bytesPerCommand = 16
	w.data = slices.Clone(w.data)
	return int64(cap(w.data) + bytesPerCommand*len(w.commands))
}

func (w *writes) encoded() [][]byte {
	commands, start := make([][]byte, len(w.commands)), int32(0)
	for i, command := range w.commands {
		commands[i], start = w.data[start:command.end:command.end], command.end
	}
	return commands
}

// commit puts any refusal into its record's result.
func (w *writes) commit(ctx context.Context, c *call.Call, results []*pb.ImportResult) error {
	if len(w.commands) == 0 {
		return nil
	}
	outcomes, err := c.Propose(ctx, w.encoded())
	for i, outcome := range outcomes {
		if err = cmp.Or(err, outcome.Err); err == nil {
			_, refusal := c.ResultOf(ctx, outcome, 0)
			report(results[w.commands[i].record], refusal)
		}
	}
	return err
}
