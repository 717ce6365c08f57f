package cluster

import (
	"sync"
	"time"
)

// minCatchUp is the least time that a follower gets for the log that follows its snapshot.
const minCatchUp = 2 * time.Second

// installs tracks the snapshots that this node sends. If it cut its log meanwhile, a follower would
// need the next snapshot as soon as it had one, and under steady writes would never catch up.
type installs struct {
	mu      sync.Mutex
	sending int
	until   time.Time
}

// begin notes one that is on its way. Its follower then gets as long again for the log.
func (i *installs) begin() (ended func(installed bool)) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.sending++
	began := time.Now()
	return func(installed bool) {
		i.mu.Lock()
		defer i.mu.Unlock()
		i.sending--
		if until := time.Now().Add(max(minCatchUp, time.Since(began))); installed && until.After(i.until) {
			i.until = until
		}
	}
}

func (i *installs) needLog() bool {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.sending > 0 || time.Now().Before(i.until)
}
