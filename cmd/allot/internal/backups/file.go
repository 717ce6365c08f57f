// Package backups keeps a cluster's state in files and brings it back. It saves and opens single backups, keeps a continuous
// archive, and makes a data directory from either, or from a survivor's log.
//
// An archive is backups, and pieces with the log entries that were applied after them. The change log would not do for that,
// since it has no secrets and drops items. A replay of the entries runs the rules that ran on the node, so it gives the same state.
//
// Where to look:
//
//	files       file.go, names.go, piece.go
//	places      store.go, s3.go
//	writing     archiver.go, queue.go, tend.go
//	reading     archive.go, replay.go, inspect.go
//	restoring   restore.go
package backups

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/allot-ipam/allot/cluster/backup"
	"github.com/allot-ipam/allot/fsm/query"
)

// A Backup is a file that has been checked.
type Backup struct {
	backup.Origin
	Bytes int64
	// State is set by [Open] alone.
	State *query.State
}

// Open reads a backup into memory, and checks every record.
func Open(path string) (b Backup, err error) {
	// Before opening it, which waits if it is a pipe.
	if err := checkRegular(path); err != nil {
		return b, err
	}
	file, err := os.Open(path)
	if err != nil {
		return b, err
	}
	defer file.Close()
	if b.Bytes, err = file.Seek(0, io.SeekEnd); err != nil {
		return b, err
	}
	if b.Origin, b.State, err = backup.Read(io.NewSectionReader(file, 0, b.Bytes)); err != nil {
		return b, fmt.Errorf("%s: %w", path, err)
	}
	return b, nil
}

// Save makes what fetch writes the file at path, for its owner's eyes only. Unless
// that is a whole backup and durable, what was there before stays.
func Save(path string, fetch func(io.Writer) error) (b Backup, err error) {
	err = replaceFile(path, func(file *os.File) (err error) {
		if err := fetch(file); err != nil {
			return err
		}
		if b.Bytes, err = file.Seek(0, io.SeekEnd); err != nil {
			return err
		}
		b.Origin, err = backup.Check(io.NewSectionReader(file, 0, b.Bytes))
		return err
	})
	return b, err
}

func replaceFile(path string, fill func(*os.File) error) (err error) {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if err := checkRegular(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(dir.Name()), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Cleanup()) }()
	if err := fill(file.File); err != nil {
		return err
	}
	if err := file.CloseAtomicallyReplace(); err != nil {
		return err
	}
	return dir.Sync()
}

func checkRegular(path string) error {
	info, err := os.Stat(path)
	if err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is a directory, a pipe or a device: name a plain file", path)
	}
	return err
}
