package fsm

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"iter"
	"slices"
)

// A snapshot is snapshotMagic, snapshotVersion in one byte, and frames. A
// frame is a 32-bit length, that many bytes of whole records, and a CRC-32C of
// everything so far but earlier checksums, which also exposes frames that were
// dropped or swapped. An empty frame ends the snapshot.
const (
	snapshotMagic = "allot state\n"
	// snapshotVersion is that of the frames. A record that a release does not know stops it by itself.
	snapshotVersion = 1
	frameTarget     = 64 << 10
	frameLimit      = 64 << 20
)

// frames packs records into pieces of about frameTarget bytes. Each is valid
// until the next.
func frames(sources ...iter.Seq[record]) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		var frame bytes.Buffer
		// One for all, or the garbage would start a collection, which holds up writes.
		var r record
		for _, records := range sources {
			for r = range records {
				if err := encoder.MarshalToBuffer(&r, &frame); err != nil {
					panic(err)
				}
				if frame.Len() >= frameTarget {
					if !yield(frame.Bytes()) {
						return
					}
					frame.Reset()
				}
			}
		}
		if frame.Len() > 0 {
			yield(frame.Bytes())
		}
	}
}

// Hash digests the records, so two replicas at one revision have one hash.
// Cluster time and the retry memory move without the revision, and are left out.
func (s *State) Hash() [sha256.Size]byte {
	digest := sha256.New()
	for frame := range frames(s.revisedRecords) {
		digest.Write(frame)
	}
	return [sha256.Size]byte(digest.Sum(nil))
}

// WriteTo streams a frozen state as a snapshot.
func (s *State) WriteTo(w io.Writer) (int64, error) {
	out := append([]byte(snapshotMagic), snapshotVersion)
	var written int64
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
	for frame := range frames(s.revisedRecords, s.timedRecords) {
		if err := write(frame); err != nil {
			return written, err
		}
	}
	err := write(nil)
	return written, err
}

// ReadSnapshot reads all of r, and returns the state only if it is whole and sound.
func ReadSnapshot(r io.Reader) (*State, error) {
	in := snapshotReader{r: r}
	s, err := in.state()
	if err != nil {
		return nil, fmt.Errorf("snapshot %w", err)
	}
	return s, nil
}

type snapshotReader struct {
	r      io.Reader
	sum    uint32
	buffer []byte
}

func (in *snapshotReader) state() (*State, error) {
	if err := in.header(); err != nil {
		return nil, err
	}
	s := newState()
	var shared names
	for {
		frame, err := in.frame()
		if err != nil {
			return nil, err
		}
		if len(frame) == 0 {
			s.finishLoading()
			return s, in.end()
		}
		if err := s.loadFrame(frame, &shared); err != nil {
			return nil, err
		}
	}
}

func (s *State) loadFrame(frame []byte, shared *names) (err error) {
	var r record
	for len(frame) > 0 {
		r = record{}
		if frame, err = decodeFirst(frame, &r); err != nil {
			return err
		}
		if r.Format > CommandFormat {
			return fmt.Errorf("of command format %d was %w", r.Format, ErrNewerFormat)
		}
		if a := r.Allocation; a != nil {
			a.Tenant, a.By = shared.share(a.Tenant), shared.share(a.By)
		}
		if err := s.load(&r); err != nil {
			return fmt.Errorf("is %w: %w", ErrDamaged, err)
		}
	}
	return nil
}

// read returns the next size bytes, which are valid until the next call.
func (in *snapshotReader) read(size int) ([]byte, error) {
	in.buffer = slices.Grow(in.buffer[:0], size)[:size]
	switch _, err := io.ReadFull(in.r, in.buffer); {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return nil, fmt.Errorf("is %w: it is cut short", ErrDamaged)
	case err != nil:
		return nil, fmt.Errorf("could not be read: %w", err)
	}
	return in.buffer, nil
}

func (in *snapshotReader) header() error {
	header, err := in.read(len(snapshotMagic) + 1)
	if err != nil {
		return err
	}
	switch version := header[len(snapshotMagic)]; {
	case !bytes.HasPrefix(header, []byte(snapshotMagic)) || version == 0:
		return fmt.Errorf("is %w: it does not begin as one should", ErrDamaged)
	case version > snapshotVersion:
		return fmt.Errorf("of format %d was %w", version, ErrNewerFormat)
	}
	in.sum = checksum(header)
	return nil
}

func (in *snapshotReader) frame() ([]byte, error) {
	length, err := in.read(4)
	if err != nil {
		return nil, err
	}
	in.sum = crc32.Update(in.sum, castagnoli, length)
	size := binary.BigEndian.Uint32(length)
	if size > frameLimit {
		return nil, fmt.Errorf("is %w: a frame claims %d bytes", ErrDamaged, size)
	}
	frame, err := in.read(int(size) + checksumSize)
	if err != nil {
		return nil, err
	}
	if in.sum = crc32.Update(in.sum, castagnoli, frame[:size]); in.sum != binary.BigEndian.Uint32(frame[size:]) {
		return nil, fmt.Errorf("is %w: wrong checksum", ErrDamaged)
	}
	return frame[:size], nil
}

func (in *snapshotReader) end() error {
	switch n, err := io.CopyN(io.Discard, in.r, 1); {
	case n > 0:
		return fmt.Errorf("is %w: bytes follow its end", ErrDamaged)
	case !errors.Is(err, io.EOF):
		return fmt.Errorf("could not be read: %w", err)
	}
	return nil
}
