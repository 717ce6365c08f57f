package system

import (
	"context"
	"runtime"

	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	// maxMerged is the most callers in one Txn.
	maxMerged = 1024
	// txnsInFlight lets one Txn be replicated while etcd applies another.
	txnsInFlight = 2
)

// merge returns a write that shares a Txn with all that are waiting, and adds no
// delay when none is. The Txn is flat, which is etcd's cheapest: with disjoint
// keys, no caller needs a result of its own. The senders end when c is closed.
func merge(c *clientv3.Client, callers int) func(context.Context, etcdRecord) error {
	type waiter struct {
		record etcdRecord
		done   chan error
	}
	queue, turn := make(chan waiter, callers), make(chan struct{}, 1)
	// gather runs in one sender at a time, or two would split what is waiting.
	gather := func() (waiters []waiter) {
		turn <- struct{}{}
		defer func() { <-turn }()
		select {
		case first := <-queue:
			waiters = append(waiters, first)
		case <-c.Ctx().Done():
			return nil
		}
		runtime.Gosched() // The callers that were just answered are about to ask again.
		for len(queue) > 0 && len(waiters) < maxMerged {
			waiters = append(waiters, <-queue)
		}
		return waiters
	}
	for range txnsInFlight {
		go func() {
			for waiters := gather(); waiters != nil; waiters = gather() {
				records := make([]etcdRecord, len(waiters))
				for i, w := range waiters {
					records[i] = w.record
				}
				err := create(c.Ctx(), c, records...)
				for _, w := range waiters {
					w.done <- err
				}
			}
		}()
	}
	return func(ctx context.Context, record etcdRecord) error {
		done := make(chan error, 1)
		queue <- waiter{record, done} // There is room for every caller.
		select {
		case err := <-done:
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
