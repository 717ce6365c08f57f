// Package backups keeps a cluster's state in files and brings it back. It saves and opens
// backups, makes them on a [Schedule], and makes a data directory from one, or from a survivor's log.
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
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if err := checkRegular(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return b, err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return b, err
	}
	defer dir.Close()
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(dir.Name()), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return b, err
	}
	defer func() { err = errors.Join(err, file.Cleanup()) }()
	if err := fetch(file); err != nil {
		return b, err
	}
	if b.Bytes, err = file.Seek(0, io.SeekEnd); err != nil {
		return b, err
	}
	if b.Origin, err = backup.Check(io.NewSectionReader(file, 0, b.Bytes)); err != nil {
		return b, err
	}
	if err := file.CloseAtomicallyReplace(); err != nil {
		return b, err
	}
	return b, dir.Sync()
}

func checkRegular(path string) error {
	info, err := os.Stat(path)
	if err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is a directory, a pipe or a device: name a plain file", path)
	}
	return err
}
