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
