package autobackup

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2"

	"github.com/allot-ipam/allot/cluster/backup"
	"github.com/allot-ipam/allot/fsm"
)

const timeLayout = "20060102T150405Z"

// shelf is the backups that one node made of one cluster. It sees no other file
// in its directory, which nodes and clusters may therefore share.
type shelf struct{ dir, prefix string }

// file is a backup on a shelf, which its name describes in full.
type file struct {
	time  time.Time
	stale bool
}

func newShelf(dir, clusterID, node string) shelf {
	return shelf{dir: dir, prefix: "allot-" + clusterID + "-" + url.QueryEscape(node) + "-"}
}

func (s shelf) name(f file) string {
	if f.stale {
		return s.prefix + f.time.UTC().Format(timeLayout) + "-stale.backup"
	}
	return s.prefix + f.time.UTC().Format(timeLayout) + ".backup"
}

func (s shelf) path(f file) string { return filepath.Join(s.dir, s.name(f)) }

func (s shelf) parse(name string) (f file, ours bool) {
	stamp := strings.TrimSuffix(strings.TrimPrefix(name, s.prefix), ".backup")
	stamp, f.stale = strings.CutSuffix(stamp, "-stale")
	var err error
	f.time, err = time.Parse(timeLayout, stamp)
	return f, err == nil && s.name(f) == name
}

// list returns the backups made up to now, oldest first. One from the future shows
// that the clock is or was wrong, so it is neither relied on nor deleted.
func (s shelf) list(now time.Time) ([]file, error) {
	entries, err := os.ReadDir(s.dir)
	var files []file
	for _, entry := range entries {
		if f, ours := s.parse(entry.Name()); ours && entry.Type().IsRegular() && !f.time.After(now) {
			files = append(files, f)
		}
	}
	return files, err
}

// write gives a backup its name only once it is complete, verified and on disk.
func (s shelf) write(ctx context.Context, f file, origin backup.Origin, state *fsm.State) (err error) {
	s.removeUnfinished()
	pending, err := renameio.NewPendingFile(s.path(f), renameio.WithTempDir(s.dir), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, pending.Cleanup()) }()
	out := bufio.NewWriterSize(interruptible{ctx, pending}, 256<<10)
	if err := backup.Write(out, origin, state); err != nil {
		return err
	}
	if err := out.Flush(); err != nil {
		return err
	}
	size, err := pending.Seek(0, io.SeekCurrent)
	if err != nil {
		return err
	}
	if _, err := backup.Check(io.NewSectionReader(pending, 0, size)); err != nil {
		return fmt.Errorf("read %s back: %w", s.path(f), err)
	}
	if err := pending.CloseAtomicallyReplace(); err != nil {
		return err
	}
	// The new name must be durable before any old one goes.
	dir, err := os.Open(s.dir)
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}

// removeUnfinished deletes what a crash left of earlier writes: renameio's files,
// named by a dot, the final name and digits. A failure here is no reason to go
// without a backup.
func (s shelf) removeUnfinished() {
	entries, _ := os.ReadDir(s.dir)
	for _, entry := range entries {
		hidden, isHidden := strings.CutPrefix(entry.Name(), ".")
		if _, ours := s.parse(strings.TrimRight(hidden, "0123456789")); isHidden && ours {
			_ = os.Remove(filepath.Join(s.dir, entry.Name()))
		}
	}
}

// prune leaves keep backups of the same kind as newest, which was just written.
// If that is confirmed, it also supersedes every stale one.
func (s shelf) prune(newest file, keep int) error {
	files, err := s.list(newest.time)
	for _, f := range slices.Backward(files) {
		if f.stale == newest.stale {
			keep--
		}
		if f.stale == newest.stale && keep < 0 || f.stale && !newest.stale {
			if failure := os.Remove(s.path(f)); !errors.Is(failure, fs.ErrNotExist) {
				err = errors.Join(err, failure)
			}
		}
	}
	return err
}

// interruptible keeps a large backup from holding up a shutdown.
type interruptible struct {
	ctx context.Context
	io.Writer
}

func (w interruptible) Write(data []byte) (int, error) {
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	return w.Writer.Write(data)
}
