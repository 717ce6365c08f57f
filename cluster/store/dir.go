package store

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/allot-ipam/allot/cluster/internal/fsync"
)

const (
	// A directory begins at firstFormat, and follows its cluster's command format up to
	// formatVersion. So the last release can open it for as long as it could be a member.
	firstFormat   = 1
	formatVersion = 2

	identityFile = "node-id"
	// draftFile is the identity file until creation is complete. While it
	// exists no node has ever run here, so whatever lies beside it is ours
	// to discard.
	draftFile = identityFile + ".creating"
	// raisedFile is the next identity file, until it is complete.
	raisedFile   = identityFile + ".raising"
	databaseFile = "raft.db"
	snapshotsDir = "snapshots"

	// identityLayout and the checksum line after it must stay the same in
	// every format, so that an old program can tell "newer" from "damaged".
	identityLayout = "allot data directory\nformat %d\nnode %s\n"

	directoryMode = 0o700
	fileMode      = 0o600
)

// lockDirectory creates dir if need be and locks it until the file is closed.
// The lock is on the directory itself, so taking it leaves no trace.
func lockDirectory(dir string) (*os.File, error) {
	if err := makeDirectory(filepath.Clean(dir)); err != nil {
		return nil, err
	}
	lock, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		_ = lock.Close()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, ErrLocked
		}
		return nil, fmt.Errorf("cannot lock it: %w; choose a --data-dir on a local file system", err)
	}
	return lock, nil
}

// makeDirectory is os.MkdirAll with each new name made durable.
func makeDirectory(dir string) error {
	info, err := os.Stat(dir)
	if err == nil {
		if !info.IsDir() {
			return fmt.Errorf("%s is not a directory; %w", dir, ErrWrongPlace)
		}
		return nil
	}
	parent := filepath.Dir(dir)
	if absent := errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR); !absent || parent == dir {
		return err
	}
	if err := makeDirectory(parent); err != nil {
		return err
	}
	if err := os.Mkdir(dir, directoryMode); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return fsync.Path(parent)
}

func loadOrCreateIdentity(dir string, o Options) (string, error) {
	text, err := os.ReadFile(filepath.Join(dir, identityFile))
	if err == nil {
		_, nodeID, err := parseIdentity(string(text))
		return nodeID, err
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	if err := requireUnused(dir); err != nil {
		return "", err
	}
	if err := os.Chmod(dir, directoryMode); err != nil {
		// A mounted volume is often writable but not ours.
		o.Logger.Warn("cannot make the data directory private", "error", err)
	}
	var random [16]byte
	_, _ = rand.Read(random[:]) // Documented never to fail.
	nodeID := hex.EncodeToString(random[:])
	if err := create(dir, nodeID, o); err != nil {
		return "", err
	}
	o.Logger.Info("created the data directory", "dir", dir, "id", nodeID)
	return nodeID, nil
}

// requireUnused accepts a directory without an identity only if it is empty
// or holds the remains of an interrupted creation.
func requireUnused(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	interrupted := slices.Contains(names, draftFile)
	if !interrupted && slices.Contains(names, databaseFile) {
		return damaged("it has %s but no %s", databaseFile, identityFile)
	}
	for _, name := range names {
		if name != "lost+found" && name != draftFile && name != databaseFile {
			return fmt.Errorf("it is not empty (it holds %q) and is not an allot data directory; %w", name, ErrWrongPlace)
		}
	}
	return nil
}

// create fills an unused directory. The final rename is the commit point: an
// identity file never exists without a complete database beside it.
func create(dir, nodeID string, o Options) error {
	draft, path := filepath.Join(dir, draftFile), filepath.Join(dir, databaseFile)
	if err := os.WriteFile(draft, []byte(formatIdentity(firstFormat, nodeID)), fileMode); err != nil {
		return err
	}
	if err := errors.Join(fsync.Path(draft), fsync.Path(dir)); err != nil {
		return err
	}
	if err := os.RemoveAll(path); err != nil {
		return err
	}
	if err := createDatabase(path, nodeID, &guard{stuckAfter: o.StuckAfter}); err != nil {
		return err
	}
	if err := fsync.Path(dir); err != nil {
		return err
	}
	if err := os.Rename(draft, filepath.Join(dir, identityFile)); err != nil {
		return err
	}
	return fsync.Path(dir)
}

// RaiseFormat durably marks the directory, so that a release which does not know that
// command format refuses to open it. It never lowers the mark.
func (s *Store) RaiseFormat(format uint64) error {
	if format > formatVersion {
		return fmt.Errorf("a data directory cannot be of format %d: this build knows only %d", format, formatVersion)
	}
	return s.db.exclusively(func() error {
		return s.db.guard.write(identityFile, func() error { return raiseIdentity(s.lock.Name(), int(format)) })
	})
}

func raiseIdentity(dir string, format int) error {
	path, next := filepath.Join(dir, identityFile), filepath.Join(dir, raisedFile)
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	version, nodeID, err := parseIdentity(string(text))
	if err != nil || version >= format {
		return err
	}
	if err := os.WriteFile(next, []byte(formatIdentity(format, nodeID)), fileMode); err != nil {
		return err
	}
	if err := fsync.Path(next); err != nil {
		return err
	}
	if err := os.Rename(next, path); err != nil {
		return err
	}
	return fsync.Path(dir)
}

func formatIdentity(version int, nodeID string) string {
	text := fmt.Sprintf(identityLayout, version, nodeID)
	return fmt.Sprintf("%schecksum %08x\n", text, checksum(0, []byte(text)))
}

func parseIdentity(text string) (version int, nodeID string, err error) {
	_, err = fmt.Sscanf(text, identityLayout, &version, &nodeID)
	if err != nil || text != formatIdentity(version, nodeID) {
		return 0, "", damaged("%s fails its checksum", identityFile)
	}
	if version > formatVersion {
		return 0, "", fmt.Errorf("%w (format %d; this one reads format %d)", ErrNewerFormat, version, formatVersion)
	}
	return version, nodeID, nil
}
