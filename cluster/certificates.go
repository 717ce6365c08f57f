package cluster

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"fmt"
	"maps"
	"net"
	"slices"

	"github.com/hashicorp/raft"
)

// A certificate is known by its public key, which a renewal keeps. A member's record
// lists the keys that it has proved in TLS handshakes. No other node may use those
// while it is a member, nor any node after its removal, until an operator admits it.

const (
	// certificateFormat is the first command format whose member records have keys.
	certificateFormat = 2
	// maxKeys bounds a record where a CA issues a new key with every renewal.
	maxKeys = 8
)

// certificate is what a node has proved. It is zero without TLS.
type certificate struct {
	key        string // SHA-256 of the public key, in hexadecimal
	commonName string
}

func certificateOf(leaf *x509.Certificate) certificate {
	digest := sha256.Sum256(leaf.RawSubjectPublicKeyInfo)
	return certificate{key: hex.EncodeToString(digest[:]), commonName: leaf.Subject.CommonName}
}

// peerCertificate takes a connection of the network's, after a read from it.
func peerCertificate(conn net.Conn) certificate {
	if tracked, ok := conn.(*trackedConn); ok {
		if secured, ok := tracked.Conn.(*tls.Conn); ok {
			if chain := secured.ConnectionState().PeerCertificates; len(chain) > 0 {
				return certificateOf(chain[0])
			}
		}
	}
	return certificate{}
}

// ownCertificate is what this node would show in a handshake now. It needs TLS.
func (n *Node) ownCertificate() (certificate, error) {
	pair, err := n.config.ClientTLS.GetClientCertificate(new(tls.CertificateRequestInfo))
	if err != nil {
		return certificate{}, err
	}
	leaf, err := x509.ParseCertificate(pair.Certificate[0])
	if err != nil {
		return certificate{}, err
	}
	return certificateOf(leaf), nil
}

func (n *Node) tracksCertificates() bool {
	return n.config.ClientTLS != nil && n.replica.format() >= certificateFormat
}

// key is the one that the member proved last, or "" if none is known.
func (r memberRecord) key() string {
	if len(r.Keys) == 0 {
		return ""
	}
	return r.Keys[len(r.Keys)-1]
}

// withKey returns a new list that ends with key, or keys itself if key is "".
func withKey(keys []string, key string) []string {
	if key == "" {
		return keys
	}
	keys = append(slices.DeleteFunc(slices.Clone(keys), func(k string) bool { return k == key }), key)
	return keys[max(0, len(keys)-maxKeys):]
}

// claimant is a node that shows a certificate.
type claimant struct {
	certificate
	name string
	// seat is the id of the member that it is or would replace, or "".
	seat     string
	newcomer bool
}

// roll is the member records, with the configuration that says which are still members.
type roll struct {
	records map[string]memberRecord
	servers []raft.Server
}

func (n *Node) roll(c *consensus) roll {
	return roll{records: n.replica.records(), servers: c.servers()}
}

func (r roll) seated(id string) bool {
	return slices.ContainsFunc(r.servers, func(s raft.Server) bool { return string(s.ID) == id })
}

// owner returns the other node, present or removed, whose certificate a claimant shows.
// A removed one comes first, since it is the graver objection.
func (r roll) owner(c claimant) (owner memberRecord, found bool) {
	own := r.records[c.seat]
	if c.key == "" || c.key == own.key() {
		return owner, false
	}
	for _, id := range slices.Sorted(maps.Keys(r.records)) {
		switch other := r.records[id]; {
		case id == c.seat:
		case other.barred() && len(other.Keys) == 0:
			if c.newcomer && r.barsByName(other.Peer.Name, c) {
				return other, true
			}
		case !slices.Contains(other.Keys, c.key):
		case slices.Contains(other.Keys, own.key()):
			// Members that share a certificate may go on to share the next.
		case c.seat != "" && own.key() == "" && (!c.newcomer || !other.Removed):
			// A member from before keys were recorded may have shared one all along.
		case other.barred():
			return other, true
		case !other.Removed && r.seated(id):
			owner, found = other, true
		}
	}
	return owner, found
}

// barsByName stands in for the key of a member that went before it could be learned. A name
// that a member has now was not given up: the record is that of a wiped node.
func (r roll) barsByName(name string, c claimant) bool {
	return (c.name == name || c.commonName == name) && !r.hasMemberNamed(name)
}

func (r roll) hasMemberNamed(name string) bool {
	return slices.ContainsFunc(r.servers, func(s raft.Server) bool {
		record := r.records[string(s.ID)]
		return !record.Removed && record.Peer.Name == name
	})
}

// objection tells a node that it has owner's certificate, and what to do.
func objection(owner memberRecord) string {
	name := owner.Peer.Name
	switch {
	case !owner.Removed:
		return fmt.Sprintf("its certificate is that of the member %s, and no two members may share one: give it credentials of its own", name)
	case len(owner.Keys) == 0:
		return fmt.Sprintf(`it has the name, or a certificate in the name, of %s, which was removed: run "allot cluster admit %[1]s" and start it again`, name)
	}
	return fmt.Sprintf(`its certificate is that of %s, which was removed: run "allot cluster admit %[1]s" and start it again, or give it new credentials`, name)
}

// checkBarred refuses the other end of a connection if it has a removed node's certificate.
//
// A node that is behind refuses nobody. It may have missed the admission of that very
// certificate, whose holder may be the only leader that can bring it up to date.
func (n *Node) checkBarred(p peer, shown certificate) error {
	c := n.consensus.Load()
	if shown.key == "" || c == nil || !n.tracksCertificates() || !n.freshness.within(n.config.silenceLimit()) {
		return nil
	}
	members, other := n.roll(c), claimant{certificate: shown, name: p.Name, newcomer: true}
	if members.seated(p.ID) {
		other.seat, other.newcomer = p.ID, false
	}
	if owner, found := members.owner(other); found && owner.Removed {
		n.gossip.warnOnce("refusing a removed node's certificate", "removed", owner.Peer.Name, "peer", p.Name, "address", p.RaftAddr)
		return fmt.Errorf("node %s is refused: %s", p.Name, objection(owner))
	}
	return nil
}
