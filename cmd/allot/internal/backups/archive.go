package backups

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/allot-ipam/allot/cluster/backup"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// maxRelists bounds how often a reader follows a running cluster that merges and prunes beneath it.
const maxRelists = 20

// An Archive is what some stores hold of one cluster, from all its nodes.
type Archive struct {
	ClusterID string
	stores    []Store
	// files are in the order of their indexes, and then of their times. They include the damaged ones.
	files []file
	// damage says why a file is of no use, by its path.
	damage  map[string]error
	relists int
}

// OpenArchive lists stores. The cluster's id is needed only where release 1.0 has left backups of several clusters.
func OpenArchive(ctx context.Context, stores []Store, clusterID string) (*Archive, error) {
	a := &Archive{stores: stores, damage: map[string]error{}}
	if err := a.list(ctx); err != nil {
		return nil, err
	}
	clusters := map[string]bool{}
	for _, s := range stores {
		owner, err := readOwner(ctx, s)
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, record.ErrDamaged) { // The names say it too.
			return nil, err
		}
		found := false
		for _, f := range a.files {
			if f.store == s && (f.cluster == clusterID || f.cluster == owner || owner == "") {
				clusters[f.cluster], found = true, true
			}
		}
		if !found {
			return nil, fmt.Errorf("%v holds no backup and no changes: name what a node had as --backup-dir or --backup-url", s)
		}
	}
	ids := slices.Sorted(maps.Keys(clusters))
	switch {
	case clusters[clusterID]:
		a.ClusterID = clusterID
	case clusterID != "":
		return nil, fmt.Errorf("%v is of cluster %s, but --cluster-id is %s", a, strings.Join(ids, " and "), clusterID)
	case len(ids) > 1:
		return nil, fmt.Errorf("%v has backups of the clusters %s: choose one with --cluster-id", a, strings.Join(ids, " and "))
	default:
		a.ClusterID = ids[0]
	}
	a.files = slices.DeleteFunc(a.files, func(f file) bool { return f.cluster != a.ClusterID })
	return a, nil
}

func (a *Archive) String() string {
	var names []string
	for _, s := range a.stores {
		names = append(names, s.String())
	}
	return strings.Join(names, " with ")
}

func (a *Archive) list(ctx context.Context) error {
	a.files = nil
	for _, s := range a.stores {
		sizes, err := s.List(ctx)
		if err != nil {
			return err
		}
		for name, size := range sizes {
			if f, ok := parseName(name); ok && (a.ClusterID == "" || f.cluster == a.ClusterID) {
				f.store, f.bytes = s, size
				a.files = append(a.files, f)
			}
		}
	}
	slices.SortFunc(a.files, func(f, g file) int {
		if order := cmp.Or(cmp.Compare(f.index, g.index), f.time.Compare(g.time)); order != 0 {
			return order
		}
		return cmp.Compare(f.String(), g.String())
	})
	return nil
}

// sound returns the files that are not known to be damaged.
func (a *Archive) sound() []file {
	if len(a.damage) == 0 {
		return a.files
	}
	return slices.DeleteFunc(slices.Clone(a.files), func(f file) bool { return a.damage[f.String()] != nil })
}

// overcome takes the failure to read a file, and returns nil if other files may be tried in its place.
func (a *Archive) overcome(ctx context.Context, f file, err error) error {
	switch {
	case errors.Is(err, record.ErrDamaged):
		a.damage[f.String()] = err
		return nil
	case errors.Is(err, fs.ErrNotExist) && a.relists < maxRelists:
		a.relists++
		return a.list(ctx)
	}
	return err
}

// Damage says what is wrong with each file that was found to be damaged, in order.
func (a *Archive) Damage() (problems []string) {
	for _, path := range slices.Sorted(maps.Keys(a.damage)) {
		problems = append(problems, a.damage[path].Error())
	}
	return problems
}

// readBackup returns the state only if withState is set. Otherwise it goes by the checksum alone.
func readBackup(ctx context.Context, f file, withState bool) (Backup, error) {
	data, err := f.store.Get(ctx, f.name())
	if err != nil {
		return Backup{}, err
	}
	b, source := Backup{Bytes: int64(len(data))}, io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
	var state *query.State
	if withState {
		b.Origin, state, err = backup.Read(source)
	} else {
		b.Origin, err = backup.Check(source)
	}
	switch b.State = state; {
	case errors.Is(err, record.ErrNewerFormat) || errors.Is(err, record.ErrDamaged):
		return b, fmt.Errorf("%v: %w", f, err)
	case err != nil:
		return b, fmt.Errorf("%v: it is %w: %w", f, record.ErrDamaged, err)
	case b.ClusterID != f.cluster || b.Position.Index != f.index || state != nil && f.index > 0 && state.Revision() != f.revision:
		return b, fmt.Errorf("%v: it is %w: it does not hold what its name says", f, record.ErrDamaged)
	}
	return b, nil
}
