package store

import (
	"os"
)

const (
	runwayBytes = 1 << 20
	// runwayChecks is how many commits pass between looks at the file.
	runwayChecks = 16
)

// runway keeps written zeros ahead of the pages that bolt has used. A sync of blocks that
// the file system has yet to allocate must commit its journal too, which takes as long again.
// This pays that once for many commits.
type runway struct {
	path    string
	commits int
	end     int64
}

// tend needs the writers' turn: bolt must not take pages meanwhile. It fails only if the
// disk is stuck, or has failed before.
func (r *runway) tend(g *guard) error {
	if r.commits++; r.commits%runwayChecks != 0 {
		return nil
	}
	return g.write(databaseFile, func() error {
		r.extend()
		return nil
	})
}

// extend never touches a page that bolt has used, so a failure costs only speed.
func (r *runway) extend() {
	file, err := os.OpenFile(r.path, os.O_RDWR, 0)
	if err != nil {
		return
	}
	defer func() { _ = file.Close() }()
	meta, _, err := requireBothMetas(file)
	used := int64(meta.Pages) * int64(meta.PageSize)
	if err != nil || used+runwayBytes/2 < r.end {
		return
	}
	start := max(used, r.end)
	r.end = used + runwayBytes
	_, _ = file.WriteAt(make([]byte, r.end-start), start)
}
