package serve

import (
	"math"

	"golang.org/x/sys/unix"
)

func systemMemory() int64 {
	bytes, err := unix.SysctlUint64("hw.memsize")
	if err != nil {
		return math.MaxInt64 / 8
	}
	return int64(bytes)
}
