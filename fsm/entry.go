package fsm

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"time"
)

// FormatVersion is the newest format of entries and snapshots that this
// release reads, and the one that it writes.
const FormatVersion = 1

var (
	// ErrDamaged marks stored or received bytes that fail their checks.
	ErrDamaged = errors.New("damaged")
	// ErrNewerFormat marks bytes that only a later release understands.
	ErrNewerFormat = errors.New("written by a newer version of allot; upgrade this node")
)

// Entry is the payload of one Raft log entry: the leader's clocks and every
// command that was waiting. An entry without commands only moves time on.
type Entry struct {
	// Time is cluster time, which runs leases, cooldowns and retry memory.
	Time time.Duration
	// Wall is the leader's wall clock. It is shown to people and decides nothing.
	Wall time.Time
	// Commands are results of [Command.Encode].
	Commands [][]byte
}

const (
	entryHeaderSize = 1 + 8 + 8
	checksumSize    = 4
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(data []byte) uint32 { return crc32.Checksum(data, castagnoli) }

// Append appends the entry's encoding to dst: the format version, both clocks
// in nanoseconds, each command behind its length, and a CRC-32C of all that.
func (e Entry) Append(dst []byte) []byte {
	start := len(dst)
	dst = append(dst, FormatVersion)
	dst = binary.BigEndian.AppendUint64(dst, uint64(e.Time))
	dst = binary.BigEndian.AppendUint64(dst, uint64(e.Wall.UnixNano()))
	for _, command := range e.Commands {
		dst = binary.AppendUvarint(dst, uint64(len(command)))
		dst = append(dst, command...)
	}
	return binary.BigEndian.AppendUint32(dst, checksum(dst[start:]))
}

// DecodeEntry reverses [Entry.Append]. The commands alias data.
func DecodeEntry(data []byte) (Entry, error) {
	if len(data) < entryHeaderSize+checksumSize {
		return Entry{}, fmt.Errorf("log entry is %w: only %d bytes long", ErrDamaged, len(data))
	}
	body, sum := data[:len(data)-checksumSize], data[len(data)-checksumSize:]
	if checksum(body) != binary.BigEndian.Uint32(sum) {
		return Entry{}, fmt.Errorf("log entry is %w: wrong checksum", ErrDamaged)
	}
	if body[0] != FormatVersion {
		return Entry{}, fmt.Errorf("log entry of format %d was %w", body[0], ErrNewerFormat)
	}
	entry := Entry{
		Time: time.Duration(binary.BigEndian.Uint64(body[1:])),
		Wall: time.Unix(0, int64(binary.BigEndian.Uint64(body[9:]))),
	}
	for rest := body[entryHeaderSize:]; len(rest) > 0; {
		size, n := binary.Uvarint(rest)
		if n <= 0 || size > uint64(len(rest)-n) {
			return Entry{}, fmt.Errorf("log entry is %w: a command runs past its end", ErrDamaged)
		}
		entry.Commands = append(entry.Commands, rest[n:n+int(size)])
		rest = rest[n+int(size):]
	}
	return entry, nil
}
