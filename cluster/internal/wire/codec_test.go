package wire

import (
	"bytes"
	"slices"
	"testing"
)

func TestEveryDamagedByteOfAFrameIsNoticed(t *testing.T) {
	frame := appendFrame(nil, KindForward, []byte("some "), []byte("body"))
	if k, body, err := readFrame(bytes.NewReader(frame), 64); k != KindForward || string(body) != "some body" || err != nil {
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

func FuzzWire(f *testing.F) {
	f.Add(appendFrame(nil, KindHello, []byte("{}")))
	f.Add(AppendList(nil, [][]byte{[]byte("a"), nil}))
	f.Fuzz(func(t *testing.T, data []byte) {
		if k, body, err := readFrame(bytes.NewReader(data), 1024); err == nil && !bytes.HasPrefix(data, appendFrame(nil, k, body)) {
			t.Error("a frame does not encode to what it was read from")
		}
		if items, err := SplitList(data); err == nil {
			if again, err := SplitList(AppendList(nil, items)); err != nil || !slices.EqualFunc(again, items, bytes.Equal) {
				t.Error("a list does not survive a round trip")
			}
		}
	})
}
