package store

import (
	"os"
	"syscall"
)

// Space is the room on the data directory's file system, in bytes.
type Space struct {
	Total, Available int64
	// Reusable is what the log has freed inside its own file.
	Reusable int64
	// Snapshot is the size of the current one.
	Snapshot int64
}

// Space measures the room.
func (s *Store) Space() (Space, error) {
	var fs syscall.Statfs_t
	if err := syscall.Statfs(s.snapshots.dir, &fs); err != nil {
		return Space{}, err
	}
	block := uint64(fs.Bsize)
	space := Space{Total: int64(fs.Blocks * block), Available: int64(fs.Bavail * block), Reusable: int64(s.db.bolt.Stats().FreeAlloc)}
	if id := s.snapshots.current().ID; id != "" {
		state, err := os.Stat(s.snapshots.path(id, snapshotStateFile))
		if err != nil {
			return Space{}, err
		}
		space.Snapshot = state.Size()
	}
	return space, nil
}
