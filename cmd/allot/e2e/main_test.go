package e2e

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/allot-ipam/allot/jepsen/rig"
)

const repositoryRoot = "../../.."

// binary builds allot the first time that a test needs it.
var binary func() (string, error)

// cliBinary is for short commands. It never has the race detector, which makes each ten times as slow.
var cliBinary func() (string, error)

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "allot-e2e-")
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	binary = sync.OnceValues(func() (string, error) {
		if err := dependOnSource(); err != nil {
			return "", err
		}
		return rig.Build(context.Background(), dir, buildFlags...)
	})
	if cliBinary = binary; len(buildFlags) > 0 {
		cliBinary = sync.OnceValues(func() (string, error) { return rig.Build(context.Background(), filepath.Join(dir, "cli")) })
	}
	m.Run()
}

// dependOnSource lists every source folder. The test cache knows only what this
// process reads, and would otherwise replay a pass after the server changed.
func dependOnSource() error {
	root, err := filepath.Abs(repositoryRoot)
	if err != nil {
		return err
	}
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != root && (entry.Name()[0] == '.' || entry.Name() == "bin" || entry.Name() == "dist") {
			return fs.SkipDir
		}
		return err
	})
}
