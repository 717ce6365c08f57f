package cluster

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	"github.com/hashicorp/raft"
)

const (
	snapshotBufferBytes    = 256 << 10
	maxSnapshotHeaderBytes = 16 << 20
)

type snapshotHeader struct {
	ClusterID string `json:"clusterId"`
	// LastCommand is here because Raft tells Restore no index.
	LastCommand uint64                  `json:"lastCommand"`
	Members     map[string]memberRecord `json:"members"`
	Format      uint64                  `json:"format,omitempty"`
}

func (r *replica) Snapshot() (raft.FSMSnapshot, error) {
	if r.broken != nil {
		return nil, r.broken
	}
	r.growth.snapshotted()
	header := snapshotHeader{ClusterID: r.clusterID(), LastCommand: r.applied.load(), Members: r.records(), Format: r.format()}
	return &snapshot{header: header, state: r.machine.Snapshot(), onFatal: r.onFatal, checkRoom: r.checkRoom}, nil
}

// Restore fails for good once it has failed. Raft would fall back on an older
// snapshot, and panic if the log no longer reaches back to it.
func (r *replica) Restore(source io.ReadCloser) error {
	if r.broken != nil {
		return r.broken
	}
	if err := r.restore(bufio.NewReaderSize(source, snapshotBufferBytes)); err != nil {
		return r.breakDown(fmt.Errorf("the snapshot cannot be restored: %w", err))
	}
	return nil
}

func (r *replica) restore(source io.Reader) error {
	var header snapshotHeader
	if err := readJSON(source, kindSnapshot, maxSnapshotHeaderBytes, &header); err != nil {
		return err
	}
	if err := r.checkCluster(header.ClusterID); err != nil {
		return err
	}
	if err := r.setFormat(header.Format); err != nil {
		return err
	}
	if err := r.machine.Restore(source); err != nil {
		return err
	}
	r.setRecords(header.Members)
	r.growth.snapshotted()
	r.applied.raise(header.LastCommand)
	return nil
}

// snapshot is a header frame followed by the state machine's own stream.
type snapshot struct {
	header    snapshotHeader
	state     io.WriterTo
	onFatal   func(error)
	checkRoom func() error // or nil
}

// Persist stops the node if a write fails. Raft would only log it, and let the log
// grow without bound.
func (s *snapshot) Persist(sink raft.SnapshotSink) error {
	if err := s.write(&roomyWriter{Writer: sink, checkRoom: s.checkRoom}); err != nil {
		if !errors.Is(err, errNoRoom) {
			s.onFatal(fmt.Errorf("a snapshot cannot be written: %w", err))
		}
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}

func (s *snapshot) write(sink io.Writer) error {
	w := bufio.NewWriterSize(sink, snapshotBufferBytes)
	if err := writeJSON(w, kindSnapshot, s.header); err != nil {
		return err
	}
	if _, err := s.state.WriteTo(w); err != nil {
		return err
	}
	return w.Flush()
}

func (*snapshot) Release() {}

// roomyWriter asks for room before each piece but the first, so that a small snapshot can free a full disk.
type roomyWriter struct {
	io.Writer
	checkRoom func() error
	begun     bool
}

func (w *roomyWriter) Write(data []byte) (int, error) {
	if w.begun && w.checkRoom != nil {
		if err := w.checkRoom(); err != nil {
			return 0, err
		}
	}
	w.begun = true
	return w.Writer.Write(data)
}
