package serve

import (
	"context"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/allot-ipam/allot/fsm"
)

// giveBackMemory returns to the system what a burst of writes has left behind, once the
// node is quiet. An idle Go program would keep it for many minutes.
func giveBackMemory(ctx context.Context, machine *fsm.Machine) {
	const worthwhileBytes = 256 << 20
	allocated := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	var settled, revision uint64
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second):
		}
		metrics.Read(allocated)
		if total := allocated[0].Value.Uint64(); total-settled > worthwhileBytes && machine.Revision() != revision && machine.Quiet() {
			settled, revision = total, machine.Revision()
			debug.FreeOSMemory()
		}
	}
}
