package backups

import (
	"bufio"
	"context"
	"errors"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/allot-ipam/allot/cluster/backup"
	"github.com/allot-ipam/allot/fsm/query"
)

const timeLayout = "20060102T150405Z"

// series is the backups that one node made of one cluster. It sees no other file
// in its directory, which nodes and clusters may therefore share.
type series struct{ dir, prefix string }

// entry is a backup in a series, which its name describes in full.
type entry struct {
	time  time.Time
	stale bool
}

func newSeries(dir, clusterID, node string) series {
	return series{dir: dir, prefix: "allot-" + clusterID + "-" + url.QueryEscape(node) + "-"}
}

func (s series) name(f entry) string {
	if f.stale {
		return s.prefix + f.time.UTC().Format(timeLayout) + "-stale.backup"
	}
	return s.prefix + f.time.UTC().Format(timeLayout) + ".backup"
}

func (s series) path(f entry) string { return filepath.Join(s.dir, s.name(f)) }

func (s series) parse(name string) (f entry, ours bool) {
	stamp := strings.TrimSuffix(strings.TrimPrefix(name, s.prefix), ".backup")
	stamp, f.stale = strings.CutSuffix(stamp, "-stale")
	var err error
	f.time, err = time.Parse(timeLayout, stamp)
	return f, err == nil && s.name(f) == name
}

// list returns the backups made up to now, oldest first. One from the future shows
// that the clock is or was wrong, so it is neither relied on nor deleted.
func (s series) list(now time.Time) ([]entry, error) {
	entries, err := os.ReadDir(s.dir)
	var files []entry
	for _, found := range entries {
		if f, ours := s.parse(found.Name()); ours && found.Type().IsRegular() && !f.time.After(now) {
			files = append(files, f)
		}
	}
	return files, err
}

// write gives a backup its name only once it is complete, verified and on disk.
func (s series) write(ctx context.Context, f entry, origin backup.Origin, state *query.State) error {
	s.removeUnfinished()
	_, err := Save(s.path(f), func(w io.Writer) error {
		out := bufio.NewWriterSize(interruptible{ctx, w}, 256<<10)
		if err := backup.Write(out, origin, state); err != nil {
			return err
		}
		return out.Flush()
	})
	return err
}

// removeUnfinished deletes what a crash left of earlier writes: renameio's files,
// named by a dot, the final name and digits. A failure here is no reason to go
// without a backup.
func (s series) removeUnfinished() {
	entries, _ := os.ReadDir(s.dir)
	for _, found := range entries {
		hidden, isHidden := strings.CutPrefix(found.Name(), ".")
		if _, ours := s.parse(strings.TrimRight(hidden, "0123456789")); isHidden && ours {
			_ = os.Remove(filepath.Join(s.dir, found.Name()))
		}
	}
}

// prune leaves keep backups of the same kind as newest, which was just written.
// If that is confirmed, it also supersedes every stale one.
func (s series) prune(newest entry, keep int) error {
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
