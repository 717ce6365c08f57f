package fsm

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"time"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/internal/codec"
	"github.com/allot-ipam/allot/fsm/record"
)

// Entry is the payload of one Raft log entry: the leader's clocks and every
// command that was waiting. An entry without commands only moves time on.
type Entry struct {
	// Format is the cluster's, and says by which rules the entry is applied. No command may
	// need a newer one. Zero stands for [record.CommandFormat].
	Format uint64
	// Time is cluster time, which runs leases, cooldowns and retry memory.
	Time time.Duration
	// Wall is the leader's wall clock. It is shown to people and decides nothing.
	Wall time.Time
	// Memory is that of the smallest voter in bytes, or zero if it is not known. Format 1 lacks it.
	Memory int64
	// Commands are results of [command.Command.Encode].
	Commands [][]byte
}

func (e Entry) format() uint64 { return cmp.Or(e.Format, record.CommandFormat) }

const entryHeaderSize = 1 + 8 + 8

// Append appends the entry's encoding to dst: its format, both clocks
// in nanoseconds, the memory, each command behind its length, and a CRC-32C of all that.
func (e Entry) Append(dst []byte) []byte {
	start := len(dst)
	dst = append(dst, byte(e.format()))
	dst = binary.BigEndian.AppendUint64(dst, uint64(e.Time))
	dst = binary.BigEndian.AppendUint64(dst, uint64(e.Wall.UnixNano()))
	if e.format() > record.FirstFormat {
		dst = binary.AppendUvarint(dst, uint64(e.Memory))
	}
	for _, cmd := range e.Commands {
		cmd = command.InFormat(cmd, e.format())
		dst = binary.AppendUvarint(dst, uint64(len(cmd)))
		dst = append(dst, cmd...)
	}
	return binary.BigEndian.AppendUint32(dst, codec.Checksum(dst[start:]))
}

// DecodeEntry reverses [Entry.Append]. The commands alias data.
func DecodeEntry(data []byte) (Entry, error) {
	if len(data) < entryHeaderSize+codec.ChecksumSize {
		return Entry{}, fmt.Errorf("log entry is %w: only %d bytes long", codec.ErrDamaged, len(data))
	}
	body, sum := data[:len(data)-codec.ChecksumSize], data[len(data)-codec.ChecksumSize:]
	if codec.Checksum(body) != binary.BigEndian.Uint32(sum) {
		return Entry{}, fmt.Errorf("log entry is %w: wrong checksum", codec.ErrDamaged)
	}
	format := uint64(body[0])
	if format < record.FirstFormat {
		return Entry{}, fmt.Errorf("log entry is %w: it has no format", codec.ErrDamaged)
	}
	if format > record.CommandFormat {
		return Entry{}, fmt.Errorf("log entry of format %d was %w", format, codec.ErrNewerFormat)
	}
	entry := Entry{
		Format: format,
		Time:   time.Duration(binary.BigEndian.Uint64(body[1:])),
		Wall:   time.Unix(0, int64(binary.BigEndian.Uint64(body[9:]))),
	}
	rest := body[entryHeaderSize:]
	if format > record.FirstFormat {
		memory, n := binary.Uvarint(rest)
		if n <= 0 || memory > math.MaxInt64/8 {
			return Entry{}, fmt.Errorf("log entry is %w: its header is malformed", codec.ErrDamaged)
		}
		entry.Memory, rest = int64(memory), rest[n:]
	}
	for len(rest) > 0 {
		size, n := binary.Uvarint(rest)
		if n <= 0 || size > uint64(len(rest)-n) {
			return Entry{}, fmt.Errorf("log entry is %w: a command runs past its end", codec.ErrDamaged)
		}
		entry.Commands = append(entry.Commands, rest[n:n+int(size)])
		rest = rest[n+int(size):]
	}
	return entry, nil
}
