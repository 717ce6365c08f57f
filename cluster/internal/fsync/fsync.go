// Package fsync makes what is on disk last.
package fsync

import (
	"errors"
	"os"
)

// Path syncs a file, or the entries of a directory.
func Path(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// StepBytes is how much work in the background should give the disk at a time. The Raft log's next sync waits for it.
const StepBytes = 1 << 20

// InSteps syncs a file of which much may be unwritten, and lets other syncs in between.
func InSteps(file *os.File) error {
	info, err := file.Stat()
	for offset := int64(0); err == nil && offset+StepBytes < info.Size(); offset += StepBytes {
		err = writeOut(file, offset, StepBytes)
	}
	if err != nil {
		return err
	}
	return file.Sync()
}
