package cluster

import (
	"errors"
	"reflect"
	"testing"

	"github.com/hashicorp/raft"
)

func TestResultsKeepTheirMeaningOnTheWire(t *testing.T) {
	applied := result{index: 7, outcomes: [][]byte{[]byte("a"), {}}}
	if got := decodeResult(encodeResult(applied), 2); !reflect.DeepEqual(got, applied) {
		t.Errorf("got %+v", got)
	}
	if got := decodeResult(encodeResult(applied), 3); got.err == nil || !got.unknown {
		t.Errorf("a short reply gave %+v", got)
	}
	for _, sent := range []result{{err: errNotLeader}, {err: raft.ErrLeadershipLost, unknown: true}, {err: ErrOverloaded}} {
		got := decodeResult(encodeResult(sent), 1)
		if got.err == nil || got.unknown != sent.unknown || errors.Is(got.err, ErrOverloaded) != errors.Is(sent.err, ErrOverloaded) {
			t.Errorf("%+v became %+v", sent, got)
		}
	}
}

func FuzzResult(f *testing.F) {
	f.Add(encodeResult(result{index: 1, outcomes: [][]byte{nil}}))
	f.Fuzz(func(t *testing.T, data []byte) {
		if res := decodeResult(data, 1); res.err == nil && len(res.outcomes) != 1 {
			t.Error("a result has the wrong number of outcomes")
		}
	})
}
