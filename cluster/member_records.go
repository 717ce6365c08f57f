package cluster

import (
	"encoding/json"
	"maps"
)

// memberRecord is what the cluster has agreed on about a node. Whether the
// node votes is in Raft's own configuration.
type memberRecord struct {
	Peer peer `json:"peer"`
	// Removed keeps the node's id out for good.
	Removed bool `json:"removed,omitempty"`
	// Demoted keeps it from voting until an operator promotes it.
	Demoted bool `json:"demoted,omitempty"`
	// Keys are those of its certificates, the latest last; see certificates.go.
	Keys []string `json:"keys,omitempty"`
	// Cleared frees a removed node's keys: it was admitted again, or a successor has inherited them.
	Cleared bool `json:"cleared,omitempty"`
}

func (r memberRecord) barred() bool { return r.Removed && !r.Cleared }

func (r memberRecord) mayVote() bool { return !r.Removed && !r.Demoted && !r.Peer.Replica }

func (r *replica) applyMember(body []byte) error {
	var record memberRecord
	if err := json.Unmarshal(body, &record); err != nil {
		return err
	}
	if err := r.checkCluster(record.Peer.ClusterID); err != nil {
		return err
	}
	members := map[string]memberRecord{}
	maps.Copy(members, r.records())
	switch {
	case !members[record.Peer.ID].Removed:
		members[record.Peer.ID] = record
	case record.Cleared:
		// One entry admits all that were removed under the name, so the order cannot be half done.
		for id, namesake := range members {
			if namesake.Removed && namesake.Peer.Name == record.Peer.Name {
				namesake.Cleared = true
				members[id] = namesake
			}
		}
	}
	r.setRecords(members)
	return nil
}

func (r *replica) records() map[string]memberRecord {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.members
}

func (r *replica) setRecords(members map[string]memberRecord) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.members = members
}
