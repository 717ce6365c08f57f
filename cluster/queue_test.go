package cluster

import (
	"errors"
	"testing"
)

func TestQueueBoundsBatchesAndSkipsWithdrawals(t *testing.T) {
	q := newQueue(4)
	results := map[string]error{}
	push := func(name string, bytes int) *proposal {
		p := &proposal{commands: [][]byte{make([]byte, bytes)}, finish: func(res result) { results[name] = res.err }}
		q.push(p)
		return p
	}
	small := push("small", 1)
	push("withdrawn", 1).claim()
	huge := push("huge", 2*maxBatchBytes)
	push("last", 1)
	push("excess", 1)

	for _, want := range []*proposal{small, huge} {
		if b := q.take(); len(b) != 1 || b[0] != want || want.claim() {
			t.Fatalf("took %v, want only %v, claimed", b, want)
		}
	}
	q.close(errNotLeader)
	push("late", 1)
	if len(results) != 3 || !errors.Is(results["excess"], ErrOverloaded) ||
		!errors.Is(results["last"], errNotLeader) || !errors.Is(results["late"], errNotLeader) {
		t.Errorf("got %v", results)
	}
}

func TestAQuietFlowIsNeitherRefusedNorKeptWaitingByAFlood(t *testing.T) {
	q, refused := newQueue(1<<16), map[string]int{}
	push := func(flow string, bytes int) *proposal {
		p := &proposal{flow: flow, commands: [][]byte{make([]byte, bytes)}, finish: func(result) { refused[flow]++ }}
		q.push(p)
		return p
	}
	for range 20 {
		push("a", MaxCommandBytes)
		push("b", MaxCommandBytes)
	}
	quiet := push("quiet", 100)
	if refused["a"] == 0 || refused["b"] == 0 || refused["quiet"] > 0 {
		t.Fatalf("refused: %v", refused)
	}
	q.take()
	q.take()
	if b := q.take(); b[0] != quiet {
		t.Errorf("the third batch is flow %q's", b[0].flow)
	}
}
