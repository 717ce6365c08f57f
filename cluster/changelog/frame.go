package changelog

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/fxamacker/cbor/v2"
)

// A segment is a row of frames:
//
//	length of the rest (4 bytes)  CRC-32C of the rest (4 bytes)  kind  body
//
// It begins with a header. Items follow, each run of them ended by a mark that says how far they reach. Once it is
// sealed, the pages of its index, its summary and a trailer come last.
const (
	kindHeader  = 'h'
	kindItem    = 'i'
	kindMark    = 'm'
	kindPage    = 'p'
	kindSummary = 's'
	kindTrailer = 't' // the offset of the summary

	frameOverhead = 4 + 4 + 1
	trailerBytes  = frameOverhead + 8
	maxFrameBytes = 16 << 20
	version       = 1
)

var errDamaged = errors.New("damaged")

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

type header struct {
	Version int      `cbor:"1,keyasint"`
	After   Position `cbor:"2,keyasint"`
}

type mark struct {
	UpTo   Position `cbor:"1,keyasint"`
	Floors []floor  `cbor:"2,keyasint,omitempty"`
}

// appendFrame appends a frame whose body is what fill appends.
func appendFrame(dst []byte, kind byte, fill func([]byte) []byte) []byte {
	start := len(dst)
	dst = fill(append(dst, 0, 0, 0, 0, 0, 0, 0, 0, kind))
	binary.BigEndian.PutUint32(dst[start:], uint32(len(dst)-start-8))
	binary.BigEndian.PutUint32(dst[start+4:], crc32.Checksum(dst[start+8:], castagnoli))
	return dst
}

func appendCBOR(dst []byte, kind byte, value any) []byte {
	body, _ := cbor.Marshal(value) // plain data
	return appendFrame(dst, kind, func(dst []byte) []byte { return append(dst, body...) })
}

// readFrame returns io.EOF only at the very end. An error of the disk is passed on as it is.
func readFrame(r io.Reader) (kind byte, body []byte, err error) {
	var head [8]byte
	if _, err = io.ReadFull(r, head[:]); err == nil {
		length := binary.BigEndian.Uint32(head[:])
		if length == 0 || length > maxFrameBytes {
			return 0, nil, fmt.Errorf("%w: a frame has no proper length", errDamaged)
		}
		body = make([]byte, length)
		if _, err = io.ReadFull(r, body); errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
	}
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return 0, nil, fmt.Errorf("%w: a frame is cut short", errDamaged)
	case err != nil:
		return 0, nil, err
	case crc32.Checksum(body, castagnoli) != binary.BigEndian.Uint32(head[4:]):
		return 0, nil, fmt.Errorf("%w: a frame fails its checksum", errDamaged)
	}
	return body[0], body[1:], nil
}

// frameAt reads the body of a frame that must be there. One of the usual size takes a single read.
func frameAt(file io.ReaderAt, offset int64, want byte, usualBytes int) ([]byte, error) {
	kind, body, err := readFrame(bufio.NewReaderSize(io.NewSectionReader(file, offset, maxFrameBytes+8), usualBytes))
	if errors.Is(err, io.EOF) || err == nil && kind != want {
		return nil, fmt.Errorf("%w: a frame is missing at byte %d", errDamaged, offset)
	}
	return body, err
}

func decodeCBOR(body []byte, value any) error {
	if err := cbor.Unmarshal(body, value); err != nil {
		return fmt.Errorf("%w: %w", errDamaged, err)
	}
	return nil
}

func appendItem(dst []byte, it *Item) []byte {
	return appendFrame(dst, kindItem, func(dst []byte) []byte {
		account := uint64(len(it.Account.Name)) << 1
		if it.Account.Brief {
			account++
		}
		for _, n := range [...]uint64{it.Revision, it.Index, uint64(it.Seq), uint64(it.Wall), account, uint64(len(it.Keys))} {
			dst = binary.AppendUvarint(dst, n)
		}
		dst = append(dst, it.Account.Name...)
		for _, key := range it.Keys {
			dst = binary.BigEndian.AppendUint64(dst, key)
		}
		return append(dst, it.Data...)
	})
}

// decodeItem reverses appendItem. The item's data aliases body.
func decodeItem(body []byte) (Item, error) {
	var n [6]uint64
	for i := range n {
		var size int
		if n[i], size = binary.Uvarint(body); size <= 0 {
			return Item{}, fmt.Errorf("%w: an item is cut short", errDamaged)
		}
		body = body[size:]
	}
	name, keys := n[4]>>1, n[5]
	if name > uint64(len(body)) || keys > (uint64(len(body))-name)/8 {
		return Item{}, fmt.Errorf("%w: an item is cut short", errDamaged)
	}
	it := Item{
		Position: Position{Revision: n[0], Index: n[1], Seq: uint32(n[2])}, Wall: int64(n[3]),
		Account: Account{Name: string(body[:name]), Brief: n[4]&1 == 1}, Keys: make([]uint64, keys), Data: body[name+8*keys:],
	}
	for i := range it.Keys {
		it.Keys[i] = binary.BigEndian.Uint64(body[int(name)+8*i:])
	}
	return it, nil
}
