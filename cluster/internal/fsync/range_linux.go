package fsync

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// writeOut hands a part of a file to the disk, and waits for that. It makes nothing durable. An error of the disk must be
// heeded, since a later sync would not tell of it again.
func writeOut(file *os.File, offset, length int64) error {
	raw, err := file.SyscallConn()
	if err != nil {
		return err
	}
	const andWait = unix.SYNC_FILE_RANGE_WAIT_BEFORE | unix.SYNC_FILE_RANGE_WRITE | unix.SYNC_FILE_RANGE_WAIT_AFTER
	if raw.Control(func(fd uintptr) { err = unix.SyncFileRange(int(fd), offset, length, andWait) }) != nil {
		return os.ErrClosed
	}
	if errors.Is(err, errors.ErrUnsupported) || errors.Is(err, unix.EPERM) || errors.Is(err, unix.EINVAL) || errors.Is(err, unix.EINTR) {
		return nil // A sandbox may not offer the call, and the sync does its work.
	}
	return os.NewSyscallError("sync_file_range", err)
}
