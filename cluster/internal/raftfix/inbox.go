package raftfix

import (
	"context"
	"io"

	"github.com/hashicorp/raft"
)

// Inbox corrects the calls that come in, one at a time, before Raft sees them.
type Inbox struct {
	// CheckRoom, if set before Run, can turn away a snapshot of some size, or with zero new entries.
	// The leader sends them again later.
	CheckRoom func(snapshotBytes int64) error

	snapshotIndex func() uint64
	corrected     chan raft.RPC
}

// NewInbox takes a function that returns the last entry of the node's snapshot. That must rise
// before the log is compacted.
func NewInbox(snapshotIndex func() uint64) *Inbox {
	return &Inbox{snapshotIndex: snapshotIndex, corrected: make(chan raft.RPC)}
}

// Consumer is what the transport must give Raft instead of its own.
func (in *Inbox) Consumer() <-chan raft.RPC { return in.corrected }

// Run returns when ctx ends.
func (in *Inbox) Run(ctx context.Context, calls <-chan raft.RPC) {
	for {
		select {
		case call := <-calls:
			if request, ok := call.Command.(*raft.InstallSnapshotRequest); (!ok || !in.spareInstall(ctx, call, request)) && !in.turnAway(call) {
				in.pass(ctx, call)
			}
		case <-ctx.Done():
			return
		}
	}
}

// turnAway answers a call for which the disk has no room, and reports whether it did.
func (in *Inbox) turnAway(call raft.RPC) bool {
	if in.CheckRoom == nil {
		return false
	}
	var err error
	switch request := call.Command.(type) {
	case *raft.AppendEntriesRequest:
		if len(request.Entries) > 0 {
			if err = in.CheckRoom(0); err != nil {
				call.Respond(new(raft.AppendEntriesResponse), err)
			}
		}
	case *raft.InstallSnapshotRequest:
		if err = in.CheckRoom(request.Size); err != nil {
			go func() {
				_, _ = io.Copy(io.Discard, call.Reader)
				call.Respond(new(raft.InstallSnapshotResponse), err)
			}()
		}
	}
	return err != nil
}

func (in *Inbox) pass(ctx context.Context, call raft.RPC) {
	if request, ok := call.Command.(*raft.AppendEntriesRequest); ok {
		LimitCommit(request) // The leader may be of a release that does not.
		skipSnapshotted(request, in.snapshotIndex())
	}
	select {
	case in.corrected <- call:
	case <-ctx.Done():
	}
}

// spareInstall accepts a snapshot without installing it, if the node already has its last entry,
// and reports whether it did. Raft would install it over newer state, undo later changes of
// members, and panic if the log no longer reached back to it.
//
// An empty append after that entry has Raft itself compare the term and the log.
func (in *Inbox) spareInstall(ctx context.Context, call raft.RPC, install *raft.InstallSnapshotRequest) bool {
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
			if response, ok := reply.Response.(*raft.AppendEntriesResponse); ok && response.Success {
				go func() {
					_, err := io.Copy(io.Discard, call.Reader) // The leader reads no answer until it has sent all.
					call.Respond(&raft.InstallSnapshotResponse{RPCHeader: response.RPCHeader, Term: response.Term, Success: err == nil}, err)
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
