package client

import (
	"cmp"
	"sync"

	"github.com/allot-ipam/allot/rpc/allotv1"
)

// revisions remembers how far a node must have got to show the client's writes.
// Refusals count: after "that name is taken", a read must find the name.
type revisions struct {
	mu      sync.Mutex
	pinned  string            // Config.ClusterID, or else the cluster that discovery found
	latest  string            // the cluster that answered last
	written map[string]uint64 // by cluster id
}

// pin returns the only cluster that may answer, or "" if any may.
func (r *revisions) pin() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.pinned
}

func (r *revisions) setPin(clusterID string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pinned = clusterID
}

func (r *revisions) observe(header *allotv1.ResponseHeader, write bool) {
	id := header.GetClusterId()
	if id == "" {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.latest = id
	if write && header.GetRevision() > r.written[id] {
		if r.written == nil {
			r.written = map[string]uint64{}
		}
		r.written[id] = header.GetRevision()
	}
}

// floor returns the cluster that the next read will most likely reach, and the
// revision that the read must include there.
func (r *revisions) floor() (clusterID string, revision uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	clusterID = cmp.Or(r.pinned, r.latest)
	return clusterID, r.written[clusterID]
}
