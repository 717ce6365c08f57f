package fsm

import (
	"crypto/sha256"
	"encoding/binary"
	"time"
)

// RetryWindow is how long the outcome of a request is remembered, in cluster time.
const RetryWindow = 60 * time.Second

// retryBudget bounds the weight of the remembered outcomes, which is roughly
// their bytes. Apply depends on it, so it is part of the format.
const retryBudget = 4 << 30

// requestKey is a digest of a tenant and a request id. It is cryptographic, so
// that no tenant can craft an id that collides with another's.
type requestKey [16]byte

func newRequestKey(tenant, id string) requestKey {
	var buffer [128]byte
	text := binary.AppendUvarint(buffer[:0], uint64(len(tenant)))
	sum := sha256.Sum256(append(append(text, tenant...), id...))
	return requestKey(sum[:16])
}

// account is whose share of the retry memory an outcome takes.
type account uint32

func accountOf(tenant string) account { return account(checksum([]byte(tenant))) }

func (k requestKey) seed() uint64 { return binary.BigEndian.Uint64(k[:]) }

// fingerprint digests what a request asks for, to tell a repeat from a reused id.
func fingerprint(kind byte, scope Scope, body []byte) uint64 {
	var buffer [256]byte
	text := append(buffer[:0], kind, 0)
	if scope.Admin { // Its outcome may show what others of its tenant must not see.
		text[1] = 1
	}
	text = binary.AppendUvarint(text, uint64(len(scope.Space)))
	sum := sha256.Sum256(append(append(text, scope.Space...), body...))
	return binary.BigEndian.Uint64(sum[:])
}

// weigh estimates the memory of an outcome. A refusal's length must not count: a
// release that rewords a message would shed load at another moment than its peers.
func weigh(result *Result, encoded []byte) int32 {
	if result.Err != nil {
		return 384
	}
	return int32(128 + len(encoded))
}

// retryMemory finds a state's outcomes by key. Only Apply needs that, so it is
// kept apart from the state and never frozen.
type retryMemory struct {
	byKey   map[requestKey]place
	weights map[account]int64
	budget  int64
	// txn and scratch serve one command after another.
	txn     txn
	scratch packer
}

func newRetryMemory() retryMemory {
	return retryMemory{byKey: map[requestKey]place{}, weights: map[account]int64{}, budget: retryBudget}
}

func (m *retryMemory) rebuilt(s *State) retryMemory {
	next := newRetryMemory()
	next.budget = m.budget
	for o, at := range s.outcomes.all() {
		next.add(o, at)
	}
	return next
}

func (m *retryMemory) add(o *outcome, at place) {
	m.byKey[o.Key] = at
	m.weights[o.Account] += int64(o.Weight)
}

// full reports whether an account has three times what is left of the budget, so that
// one tenant's flood leaves room for the others.
func (m *retryMemory) full(s *State, a account) bool {
	return m.weights[a] >= 3*(m.budget-s.outcomes.weight)
}

func (m *retryMemory) expire(s *State) {
	for o, ok := s.outcomes.popExpired(s.now); ok; o, ok = s.outcomes.popExpired(s.now) {
		delete(m.byKey, o.Key)
		if m.weights[o.Account] -= int64(o.Weight); m.weights[o.Account] == 0 {
			delete(m.weights, o.Account)
		}
		if len(m.byKey) == 0 {
			m.byKey = map[requestKey]place{} // A map keeps its peak size for good.
		}
	}
}

// once runs a command unless its outcome is remembered, and returns that outcome.
func (m *retryMemory) once(s *State, c *received, wall int64) []byte {
	refusal, account := s.CheckToken(c.Token), accountOf(c.Tenant)
	switch at, known := m.byKey[c.key]; {
	case known && s.outcomes.at(at).Fingerprint == c.fingerprint:
		return s.outcomes.at(at).Result
	case refusal != nil:
	case known:
		refusal = refuse(Invalid, "REQUEST_ID_REUSED",
			"requestId %q was used for a different request in the last minute; give each request its own", c.RequestID)
	case m.full(s, account):
		refusal = refuse(Exhausted, "OVERLOADED",
			"the cluster cannot remember the outcomes of any more writes just now; retry shortly")
	default:
		result := m.txn.run(s, c, wall)
		m.scratch.data = m.scratch.data[:0]
		result.appendTo(&m.scratch)
		encoded := m.scratch.data
		o := &outcome{Key: c.key, Fingerprint: c.fingerprint, Expiry: s.now + RetryWindow, Weight: weigh(result, encoded), Account: account, Result: encoded}
		at = s.outcomes.push(o)
		m.add(o, at)
		return s.outcomes.at(at).Result
	}
	return encode(&Result{Revision: s.Revision(), Err: refusal})
}
