package cluster

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
)

// Everything that this package logs, snapshots or sends is an envelope:
//
//	version (1 byte) | kind (1 byte) | body | CRC-32C of all that (4 bytes)
//
// In a stream each envelope follows its length (4 bytes), and is called a frame.
// This layout must stay in every version, so that an old build can tell "newer" from "damaged".
const (
	formatVersion = 1
	headerBytes   = 2
	checksumBytes = 4
	lengthBytes   = 4
)

// kind says what an envelope holds. The values are stored: never reuse one.
type kind byte

const (
	kindCommands kind = 1 // log entry: an fsm.Entry
	kindMember   kind = 2 // log entry: a memberRecord
	kindSnapshot kind = 3 // start of a snapshot: a snapshotHeader
	kindFormat   kind = 4 // log entry: the command format that every member knows
	kindMark     kind = 5 // log entry: a point at which replicas are compared

	kindHello   kind = 16
	kindWelcome kind = 17

	kindReply     kind = 32
	kindForward   kind = 33
	kindReadIndex kind = 34
	kindTerm      kind = 35
	kindOrder     kind = 36
	kindPulse     kind = 37
	kindDigest    kind = 38
)

var errChecksum = errors.New("checksum mismatch: the data is damaged")

// versionError holds the version of an intact envelope, or of gossip metadata, that this
// build cannot read.
type versionError int

func (v versionError) Error() string {
	return fmt.Sprintf("format version %d is unknown to this build, which reads %d: upgrade this node", int(v), formatVersion)
}

func checksum(data []byte) uint32 {
	return crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli))
}

// seal appends an envelope whose body is the parts, joined.
func seal(dst []byte, k kind, parts ...[]byte) []byte {
	start := len(dst)
	dst = append(dst, formatVersion, byte(k))
	for _, part := range parts {
		dst = append(dst, part...)
	}
	return binary.BigEndian.AppendUint32(dst, checksum(dst[start:]))
}

// unseal checks an envelope. The body aliases it.
func unseal(envelope []byte) (kind, []byte, error) {
	end := len(envelope) - checksumBytes
	if end < headerBytes || checksum(envelope[:end]) != binary.BigEndian.Uint32(envelope[end:]) {
		return 0, nil, errChecksum
	}
	if envelope[0] != formatVersion {
		return 0, nil, versionError(envelope[0])
	}
	return kind(envelope[1]), envelope[headerBytes:end], nil
}

func appendFrame(dst []byte, k kind, parts ...[]byte) []byte {
	start := len(dst)
	dst = seal(append(dst, 0, 0, 0, 0), k, parts...)
	binary.BigEndian.PutUint32(dst[start:], uint32(len(dst)-start-lengthBytes))
	return dst
}

// readFrame reads one frame of at most limit bytes, and nothing past it.
func readFrame(r io.Reader, limit uint32) (kind, []byte, error) {
	var prefix [lengthBytes]byte
	if _, err := io.ReadFull(r, prefix[:]); err != nil {
		return 0, nil, err
	}
	length := binary.BigEndian.Uint32(prefix[:])
	if length > limit {
		return 0, nil, fmt.Errorf("%w: a frame of %d bytes is over the limit of %d", errMalformed, length, limit)
	}
	envelope := make([]byte, length)
	if _, err := io.ReadFull(r, envelope); err != nil {
		return 0, nil, err
	}
	return unseal(envelope)
}

// writeJSON frames a rare message, for which room to grow matters more than speed.
func writeJSON(w io.Writer, k kind, message any) error {
	body, err := json.Marshal(message)
	if err != nil {
		return err
	}
	_, err = w.Write(appendFrame(nil, k, body))
	return err
}

func readJSON(r io.Reader, want kind, limit uint32, message any) error {
	k, body, err := readFrame(r, limit)
	if err != nil {
		return err
	}
	if k != want {
		return fmt.Errorf("%w: kind %d where %d belongs", errMalformed, k, want)
	}
	return json.Unmarshal(body, message)
}

// appendList appends each item after its length.
func appendList(dst []byte, items [][]byte) []byte {
	size := 0
	for _, item := range items {
		size += binary.MaxVarintLen32 + len(item)
	}
	dst = slices.Grow(dst, size)
	for _, item := range items {
		dst = append(binary.AppendUvarint(dst, uint64(len(item))), item...)
	}
	return dst
}

// splitList undoes appendList. The items alias data.
func splitList(data []byte) ([][]byte, error) {
	var items [][]byte
	for len(data) > 0 {
		length, width := binary.Uvarint(data)
		if width <= 0 || length > uint64(len(data)-width) {
			return nil, errMalformed
		}
		data = data[width:]
		items = append(items, data[:length:length])
		data = data[length:]
	}
	return items, nil
}

func encodeNumber(number uint64) []byte { return binary.BigEndian.AppendUint64(nil, number) }

// cutNumber takes what encodeNumber wrote off the front of data.
func cutNumber(data []byte) (number uint64, rest []byte, err error) {
	if len(data) < 8 {
		return 0, nil, errMalformed
	}
	return binary.BigEndian.Uint64(data), data[8:], nil
}
