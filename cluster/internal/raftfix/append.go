package raftfix

import "github.com/hashicorp/raft"

// maxAppendBytes keeps a fast, distant link busy, and bounds what a broken connection wastes.
const maxAppendBytes = 4 << 20

// trim cuts an append short. Raft limits only the number of entries, and afterwards reads from
// the request how far the follower has got.
func trim(request *raft.AppendEntriesRequest) {
	size := 0
	for i, entry := range request.Entries {
		if size += len(entry.Data); i > 0 && size > maxAppendBytes {
			request.Entries = request.Entries[:i]
			return
		}
	}
}

func sizeOf(entries []*raft.Log) (bytes int) {
	for _, entry := range entries {
		bytes += len(entry.Data)
	}
	return bytes
}

// limitCommit keeps a follower from committing entries that the append says nothing about. Raft
// commits up to the follower's own last entry, which may be one that a deposed leader logged
// and nobody else has. It must follow trim.
func limitCommit(request *raft.AppendEntriesRequest) {
	matched := request.PrevLogEntry + uint64(len(request.Entries))
	request.LeaderCommitIndex = min(request.LeaderCommitIndex, matched)
}

// skipSnapshotted rewrites an append that starts within the follower's snapshot. Those entries
// are committed, so they match those of any leader whose term Raft will accept. Raft would look
// for them in the log, refuse, and be sent the same snapshot again and again.
func skipSnapshotted(request *raft.AppendEntriesRequest, snapshotIndex uint64) {
	if request.PrevLogEntry > snapshotIndex {
		return
	}
	covered := min(snapshotIndex-request.PrevLogEntry, uint64(len(request.Entries)))
	request.Entries = request.Entries[covered:]
	request.PrevLogEntry, request.PrevLogTerm = 0, 0 // Raft then checks no previous entry.
}
