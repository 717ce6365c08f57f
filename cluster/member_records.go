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
}

func (r memberRecord) mayVote() bool { return !r.Removed && !r.Demoted && !r.Peer.Replica }

func (r *replica) applyMember(body []byte) error {
	var record memberRecord
	if err := json.Unmarshal(body, &record); err != nil {
		return err
	}
	if err := r.checkCluster(record.Peer.ClusterID); err != nil {
		return err
	}
	if r.records()[record.Peer.ID].Removed {
		return nil
	}
	members := map[string]memberRecord{}
	maps.Copy(members, r.records())
	members[record.Peer.ID] = record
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
