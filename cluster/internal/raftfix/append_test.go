package raftfix

import (
	"testing"

	"github.com/hashicorp/raft"
)

func TestAnAppendIsCutToSizeAndCommitsNoMoreThanItCarries(t *testing.T) {
	for name, c := range map[string]struct {
		sizes        []int
		kept, commit int
	}{
		"empty":               {nil, 0, 10},
		"small":               {[]int{1, 1, 1}, 3, 13},
		"too much":            {[]int{maxAppendBytes / 2, maxAppendBytes / 2, 1}, 2, 12},
		"one that is too big": {[]int{maxAppendBytes + 1, 1}, 1, 11},
		"past the commit":     {make([]int, 30), 30, 20},
	} {
		request := &raft.AppendEntriesRequest{PrevLogEntry: 10, LeaderCommitIndex: 20}
		for _, size := range c.sizes {
			request.Entries = append(request.Entries, &raft.Log{Data: make([]byte, size)})
		}
		trim(request)
		limitCommit(request)
		if len(request.Entries) != c.kept || request.LeaderCommitIndex != uint64(c.commit) {
			t.Errorf("%s: %d entries, committed to %d", name, len(request.Entries), request.LeaderCommitIndex)
		}
	}
}
