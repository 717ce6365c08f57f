package fastpb

import (
	"encoding/binary"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

func sizeVarint(v uint64) int { return protowire.SizeVarint(v) }

func sizeBytes(length int) int { return protowire.SizeBytes(length) }

func sizeOther(m proto.Message) int { return proto.Size(m) }

func appendNumber(b []byte, tag, v uint64) []byte {
	return binary.AppendUvarint(binary.AppendUvarint(b, tag), v)
}

func appendText(b []byte, tag uint64, text string, failed *bool) []byte {
	if !utf8.ValidString(text) {
		*failed = true
	}
	return append(appendNumber(b, tag, uint64(len(text))), text...)
}

// appendOther does not hand b to the library, which would move it to the heap.
func appendOther(b []byte, m proto.Message, failed *bool) []byte {
	encoded, err := proto.Marshal(m)
	if err != nil {
		*failed = true
	}
	return append(b, encoded...)
}

// begin starts a field whose length is not known yet, and leaves one byte for that.
func begin(b []byte, tag uint64) []byte { return append(binary.AppendUvarint(b, tag), 0) }

// end writes the length of the field whose value is b[start:].
func end(b []byte, start int) []byte {
	length := len(b) - start
	if more := sizeVarint(uint64(length)) - 1; more > 0 {
		b = append(b, make([]byte, more)...)
		copy(b[start+more:], b[start:])
	}
	binary.PutUvarint(b[start-1:], uint64(length))
	return b
}
