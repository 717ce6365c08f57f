package serve

import (
	"math"
	"testing"
	"testing/fstest"
)

func TestTheLeastLimitOfAnyEnclosingControlGroupCounts(t *testing.T) {
	for want, files := range map[int64]map[string]string{
		math.MaxInt64: {"proc/self/cgroup": "0::/a\n", "sys/fs/cgroup/a/memory.max": "max\n"},
		1:             {"proc/self/cgroup": "0::/a/b\n", "sys/fs/cgroup/a/memory.max": "1\n", "sys/fs/cgroup/a/b/memory.max": "9\n"},
		2:             {"proc/self/cgroup": "0::/\n", "sys/fs/cgroup/memory.max": "9\n", "sys/fs/cgroup/memory.high": "2\n"},
		3:             {"proc/self/cgroup": "5:cpu:/x\n4:memory:/docker/x\n", "sys/fs/cgroup/memory/memory.limit_in_bytes": "3\n"},
	} {
		root := fstest.MapFS{}
		for name, text := range files {
			root[name] = &fstest.MapFile{Data: []byte(text)}
		}
		if got := cgroupMemory(root); got != want {
			t.Errorf("%v: got %d, want %d", files, got, want)
		}
	}
}
