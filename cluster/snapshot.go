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
	header := snapshotHeader{ClusterID: r.clusterID(), LastCommand: r.applied.load(), Members: r.records(), Format: r.format()}
	return &snapshot{header: header, state: r.machine.Snapshot(), onFatal: r.onFatal}, nil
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
	r.applied.raise(header.LastCommand)
	return nil
}

// snapshot is a header frame followed by the state machine's own stream.
type snapshot struct {
	header  snapshotHeader
	state   io.WriterTo
	onFatal func(error)
}

// Persist stops the node if it fails. Raft would only log it, and let the log
// grow without bound.
func (s *snapshot) Persist(sink raft.SnapshotSink) error {
	if err := s.write(sink); err != nil {
		s.onFatal(fmt.Errorf("a snapshot cannot be written: %w", err))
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
