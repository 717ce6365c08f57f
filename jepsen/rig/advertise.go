package rig

// Advertise puts the node behind forwarders, as NAT does. It goes on listening
// where it did, while Raft and Gossip become the given addresses, which are all that
// other nodes are told. Call it once, before any node starts.
func (n *Node) Advertise(raft, gossip string) {
	n.Args = append(n.Args, "--raft", n.Raft, "--gossip", n.Gossip, "--advertise-raft", raft, "--advertise-gossip", gossip)
	n.Raft, n.Gossip = raft, gossip
}
