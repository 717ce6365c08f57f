package server

import (
	"compress/gzip"
	"io"
	"time"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/fsm/record"
	"github.com/allot-ipam/allot/rpc/server/internal/apierr"
)

// The manual states each of these.
const (
	maxBodyBytes   = 4 << 20
	maxHeaderBytes = 64 << 10
	maxFrameBytes  = 16 << 10 // of HTTP/2; each connection keeps a buffer for its largest frame
	publicBytes    = 32 << 20 // for all calls that need no credential
	headerTimeout  = 10 * time.Second
	bodyTimeout    = 30 * time.Second
	replyTimeout   = 60 * time.Second

	maxClaimWait      = 20 * time.Second
	maxOperations     = 1024
	maxBatchAddresses = 16384
)

// What a call is reckoned to take of the node's memory, beyond what any call does.
const (
	smallBodyBytes = 2 << 10
	decodedPerByte = 8
	maxInflation   = 1032 // the most that gzip makes of one byte
)

func bodyTooLarge() *apierr.Error {
	return apierr.New(connect.CodeInvalidArgument, record.ReasonBodyTooLarge,
		"the request is larger than the limit of %d MiB; send less in one call", maxBodyBytes>>20)
}

// boundedReader fails past maxBodyBytes. Connect's own limit would answer
// resource_exhausted, which invites a retry, and would inflate a gzip bomb to its
// end just to report its size.
type boundedReader struct {
	io.ReadCloser
	read int
	// refuse is told how much has been read so far.
	refuse func(read int) error
}

func (b *boundedReader) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.read += n
	if err := b.refuse(b.read); err != nil {
		return 0, err
	}
	return n, err
}

type boundedGzip struct {
	boundedReader
	gzip gzip.Reader
}

func (b *boundedGzip) Reset(r io.Reader) error {
	b.boundedReader = boundedReader{ReadCloser: &b.gzip, refuse: func(read int) error {
		if read > maxBodyBytes {
			return bodyTooLarge()
		}
		return nil
	}}
	return b.gzip.Reset(r)
}

func boundedMessages() []connect.HandlerOption {
	return []connect.HandlerOption{
		connect.WithCompression("gzip",
			func() connect.Decompressor { return new(boundedGzip) },
			func() connect.Compressor { return gzip.NewWriter(io.Discard) }),
		// Compressing a small reply costs more than sending it.
		connect.WithCompressMinBytes(32 << 10),
	}
}
