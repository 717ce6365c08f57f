package fsm

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"time"
)

var (
	// ErrDamaged marks stored or received bytes that fail their checks.
	ErrDamaged = errors.New("damaged")
	// ErrNewerFormat marks bytes that only a later release understands.
	ErrNewerFormat = errors.New("written by a newer version of allot; upgrade this node")
)

// Entry is the payload of one Raft log entry: the leader's clocks and every
// command that was waiting. An entry without commands only moves time on.
type Entry struct {
	// Format is the cluster's, and says by which rules the entry is applied. No command may
	// need a newer one. Zero stands for [CommandFormat].
	Format uint64
	// Time is cluster time, which runs leases, cooldowns and retry memory.
	Time time.Duration
	// Wall is the leader's wall clock. It is shown to people and decides nothing.
	Wall time.Time
	// Memory is that of the smallest voter in bytes, or zero if it is not known. Format 1 lacks it.
	Memory int64
	// Commands are results of [Command.Encode].
	Commands [][]byte
}

func (e Entry) format() uint64 { return cmp.Or(e.Format, CommandFormat) }

const (
	entryHeaderSize = 1 + 8 + 8
	checksumSize    = 4
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(data []byte) uint32 { return crc32.Checksum(data, castagnoli) }

// Append appends the entry's encoding to dst: its format, both clocks
// in nanoseconds, the memory, each command behind its length, and a CRC-32C of all that.
func (e Entry) Append(dst []byte) []byte {
	start := len(dst)
	dst = append(dst, byte(e.format()))
	dst = binary.BigEndian.AppendUint64(dst, uint64(e.Time))
	dst = binary.BigEndian.AppendUint64(dst, uint64(e.Wall.UnixNano()))
	if e.format() > firstFormat {
		dst = binary.AppendUvarint(dst, uint64(e.Memory))
	}
	for _, command := range e.Commands {
		command = InFormat(command, e.format())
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
	format := uint64(body[0])
	if format < firstFormat {
		return Entry{}, fmt.Errorf("log entry is %w: it has no format", ErrDamaged)
	}
	if format > CommandFormat {
		return Entry{}, fmt.Errorf("log entry of format %d was %w", format, ErrNewerFormat)
	}
	entry := Entry{
		Format: format,
		Time:   time.Duration(binary.BigEndian.Uint64(body[1:])),
		Wall:   time.Unix(0, int64(binary.BigEndian.Uint64(body[9:]))),
	}
	rest := body[entryHeaderSize:]
	if format > firstFormat {
		memory, n := binary.Uvarint(rest)
		if n <= 0 || memory > math.MaxInt64/8 {
			return Entry{}, fmt.Errorf("log entry is %w: its header is malformed", ErrDamaged)
		}
		entry.Memory, rest = int64(memory), rest[n:]
	}
	for len(rest) > 0 {
		size, n := binary.Uvarint(rest)
		if n <= 0 || size > uint64(len(rest)-n) {
			return Entry{}, fmt.Errorf("log entry is %w: a command runs past its end", ErrDamaged)
		}
		entry.Commands = append(entry.Commands, rest[n:n+int(size)])
		rest = rest[n+int(size):]
	}
	return entry, nil
}
