package serve

import (
	"io/fs"
	"math"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

func systemMemory() int64 {
	var info syscall.Sysinfo_t
	_ = syscall.Sysinfo(&info) // It fails only for a bad pointer.
	return min(int64(info.Totalram)*int64(info.Unit), cgroupMemory(os.DirFS("/")))
}

// cgroupMemory returns the least limit of this process's control group and those above it, in either version.
func cgroupMemory(root fs.FS) int64 {
	least := int64(math.MaxInt64)
	groups, _ := fs.ReadFile(root, "proc/self/cgroup")
	for line := range strings.Lines(string(groups)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) < 3 {
			continue
		}
		mount, files := "sys/fs/cgroup", []string{"memory.max", "memory.high"}
		if slices.Contains(strings.Split(fields[1], ","), "memory") {
			mount, files = "sys/fs/cgroup/memory", []string{"memory.limit_in_bytes"}
		} else if fields[1] != "" {
			continue
		}
		// In a container only the end of this path may be mounted, as the root.
		for group, last := path.Clean("/"+fields[2]), ""; group != last; group, last = path.Dir(group), group {
			for _, file := range files {
				text, _ := fs.ReadFile(root, path.Join(mount, group, file))
				if limit, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64); err == nil {
					least = min(least, limit)
				}
			}
		}
	}
	return least
}
