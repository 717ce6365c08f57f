package main

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/allot-ipam/allot/jepsen/bench/load"
	"github.com/allot-ipam/allot/jepsen/bench/system"
)

// The first third is not judged: the retry memory, the history and the log fill in it.
var soakThirds = [3]string{"first third", "middle third", "last third"}

// soak allocates and releases as fast as 64 callers can, in a subnet small enough
// for every address to be used many times. It records the peaks of each third,
// since memory and disk both rise and fall in cycles.
func soak(ctx context.Context, s *session) error {
	const callers = 64
	t, err := s.startAllot(ctx, 3, "10.0.0.0/16")
	if err != nil {
		return err
	}
	// With the default budget, the change log would still be growing at the end.
	if err := t.system.LimitChangeLog(ctx, 256); err != nil {
		return err
	}
	allocate, err := t.system.Connect(ctx, system.Leader, callers)
	if err != nil {
		return err
	}
	var calls atomic.Int64
	_, elapsed, err := load.During(ctx, callers, 0, func(ctx context.Context) error {
		h, err := t.borrow(ctx, allocate)
		if err != nil {
			return err
		}
		defer calls.Add(2)
		return giveBack(ctx, t, h)
	}, func(ctx context.Context) error {
		for _, third := range soakThirds {
			before, start := calls.Load(), time.Now()
			if err := s.recordPeaks(ctx, t.system, third); err != nil {
				return err
			}
			// The retry memory follows the rate, so a change of pace explains one of memory.
			s.samples.Add(third, rate, float64(calls.Load()-before)/time.Since(start).Seconds())
		}
		return nil
	})
	if err != nil {
		return err
	}
	s.record(rate, float64(calls.Load())/elapsed.Seconds())
	return errors.Join(s.recordElections(ctx, t.system), s.profileHeap(ctx, t.system, s.trial.name), t.check(ctx))
}

func (s *session) recordPeaks(ctx context.Context, of *system.Allot, third string) error {
	var peakRSS, peakDisk int
	for end := time.Now().Add(scaled(&s.options, s.soak) / 3); peakRSS == 0 || time.Now().Before(end); {
		if err := load.Sleep(ctx, 200*time.Millisecond); err != nil {
			return err
		}
		resident, rssErr := system.RSS(of)
		stored, diskErr := of.Disk()
		if err := errors.Join(rssErr, diskErr); err != nil {
			return err
		}
		peakRSS, peakDisk = max(peakRSS, resident), max(peakDisk, stored)
	}
	s.samples.Add(third, rss, float64(peakRSS)/mebibyte)
	s.samples.Add(third, disk, float64(peakDisk)/mebibyte)
	return nil
}
