package backups

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/allot-ipam/allot/cmd/internal/wait"
	"github.com/allot-ipam/allot/fsm/record"
)

// A Store holds the files of an archive. A file that is put gets its name only once it is whole and durable.
type Store interface {
	fmt.Stringer
	// List returns the size of each file by its name.
	List(context.Context) (map[string]int64, error)
	// Get fails with [fs.ErrNotExist] for a file that is missing.
	Get(ctx context.Context, name string) ([]byte, error)
	Put(ctx context.Context, name string, data []byte) error
	// PutBackup is Put for what may not fit in memory.
	PutBackup(ctx context.Context, name string, write func(io.Writer) error) error
	// Create fails with [fs.ErrExist] if the name is taken.
	Create(ctx context.Context, name string, data []byte) error
	// Delete succeeds for a file that is missing.
	Delete(ctx context.Context, name string) error
}

// Dir is a directory as a [Store]. Its calls do not end with their context if the file system hangs.
type Dir string

func (d Dir) String() string { return filepath.Clean(string(d)) }

func (d Dir) path(name string) string { return filepath.Join(string(d), name) }

// Prepare creates the directory, and fails unless files can be written there.
func (d Dir) Prepare() error {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return err
	}
	probe, err := os.CreateTemp(string(d), ".probe-")
	if err != nil {
		return err
	}
	defer probe.Close()
	return os.Remove(probe.Name())
}

func (d Dir) List(context.Context) (map[string]int64, error) {
	entries, err := os.ReadDir(string(d))
	sizes := map[string]int64{}
	for _, entry := range entries {
		if info, err := os.Stat(d.path(entry.Name())); err == nil && info.Mode().IsRegular() {
			sizes[entry.Name()] = info.Size()
		}
	}
	return sizes, err
}

func (d Dir) Get(_ context.Context, name string) ([]byte, error) {
	if err := checkRegular(d.path(name)); err != nil {
		return nil, err
	}
	return os.ReadFile(d.path(name))
}

func (d Dir) Put(_ context.Context, name string, data []byte) error {
	return replaceFile(d.path(name), func(f *os.File) error {
		_, err := f.Write(data)
		return err
	})
}

func (d Dir) PutBackup(_ context.Context, name string, write func(io.Writer) error) error {
	_, err := Save(d.path(name), write)
	return err
}

func (d Dir) Create(_ context.Context, name string, data []byte) error {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(d.path(name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err = errors.Join(err, f.Sync(), f.Close()); err != nil {
		return errors.Join(err, os.Remove(f.Name()))
	}
	return nil
}

func (d Dir) Delete(_ context.Context, name string) error {
	if err := os.Remove(d.path(name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// isUnfinished reports whether a name is what a crash left of one of a series' writes: a dot, the final name and digits.
func isUnfinished(name string, series file) bool {
	hidden, isHidden := strings.CutPrefix(name, ".")
	f, ok := parseName(strings.TrimRight(hidden, "0123456789"))
	return isHidden && ok && f.cluster == series.cluster && f.node == series.node
}

// marker is the content of the file that says whose an archive is.
type marker struct {
	Format    int    `json:"format"`
	ClusterID string `json:"clusterId"`
}

const markerFormat = 1

// errRefused marks an archive that is another cluster's.
var errRefused = errors.New("two clusters cannot write into one archive")

func readOwner(ctx context.Context, s Store) (clusterID string, err error) {
	data, err := s.Get(ctx, markerName)
	// Another node may have made it just now, and be about to fill it.
	for tries := 0; err == nil && len(data) == 0 && tries < 10 && wait.Sleep(ctx, 50*time.Millisecond) == nil; tries++ {
		data, err = s.Get(ctx, markerName)
	}
	var m marker
	switch {
	case err != nil:
		return "", err
	case json.Unmarshal(data, &m) != nil || m.ClusterID == "":
		return "", fmt.Errorf("%v/%s is %w: delete it, and the cluster that writes there makes it again", s, markerName, record.ErrDamaged)
	case m.Format > markerFormat:
		return "", fmt.Errorf("the archive %v was %w", s, record.ErrNewerFormat)
	}
	return m.ClusterID, nil
}

// claim makes an archive a cluster's, unless it is another's.
func claim(ctx context.Context, s Store, clusterID string) error {
	owner, err := readOwner(ctx, s)
	if errors.Is(err, fs.ErrNotExist) {
		data, _ := json.Marshal(marker{Format: markerFormat, ClusterID: clusterID}) // plain data
		if err = s.Create(ctx, markerName, append(data, '\n')); err == nil || errors.Is(err, fs.ErrExist) {
			owner, err = readOwner(ctx, s)
		}
	}
	if err == nil && owner != clusterID {
		return fmt.Errorf("%w: %v is that of cluster %s, and this is %s; name another place, or move that archive aside",
			errRefused, s, owner, clusterID)
	}
	return err
}
