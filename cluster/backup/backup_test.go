package backup

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"io"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/allot-ipam/allot/fsm"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

var origin = Origin{ClusterID: "c1", Node: "line\nbreak", Version: "v1", Time: time.Unix(1e9, 0).UTC(), Stale: true}

// sample returns a backup, and the state in it, which differs from a blank one.
func sample(t *testing.T) ([]byte, *query.State) {
	t.Helper()
	state, err := fsm.NewMachine().Freeze().Reopen(query.Reopening{Now: origin.Time}, nil)
	if err != nil {
		t.Fatal(err)
	}
	var file bytes.Buffer
	if err := Write(&file, origin, state); err != nil {
		t.Fatal(err)
	}
	return file.Bytes(), state
}

func section(data []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
}

func TestReadReturnsWhatWasWritten(t *testing.T) {
	data, want := sample(t)
	from, got, err := Read(section(data))
	if err != nil {
		t.Fatal(err)
	}
	if !reflect.DeepEqual(from, origin) || got.Revision() != want.Revision() || !got.Paused || got.Hash() != want.Hash() {
		t.Errorf("got %+v at revision %d, want %+v at %d", from, got.Revision(), origin, want.Revision())
	}
}

func TestEveryCutAndEveryFlippedBitIsRefused(t *testing.T) {
	data, _ := sample(t)
	for i := range data {
		spoiled := [][]byte{data[:i], append(slices.Clone(data), data[:i+1]...)}
		for bit := range 8 {
			flipped := slices.Clone(data)
			flipped[i] ^= 1 << bit
			spoiled = append(spoiled, flipped)
		}
		for _, file := range spoiled {
			_, checkErr := Check(section(file))
			_, _, readErr := Read(section(file))
			if checkErr == nil || readErr == nil || i >= len(firstLine) && !errors.Is(checkErr, record.ErrDamaged) {
				t.Fatalf("spoiled at byte %d: Check says %v, and Read %v", i, checkErr, readErr)
			}
		}
	}
}

func TestARightChecksumExcusesNothing(t *testing.T) {
	data, _ := sample(t)
	body := data[:len(data)-sha256.Size]
	for name, c := range map[string]struct {
		body []byte
		want error
	}{
		"newer format": {body: bytes.Replace(body, []byte(firstLine), []byte(magic+"2\n"), 1), want: record.ErrNewerFormat},
		"format 10":    {body: bytes.Replace(body, []byte(firstLine), []byte(magic+"10\n"), 1), want: record.ErrNewerFormat},
		"no origin":    {body: []byte(firstLine), want: record.ErrDamaged},
		"bad origin":   {body: bytes.Replace(body, []byte("{"), []byte("["), 1), want: record.ErrDamaged},
		"cut records":  {body: body[:len(body)-3], want: record.ErrDamaged},
	} {
		sum := sha256.Sum256(c.body)
		if _, _, err := Read(section(slices.Concat(c.body, sum[:]))); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}
