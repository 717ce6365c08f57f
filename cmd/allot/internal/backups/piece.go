package backups

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"regexp"

	"github.com/allot-ipam/allot/cluster"
	"github.com/allot-ipam/allot/fsm/record"
)

// A piece is a run of applied entries with none missing:
//
//	"allot changes 1\n" | the cluster's id and "\n" | the index before the first | entries | SHA-256 of all that
//
// An entry is its index, its revision, the length of its data, and that data. The numbers are varints.
const pieceMagic = "allot changes 1\n"

var laterPiece = regexp.MustCompile(`^allot changes ([2-9]|[1-9][0-9]+)\n`)

func encodePiece(clusterID string, entries []cluster.Applied) []byte {
	data := binary.AppendUvarint([]byte(pieceMagic+clusterID+"\n"), entries[0].After)
	for _, e := range entries {
		for _, n := range [...]uint64{e.Index, e.Revision, uint64(len(e.Data))} {
			data = binary.AppendUvarint(data, n)
		}
		data = append(data, e.Data...)
	}
	sum := sha256.Sum256(data)
	return append(data, sum[:]...)
}

// decodePiece returns the entries, which alias data, only if they are what the file's name says.
func decodePiece(f file, data []byte) (entries []cluster.Applied, err error) {
	end := max(0, len(data)-sha256.Size)
	if sum := sha256.Sum256(data[:end]); !bytes.Equal(sum[:], data[end:]) {
		return nil, fmt.Errorf("it is %w: it was cut short or altered", record.ErrDamaged)
	}
	if laterPiece.Match(data[:end]) {
		return nil, fmt.Errorf("it was %w", record.ErrNewerFormat)
	}
	rest, ok := bytes.CutPrefix(data[:end], []byte(pieceMagic+f.cluster+"\n"))
	number := func() uint64 {
		n, size := binary.Uvarint(rest)
		ok, rest = ok && size > 0, rest[max(0, size):]
		return n
	}
	last := number()
	for ok = ok && last == f.after; ok && len(rest) > 0; {
		e := cluster.Applied{After: last, Index: number(), Revision: number()}
		size := number()
		if ok = ok && e.Index > last && size > 0 && size <= uint64(len(rest)); ok {
			e.Data, rest, last = rest[:size], rest[size:], e.Index
			entries = append(entries, e)
		}
	}
	if !ok || last != f.index || entries == nil {
		return nil, fmt.Errorf("it is %w: it does not hold what its name says", record.ErrDamaged)
	}
	return entries, nil
}

func readPiece(ctx context.Context, f file) ([]cluster.Applied, error) {
	data, err := f.store.Get(ctx, f.name())
	if err != nil {
		return nil, err
	}
	entries, err := decodePiece(f, data)
	if err != nil {
		return nil, fmt.Errorf("%v: %w", f, err)
	}
	return entries, nil
}

// writePiece takes the cluster, the node and the store from series.
func writePiece(ctx context.Context, series file, entries []cluster.Applied) error {
	series.piece, series.after, series.index = true, entries[0].After, entries[len(entries)-1].Index
	return series.store.Put(ctx, series.name(), encodePiece(series.cluster, entries))
}
