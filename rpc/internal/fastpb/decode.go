package fastpb

import (
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

// maxSharedBytes bounds the memory that one string keeps alive besides its own.
const maxSharedBytes = 1 << 10

// reader reads the fields of one message. After a failure its results mean nothing, but are safe to use.
type reader struct {
	data   []byte
	at     int
	failed bool
	// tail is a copy of the end of data, from which strings are cut.
	tail string
}

func (r *reader) more() bool { return r.at < len(r.data) && !r.failed }

func (r *reader) require(ok bool) { r.failed = r.failed || !ok }

func (r *reader) varint() uint64 {
	if r.at < len(r.data) && r.data[r.at] < 0x80 {
		r.at++
		return uint64(r.data[r.at-1])
	}
	v, n := protowire.ConsumeVarint(r.data[r.at:])
	r.require(n > 0)
	r.at += max(n, 0)
	return v
}

// length reads one that the rest of the data has room for.
func (r *reader) length() int {
	length := r.varint()
	if length > uint64(len(r.data)-r.at) {
		r.failed = true
		return 0
	}
	return int(length)
}

func (r *reader) bytes() []byte {
	length := r.length()
	r.at += length
	return r.data[r.at-length : r.at]
}

func (r *reader) text() string {
	value := r.bytes()
	r.require(utf8.Valid(value))
	rest := r.data[r.at-len(value):]
	if len(value) == 0 || len(rest) > maxSharedBytes {
		return string(value)
	}
	if r.tail == "" {
		r.tail = string(rest)
	}
	return r.tail[len(r.tail)-len(rest):][:len(value)]
}

// beginEntry reads an entry of a map as far as its key, and returns where it ends.
func (r *reader) beginEntry() (end int) {
	end = r.length()
	end += r.at
	r.require(r.varint() == protowire.EncodeTag(1, protowire.BytesType))
	return end
}

func put[V any](m *map[string]V, key string, value V) {
	if *m == nil {
		*m = map[string]V{}
	}
	(*m)[key] = value
}

func readOther(b []byte, m proto.Message) bool { return proto.Unmarshal(b, m) == nil }
