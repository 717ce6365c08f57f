package raftfix

import (
	"context"
	"io"

	"github.com/hashicorp/raft"
)

// inbox corrects the calls that come in, one at a time, before Raft sees them.
type inbox struct {
	snapshotIndex func() uint64
	checkSpace    func(snapshotBytes int64) error // as in Options
	corrected     chan raft.RPC                   // what Raft consumes
}

// newInbox takes a function that returns the last entry of the node's snapshot. That must rise
// before the log is compacted.
func newInbox(snapshotIndex func() uint64, checkSpace func(int64) error) *inbox {
	return &inbox{snapshotIndex: snapshotIndex, checkSpace: checkSpace, corrected: make(chan raft.RPC)}
}

func (in *inbox) run(ctx context.Context, calls <-chan raft.RPC) {
	for {
		select {
		case call := <-calls:
			install, ok := call.Command.(*raft.InstallSnapshotRequest)
			if skipped := ok && in.skipInstall(ctx, call, install); !skipped && !in.refuseForSpace(call) {
				in.pass(ctx, call)
			}
		case <-ctx.Done():
			return
		}
	}
}

// refuseForSpace answers a call for which the disk has no room, and reports whether it did.
func (in *inbox) refuseForSpace(call raft.RPC) bool {
	var err error
	switch request := call.Command.(type) {
	case *raft.AppendEntriesRequest:
		if len(request.Entries) > 0 {
			if err = in.checkSpace(0); err != nil {
				call.Respond(new(raft.AppendEntriesResponse), err)
			}
		}
	case *raft.InstallSnapshotRequest:
		if err = in.checkSpace(request.Size); err != nil {
			go func() {
				_, _ = io.Copy(io.Discard, call.Reader)
				call.Respond(new(raft.InstallSnapshotResponse), err)
			}()
		}
	}
	return err != nil
}

func (in *inbox) pass(ctx context.Context, call raft.RPC) {
	if request, ok := call.Command.(*raft.AppendEntriesRequest); ok {
		limitCommit(request) // The leader may be of a release that does not.
		skipSnapshotted(request, in.snapshotIndex())
	}
	select {
	case in.corrected <- call:
	case <-ctx.Done():
	}
}

// skipInstall accepts a snapshot without installing it, if the node already has its last entry,
// and reports whether it did. Raft would install it over newer state, undo later changes of
// members, and panic if the log no longer reached back to it.
//
// An empty append after that entry has Raft itself compare the term and the log.
func (in *inbox) skipInstall(ctx context.Context, call raft.RPC, install *raft.InstallSnapshotRequest) bool {
	for {
		before := in.snapshotIndex()
		answer := make(chan raft.RPCResponse, 1)
		in.pass(ctx, raft.RPC{RespChan: answer, Command: &raft.AppendEntriesRequest{
			RPCHeader: install.RPCHeader, Term: install.Term,
			PrevLogEntry: install.LastLogIndex, PrevLogTerm: install.LastLogTerm, LeaderCommitIndex: install.LastLogIndex,
		}})
		select {
		case <-ctx.Done():
			return false
		case reply := <-answer:
			if got, ok := reply.Response.(*raft.AppendEntriesResponse); ok && got.Success {
				go func() {
					_, err := io.Copy(io.Discard, call.Reader) // The leader reads no answer until it has sent all.
					call.Respond(&raft.InstallSnapshotResponse{RPCHeader: got.RPCHeader, Term: got.Term, Success: err == nil}, err)
				}()
				return true
			}
		}
		// Otherwise a snapshot of the node's own may just have taken the entry out of the log.
		if in.snapshotIndex() == before {
			return false
		}
	}
}
