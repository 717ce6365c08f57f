//go:build !linux

package faults

import (
	"errors"
	"os"
)

// Isolate returns false: the privileged faults need Linux.
func Isolate() (privileged bool, err error) { return false, nil }

func isolated() bool { return false }

func reserve(*os.File, int64) error { return errors.ErrUnsupported }
