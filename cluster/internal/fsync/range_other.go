//go:build !linux

package fsync

import "os"

func writeOut(*os.File, int64, int64) error { return nil }
