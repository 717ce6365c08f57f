package contexts

import (
	"fmt"
	"sync"
	"testing"
)

func TestConcurrentUpdatesAreAllKept(t *testing.T) {
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	const writers = 16
	var all sync.WaitGroup
	for i := range writers {
		all.Go(func() {
			err := Update(func(f *File) error {
				f.Contexts[fmt.Sprint("c", i)] = Context{Servers: []string{"node:7420"}}
				return nil
			})
			if err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	if f, err := Load(); err != nil || len(f.Contexts) != writers {
		t.Errorf("got %v, %v; want %d contexts", f, err, writers)
	}
}
