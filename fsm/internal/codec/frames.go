package codec

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"iter"
	"slices"
)

// A stream of frames begins with a header. A frame is a 32-bit length, that many bytes of whole items,
// and a CRC-32C of everything so far but earlier checksums, which also exposes frames that were dropped
// or swapped. An empty frame ends the stream.
const (
	frameTarget = 64 << 10
	frameLimit  = 64 << 20
	// ChecksumSize is the length of a stored [Checksum].
	ChecksumSize = 4
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Checksum returns the CRC-32C.
func Checksum(data []byte) uint32 { return crc32.Checksum(data, castagnoli) }

// An item is a CBOR map of one pair: a number that says what it is, and the value. These are the
// first bytes of such a map, and of a number from 24 to 255. A lower number is its own byte.
const mapOfOne, byteFollows = 0xa1, 24

// Frames packs numbered values into pieces of about frameTarget bytes. Each is valid until the next.
func Frames(items iter.Seq2[uint8, any]) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		var frame bytes.Buffer
		for number, value := range items {
			if frame.WriteByte(mapOfOne); number >= byteFollows {
				frame.WriteByte(byteFollows)
			}
			frame.WriteByte(number)
			if Must(0, encoder.MarshalToBuffer(value, &frame)); frame.Len() >= frameTarget {
				if !yield(frame.Bytes()) {
					return
				}
				frame.Reset()
			}
		}
		if frame.Len() > 0 {
			yield(frame.Bytes())
		}
	}
}

// CutItemNumber returns the number of the item that a frame begins with, and the frame from its value on.
func CutItemNumber(frame []byte) (number uint8, rest []byte, err error) {
	switch {
	case len(frame) < 3 || frame[0] != mapOfOne || frame[1] > byteFollows:
		return 0, nil, fmt.Errorf("is %w: an item is malformed", ErrDamaged)
	case frame[1] == byteFollows:
		return frame[2], frame[3:], nil
	}
	return frame[1], frame[2:], nil
}

// WriteFrames writes a whole stream, whose header is magic and version.
func WriteFrames(w io.Writer, magic string, version byte, frames iter.Seq[[]byte]) (written int64, err error) {
	out := append([]byte(magic), version)
	var sum uint32
	write := func(frame []byte) error {
		if len(frame) > frameLimit {
			return fmt.Errorf("a record of %d bytes would make the snapshot unreadable", len(frame))
		}
		out = append(binary.BigEndian.AppendUint32(out, uint32(len(frame))), frame...)
		sum = crc32.Update(sum, castagnoli, out)
		n, err := w.Write(binary.BigEndian.AppendUint32(out, sum))
		written, out = written+int64(n), out[:0]
		return err
	}
	for frame := range frames {
		if err := write(frame); err != nil {
			return written, err
		}
	}
	err = write(nil)
	return written, err
}

// ReadFrames reads all of r, and gives use each frame that is sound. Its errors read on from the stream's name.
func ReadFrames(r io.Reader, magic string, version byte, use func(frame []byte) error) error {
	in := frameReader{r: r}
	if err := in.header(magic, version); err != nil {
		return err
	}
	for {
		frame, err := in.frame()
		if err == nil && len(frame) == 0 {
			return in.end()
		}
		if err == nil {
			err = use(frame)
		}
		if err != nil {
			return err
		}
	}
}

type frameReader struct {
	r      io.Reader
	sum    uint32
	buffer []byte
}

// read returns the next size bytes, which are valid until the next call.
func (in *frameReader) read(size int) ([]byte, error) {
	in.buffer = slices.Grow(in.buffer[:0], size)[:size]
	switch _, err := io.ReadFull(in.r, in.buffer); {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return nil, fmt.Errorf("is %w: it is cut short", ErrDamaged)
	case err != nil:
		return nil, fmt.Errorf("could not be read: %w", err)
	}
	return in.buffer, nil
}

func (in *frameReader) header(magic string, newest byte) error {
	header, err := in.read(len(magic) + 1)
	if err != nil {
		return err
	}
	switch version := header[len(magic)]; {
	case !bytes.HasPrefix(header, []byte(magic)) || version == 0:
		return fmt.Errorf("is %w: it does not begin as one should", ErrDamaged)
	case version > newest:
		return fmt.Errorf("of format %d was %w", version, ErrNewerFormat)
	}
	in.sum = Checksum(header)
	return nil
}

func (in *frameReader) frame() ([]byte, error) {
	length, err := in.read(4)
	if err != nil {
		return nil, err
	}
	in.sum = crc32.Update(in.sum, castagnoli, length)
	size := binary.BigEndian.Uint32(length)
	if size > frameLimit {
		return nil, fmt.Errorf("is %w: a frame claims %d bytes", ErrDamaged, size)
	}
	frame, err := in.read(int(size) + ChecksumSize)
	if err != nil {
		return nil, err
	}
	if in.sum = crc32.Update(in.sum, castagnoli, frame[:size]); in.sum != binary.BigEndian.Uint32(frame[size:]) {
		return nil, fmt.Errorf("is %w: wrong checksum", ErrDamaged)
	}
	return frame[:size], nil
}

func (in *frameReader) end() error {
	switch n, err := io.CopyN(io.Discard, in.r, 1); {
	case n > 0:
		return fmt.Errorf("is %w: bytes follow its end", ErrDamaged)
	case !errors.Is(err, io.EOF):
		return fmt.Errorf("could not be read: %w", err)
	}
	return nil
}
