package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/pprof"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/allot-ipam/allot/jepsen/bench/system"
)

var punctuation = regexp.MustCompile(`[^A-Za-z0-9]+`)

// profilePath names files such as allot-64-callers.1.leader.cpu.prof.
func (s *session) profilePath(subject, kind string) func(role string) string {
	name := punctuation.ReplaceAllString(strings.ReplaceAll(subject, ",", ""), "-")
	return func(role string) string {
		return filepath.Join(s.profilesDir, fmt.Sprintf("%s.%d.%s.%s.prof", name, s.round, role, kind))
	}
}

// profileCPU runs work, which lasts at least --duration, and profiles it if the system is allot.
func (s *session) profileCPU(ctx context.Context, of system.System, work func() error) error {
	ours, ok := of.(*system.Allot)
	if !ok || s.profilesDir == "" {
		return work()
	}
	path := s.profilePath(s.trial.name, "cpu")
	file, err := os.Create(path("load"))
	if err != nil {
		return err
	}
	if err := pprof.StartCPUProfile(file); err != nil {
		return errors.Join(err, file.Close())
	}
	var servers errgroup.Group
	servers.Go(func() error {
		return ours.SaveProfiles(ctx, fmt.Sprintf("profile?seconds=%.0f", s.duration.Seconds()), path)
	})
	err = work()
	pprof.StopCPUProfile()
	return errors.Join(err, servers.Wait(), file.Close())
}

// profileHeap collects garbage first, so it must come after any reading of memory.
// This program's counts of allocations include those of earlier trials.
func (s *session) profileHeap(ctx context.Context, of system.System, subject string) error {
	ours, ok := of.(*system.Allot)
	if !ok || s.profilesDir == "" {
		return nil
	}
	path := s.profilePath(subject, "heap")
	file, err := os.Create(path("load"))
	if err != nil {
		return err
	}
	runtime.GC()
	return errors.Join(pprof.WriteHeapProfile(file), file.Close(), ours.SaveProfiles(ctx, "heap?gc=1", path))
}
