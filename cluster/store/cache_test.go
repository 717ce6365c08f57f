package store

import (
	"runtime"
	"testing"
	"weak"

	"github.com/hashicorp/raft"
)

func TestTheCacheDoesNotKeepWhatSurroundsAnEntry(t *testing.T) {
	s := open(t, t.TempDir(), Options{})
	future := &struct {
		entry    raft.Log
		response *[1 << 10]byte
	}{raft.Log{Index: 1, Term: 1, Data: []byte("command")}, new([1 << 10]byte)}
	response := weak.Make(future.response)
	check(t, s.Log().StoreLog(&future.entry))
	runtime.GC()
	if response.Value() != nil {
		t.Error("the response is still in memory")
	}
	var got raft.Log
	if check(t, s.Log().GetLog(1, &got)); string(got.Data) != "command" {
		t.Errorf("the entry holds %q", got.Data)
	}
}
