package webhook

import (
	"context"
	"errors"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/allot-ipam/allot/rpc/allotv1"
)

func quiet(revision uint64) *allotv1.WatchResponse {
	return &allotv1.WatchResponse{Header: &allotv1.ResponseHeader{ClusterId: "c1", Revision: revision}}
}

func change(revision uint64) *allotv1.WatchResponse {
	message := quiet(revision)
	message.Events = []*allotv1.Event{{
		Type: allotv1.EventType_EVENT_TYPE_CREATED, Subject: &allotv1.Event_Allocation{
			Allocation: &allotv1.Allocation{Address: "10.0.0.2"},
		},
	}}
	return message
}

var errWatchEnded = errors.New("the watch ended")

func watchOf(messages ...*allotv1.WatchResponse) iter.Seq2[*allotv1.WatchResponse, error] {
	return func(yield func(*allotv1.WatchResponse, error) bool) {
		for _, message := range messages {
			if !yield(message, nil) {
				return
			}
		}
		yield(nil, errWatchEnded)
	}
}

func TestThePositionNeverPassesWhatIsUndelivered(t *testing.T) {
	errRefused := errors.New("refused")
	for name, test := range map[string]struct {
		until, refuse uint64
		delivered     []uint64
		position      uint64
		err           error
	}{
		"to the end":            {delivered: []uint64{5, 8}, position: 9, err: errWatchEnded},
		"first delivery fails":  {refuse: 5, position: 4, err: errRefused},
		"second delivery fails": {refuse: 8, delivered: []uint64{5}, position: 6, err: errRefused},
		"until a change":        {until: 5, delivered: []uint64{5}, position: 5},
		"until between changes": {until: 7, delivered: []uint64{5}, position: 6},
	} {
		t.Run(name, func(t *testing.T) {
			var delivered []uint64
			r := Relay{PositionFile: filepath.Join(t.TempDir(), "position"), Until: test.until}
			r.Deliver = func(_ context.Context, message *allotv1.WatchResponse) error {
				if message.Header.Revision == test.refuse {
					return errRefused
				}
				delivered = append(delivered, message.Header.Revision)
				return nil
			}
			if err := r.Run(t.Context(), watchOf(quiet(4), change(5), quiet(6), change(8), quiet(9))); !errors.Is(err, test.err) {
				t.Errorf("ended with %v, want %v", err, test.err)
			}
			if !slices.Equal(delivered, test.delivered) {
				t.Errorf("delivered %v, want %v", delivered, test.delivered)
			}
			if got, err := LoadPosition(r.PositionFile); err != nil || got != (Position{ClusterID: "c1", Revision: test.position}) {
				t.Errorf("saved %v, %v; want revision %d", got, err, test.position)
			}
		})
	}
}

func TestNothingIsDeliveredIfThePositionCannotBeSaved(t *testing.T) {
	r := Relay{PositionFile: filepath.Join(t.TempDir(), "missing", "position"),
		Deliver: func(context.Context, *allotv1.WatchResponse) error {
			return errors.New("delivered")
		}}
	if err := r.Run(t.Context(), watchOf(quiet(4), change(5))); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}

func TestADamagedPositionIsNotTakenForNone(t *testing.T) {
	path := filepath.Join(t.TempDir(), "position")
	for _, content := range []string{"", "42", `{"clusterId":"c1"}`, `{"revision":"4"}`,
		`{"clusterId":"c1","revision":-1}`, `{"clusterId":"c1","rev`} {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := LoadPosition(path); err == nil || !strings.Contains(err.Error(), "is not a position") {
			t.Errorf("%q: got %v", content, err)
		}
	}
}
