//go:build !linux

package store

func unmapPages(_, _ uintptr) {}
