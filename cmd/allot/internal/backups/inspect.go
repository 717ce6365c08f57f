package backups

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/allot-ipam/allot/fsm/query"
)

// A Stretch is revisions that can all be restored. A time is zero if no entry there has one.
type Stretch struct {
	FirstRevision uint64    `json:"firstRevision,string"`
	LastRevision  uint64    `json:"lastRevision,string"`
	FirstTime     time.Time `json:"firstTime,omitzero"`
	LastTime      time.Time `json:"lastTime,omitzero"`
}

// A Report says what an archive covers.
type Report struct {
	ClusterID string   `json:"clusterId"`
	Nodes     []string `json:"nodes"`
	// Backups counts the OldBackups too, which are those of release 1.0.
	Backups    int   `json:"backups"`
	OldBackups int   `json:"oldBackups"`
	Pieces     int   `json:"pieces"`
	Bytes      int64 `json:"bytes"`
	// Covers is in order. What lies between two stretches is not covered.
	Covers []Stretch `json:"covers"`
	// Problems are the damaged files, and why a restore to the end would fail.
	Problems []string `json:"problems"`
	// End is the latest state that can be restored, or nil.
	End *query.State `json:"-"`
}

// Inspect checks every file, and replays the archive's end as a restore would.
func (a *Archive) Inspect(ctx context.Context) (Report, error) {
	r, nodes := Report{ClusterID: a.ClusterID, Covers: []Stretch{}}, map[string]bool{}
	spans, err := a.checkFiles(ctx)
	if err != nil {
		return r, err
	}
	for _, f := range a.files {
		if nodes[f.node], r.Bytes = true, r.Bytes+f.bytes; f.piece {
			r.Pieces++
		} else if r.Backups++; f.index == 0 {
			r.OldBackups++
		}
	}
	r.Nodes = slices.Sorted(maps.Keys(nodes))

	sound := a.sound()
	var index uint64
	for i, base := range a.bases() {
		if i == 0 || base.index > index {
			r.Covers, index = append(r.Covers, spans[base]), base.index
		}
		s := &r.Covers[len(r.Covers)-1]
		for f, ok := nextPiece(sound, index); ok; f, ok = nextPiece(sound, index) {
			index, s.LastRevision, s.FirstTime = f.index, spans[f].LastRevision, cmp.Or(s.FirstTime, spans[f].FirstTime)
			if spans[f].LastTime.After(s.LastTime) {
				s.LastTime = spans[f].LastTime
			}
		}
	}

	end, short, err := a.seekEnd(ctx)
	if r.Problems = append([]string{}, a.Damage()...); err == nil {
		r.End = end.state()
	}
	if err = cmp.Or(err, short); err != nil {
		problem, _, _ := strings.Cut(err.Error(), "\n") // The rest repeats the damage.
		r.Problems = append(r.Problems, problem)
	}
	return r, ctx.Err()
}

// checkFiles reads each file once, and returns what the sound ones span.
func (a *Archive) checkFiles(ctx context.Context) (map[file]Stretch, error) {
	spans := map[file]Stretch{}
	for i := 0; i < len(a.files); i++ {
		f := a.files[i]
		if _, checked := spans[f]; checked || a.damage[f.String()] != nil {
			continue
		}
		if s, err := spanOf(ctx, f); err == nil {
			spans[f] = s
		} else if err := a.overcome(ctx, f, err); err != nil {
			return nil, err
		} else {
			i = -1 // The list may be another.
		}
	}
	return spans, nil
}

func spanOf(ctx context.Context, f file) (s Stretch, err error) {
	if !f.piece {
		b, err := readBackup(ctx, f, false)
		return Stretch{FirstRevision: f.revision, LastRevision: f.revision, FirstTime: b.Time.UTC(), LastTime: b.Time.UTC()}, err
	}
	entries, err := readPiece(ctx, f)
	for _, e := range entries {
		if s.LastRevision = e.Revision; !e.Wall().IsZero() {
			s.LastTime = e.Wall().UTC()
			s.FirstTime = cmp.Or(s.FirstTime, s.LastTime)
		}
	}
	return s, err
}
