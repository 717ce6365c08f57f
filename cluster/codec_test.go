package cluster

import (
	"bytes"
	"encoding/binary"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/raft"
)

func TestEveryDamagedByteOfAFrameIsNoticed(t *testing.T) {
	frame := appendFrame(nil, kindForward, []byte("some "), []byte("body"))
	if k, body, err := readFrame(bytes.NewReader(frame), 64); k != kindForward || string(body) != "some body" || err != nil {
		t.Fatalf("read back %d, %q, %v", k, body, err)
	}
	for i := range frame {
		flipped := slices.Clone(frame)
		flipped[i] ^= 1
		for _, damaged := range [][]byte{flipped, frame[:i]} {
			if _, _, err := readFrame(bytes.NewReader(damaged), 64); err == nil {
				t.Errorf("%x was accepted", damaged)
			}
		}
	}
}

func TestAnUnreadableEntryStopsAllThatFollows(t *testing.T) {
	newer := []byte{formatVersion + 1, byte(kindMember)}
	good := seal(nil, kindMember, []byte(`{"peer":{"id":"a","cluster":"ours"}}`))
	for want, data := range map[string][]byte{
		"damaged":         good[:len(good)-1],
		"format version":  binary.BigEndian.AppendUint32(newer, checksum(newer)),
		"its kind, 9":     seal(nil, 9),
		"cluster another": seal(nil, kindMember, []byte(`{"peer":{"id":"a","cluster":"another"}}`)),
	} {
		var fatal error
		r := &replica{clusterID: func() string { return "ours" }, onFatal: func(err error) { fatal = err }}
		r.ApplyBatch([]*raft.Log{{Index: 1, Data: good}, {Index: 2, Data: data}, {Index: 3, Data: good}})
		if fatal == nil || !strings.Contains(fatal.Error(), want) || r.applied.load() != 1 {
			t.Errorf("%s: applied up to %d, and stopped with %v", want, r.applied.load(), fatal)
		}
		if _, err := r.Snapshot(); err == nil {
			t.Errorf("%s: a snapshot would have skipped the entry", want)
		}
	}
}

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

func FuzzWire(f *testing.F) {
	f.Add(appendFrame(nil, kindHello, []byte("{}")))
	f.Add(appendList(nil, [][]byte{[]byte("a"), nil}))
	f.Add(encodeResult(result{index: 1, outcomes: [][]byte{nil}}))
	f.Fuzz(func(t *testing.T, data []byte) {
		if k, body, err := readFrame(bytes.NewReader(data), 1024); err == nil && !bytes.HasPrefix(data, appendFrame(nil, k, body)) {
			t.Error("a frame does not encode to what it was read from")
		}
		if items, err := splitList(data); err == nil {
			if again, err := splitList(appendList(nil, items)); err != nil || !slices.EqualFunc(again, items, bytes.Equal) {
				t.Error("a list does not survive a round trip")
			}
		}
		if res := decodeResult(data, 1); res.err == nil && len(res.outcomes) != 1 {
			t.Error("a result has the wrong number of outcomes")
		}
	})
}
