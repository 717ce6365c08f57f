package backups

import (
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"time"
)

// An archive is a flat set of files, whose names say what they cover:
//
//	allot.archive                                     the id of the one cluster that may write here
//	allot-CLUSTER-NODE-TIME-rREVISION-iINDEX.backup   the state after the entry with that index
//	allot-CLUSTER-NODE-AFTER-INDEX.changes            a piece: the entries after one index and up to another
//	allot-CLUSTER-NODE-TIME.backup                    a backup of release 1.0, from which no entries lead on
//
// A backup that no quorum vouched for ends in "-stale.backup". A node writes and deletes only files with its own name.
const (
	markerName = "allot.archive"
	timeLayout = "20060102T150405Z"
)

var (
	backupName = regexp.MustCompile(`^allot-(\w+)-(.+)-(\d{8}T\d{6}Z)(?:-r(\d+)-i(\d+))?(-stale)?\.backup$`)
	pieceName  = regexp.MustCompile(`^allot-(\w+)-(.+)-(\d+)-(\d+)\.changes$`)
)

// A file is a backup or a piece.
type file struct {
	cluster, node string
	piece         bool
	// index is that of the last entry that it holds, and zero if that is not known.
	index uint64
	// after is for a piece, and the next three are for a backup.
	after    uint64
	time     time.Time
	revision uint64
	stale    bool

	store Store
	bytes int64
}

func (f file) name() string {
	name := "allot-" + f.cluster + "-" + url.QueryEscape(f.node) + "-"
	if f.piece {
		return fmt.Sprintf("%s%012d-%012d.changes", name, f.after, f.index)
	}
	if name += f.time.UTC().Format(timeLayout); f.index > 0 {
		name += fmt.Sprintf("-r%d-i%d", f.revision, f.index)
	}
	if f.stale {
		name += "-stale"
	}
	return name + ".backup"
}

func (f file) String() string { return f.store.String() + "/" + f.name() }

// parseName takes only what name gives, which also settles every number that is out of range.
func parseName(name string) (f file, ok bool) {
	number := func(text string) uint64 {
		n, _ := strconv.ParseUint(text, 10, 64)
		return n
	}
	var m []string
	if m = pieceName.FindStringSubmatch(name); m != nil {
		f = file{piece: true, after: number(m[3]), index: number(m[4])}
	} else if m = backupName.FindStringSubmatch(name); m != nil {
		f = file{revision: number(m[4]), index: number(m[5]), stale: m[6] != ""}
		f.time, _ = time.Parse(timeLayout, m[3])
	} else {
		return f, false
	}
	f.cluster = m[1]
	f.node, _ = url.QueryUnescape(m[2])
	return f, f.name() == name && (!f.piece || f.after < f.index)
}

// nextPiece returns the piece that leads furthest on from an index.
func nextPiece(files []file, index uint64) (next file, ok bool) {
	for _, f := range files {
		if f.piece && f.after <= index && f.index > max(index, next.index) {
			next, ok = f, true
		}
	}
	return next, ok
}

// reach returns how far pieces lead on from an index, and their bytes. It stops once they have passed a goal.
func reach(files []file, index, goal uint64) (end uint64, bytes int64) {
	for index < goal {
		next, ok := nextPiece(files, index)
		if !ok {
			break
		}
		index, bytes = next.index, bytes+next.bytes
	}
	return index, bytes
}
