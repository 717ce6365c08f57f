// Package wire is what nodes store and send: checksummed envelopes and frames (codec.go),
// connections with their TLS (conn.go), and calls that share a connection (link.go).
package wire

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// Everything that a node logs, snapshots or sends is an envelope:
//
//	version (1 byte) | kind (1 byte) | body | CRC-32C of all that (4 bytes)
//
// In a stream each envelope follows its length (4 bytes), and is called a frame.
// This layout must stay in every version, so that an old build can tell "newer" from "damaged".
const (
	Version       = 1
	headerBytes   = 2
	checksumBytes = 4
	lengthBytes   = 4
)

// Kind says what an envelope holds. The values are stored: never reuse one.
type Kind byte

const (
	KindCommands   Kind = 1 // log entry: commands, with their time stamps
	KindMember     Kind = 2 // log entry: a member's record
	KindSnapshot   Kind = 3 // start of a snapshot: its header
	KindFormat     Kind = 4 // log entry: the command format that every member knows
	KindCheckpoint Kind = 5 // log entry: a point at which the members' states are compared

	KindHello      Kind = 16
	KindHelloReply Kind = 17

	kindReply     Kind = 32
	KindForward   Kind = 33
	KindReadIndex Kind = 34
	KindTerm      Kind = 35
	KindAdmin     Kind = 36
	KindStatus    Kind = 37
	KindDigest    Kind = 38
	KindChanges   Kind = 39
)

var (
	ErrChecksum  = errors.New("checksum mismatch: the data is damaged")
	ErrMalformed = errors.New("malformed message")
)

// VersionError holds the version of an intact envelope, or of gossip metadata, that this
// build cannot read.
type VersionError int

func (v VersionError) Error() string {
	return fmt.Sprintf("format version %d is unknown to this build, which reads %d: upgrade this node", int(v), Version)
}

func checksum(data []byte) uint32 {
	return crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli))
}

// Encode appends an envelope whose body is the parts, joined.
func Encode(dst []byte, k Kind, parts ...[]byte) []byte {
	return EncodeWith(dst, k, func(dst []byte) []byte {
		for _, part := range parts {
			dst = append(dst, part...)
		}
		return dst
	})
}

// EncodeWith appends an envelope whose body is what fill appends.
func EncodeWith(dst []byte, k Kind, fill func([]byte) []byte) []byte {
	start := len(dst)
	dst = fill(append(dst, Version, byte(k)))
	return binary.BigEndian.AppendUint32(dst, checksum(dst[start:]))
}

// Decode checks an envelope. The body aliases it.
func Decode(envelope []byte) (Kind, []byte, error) {
	end := len(envelope) - checksumBytes
	if end < headerBytes || checksum(envelope[:end]) != binary.BigEndian.Uint32(envelope[end:]) {
		return 0, nil, ErrChecksum
	}
	if envelope[0] != Version {
		return 0, nil, VersionError(envelope[0])
	}
	return Kind(envelope[1]), envelope[headerBytes:end], nil
}

func appendFrame(dst []byte, k Kind, parts ...[]byte) []byte {
	start := len(dst)
	dst = Encode(append(dst, 0, 0, 0, 0), k, parts...)
	binary.BigEndian.PutUint32(dst[start:], uint32(len(dst)-start-lengthBytes))
	return dst
}

// readFrame reads one frame of at most limit bytes, and nothing past it.
func readFrame(r io.Reader, limit uint32) (Kind, []byte, error) {
	var prefix [lengthBytes]byte
	if _, err := io.ReadFull(r, prefix[:]); err != nil {
		return 0, nil, err
	}
	length := binary.BigEndian.Uint32(prefix[:])
	if length > limit {
		return 0, nil, fmt.Errorf("%w: a frame of %d bytes is over the limit of %d", ErrMalformed, length, limit)
	}
	envelope := make([]byte, length)
	if _, err := io.ReadFull(r, envelope); err != nil {
		return 0, nil, err
	}
	return Decode(envelope)
}

// WriteJSON frames a rare message, for which room to grow matters more than speed.
func WriteJSON(w io.Writer, k Kind, message any) error {
	body, err := json.Marshal(message)
	if err != nil {
		return err
	}
	_, err = w.Write(appendFrame(nil, k, body))
	return err
}

func ReadJSON(r io.Reader, want Kind, limit uint32, message any) error {
	k, body, err := readFrame(r, limit)
	if err != nil {
		return err
	}
	if k != want {
		return fmt.Errorf("%w: kind %d where %d belongs", ErrMalformed, k, want)
	}
	return json.Unmarshal(body, message)
}

// AppendList appends each item after its length.
func AppendList(dst []byte, items [][]byte) []byte {
	size := 0
	for _, item := range items {
		size += binary.MaxVarintLen32 + len(item)
	}
	dst = slices.Grow(dst, size)
	for _, item := range items {
		dst = protowire.AppendBytes(dst, item)
	}
	return dst
}

// SplitList undoes AppendList. The items alias data.
func SplitList(data []byte) ([][]byte, error) {
	var items [][]byte
	for len(data) > 0 {
		item, size := protowire.ConsumeBytes(data)
		if size < 0 {
			return nil, ErrMalformed
		}
		items, data = append(items, slices.Clip(item)), data[size:]
	}
	return items, nil
}

func EncodeNumber(number uint64) []byte { return binary.BigEndian.AppendUint64(nil, number) }

// CutNumber takes what EncodeNumber wrote off the front of data.
func CutNumber(data []byte) (number uint64, rest []byte, err error) {
	if len(data) < 8 {
		return 0, nil, ErrMalformed
	}
	return binary.BigEndian.Uint64(data), data[8:], nil
}
