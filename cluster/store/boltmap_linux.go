package store

import "golang.org/x/sys/unix"

// unmapPages takes the pages of a shared file mapping out of the process. They stay in the kernel's cache.
func unmapPages(address, length uintptr) {
	_, _, _ = unix.Syscall(unix.SYS_MADVISE, address, length, unix.MADV_DONTNEED) // A failure costs only memory.
}
