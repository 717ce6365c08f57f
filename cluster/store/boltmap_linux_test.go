package store

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/raft"
)

// residentKiB returns how much of a mapped file is in this process.
func residentKiB(t *testing.T, path string) (size int) {
	maps, err := os.ReadFile("/proc/self/smaps")
	check(t, err)
	_, mapping, _ := strings.Cut(string(maps), path+"\n")
	_, field, _ := strings.Cut(mapping, "\nRss:")
	_, err = fmt.Sscan(field, &size)
	check(t, err)
	return size
}

func TestALongLogDoesNotStayResident(t *testing.T) {
	const count, entryBytes, mostKiB = 256, 256 << 10, 24 << 10
	dir, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	s := open(t, dir, Options{})
	wantSmall := func(after string) {
		if size := residentKiB(t, filepath.Join(dir, databaseFile)); size > mostKiB {
			t.Errorf("%d KiB are resident after %s", size, after)
		}
	}
	for index := uint64(1); index <= count; index += 4 {
		check(t, s.Log().StoreLogs(entries(index, index+3, 1, entryBytes)))
	}
	wantSmall("writing")
	s = reopen(t, s)
	wantSmall("opening")
	for index := range uint64(count) {
		check(t, s.Log().GetLog(index+1, new(raft.Log)))
	}
	wantSmall("reading")
}
