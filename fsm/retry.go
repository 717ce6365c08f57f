package fsm

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"time"
)

// RetryWindow is how long the outcome of a request is remembered, in cluster time.
const RetryWindow = 60 * time.Second

// retryBudget bounds the weight of the remembered outcomes, which is roughly
// their bytes, while the state has no budget. Apply depends on it, so it is part of the format.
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

// retryMemory finds a state's outcomes by key. Only Apply needs that, so it is
// kept apart from the state and never frozen.
type retryMemory struct {
	byKey   map[requestKey]place
	weights map[account]int64
	budget  int64
	// txn and scratch serve one command after another.
	txn     txn
	scratch packer
	spent   spending
}

func newRetryMemory() retryMemory {
	return retryMemory{byKey: map[requestKey]place{}, weights: map[account]int64{}, budget: retryBudget, spent: spending{byTenant: map[string]cost{}}}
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
// one tenant's flood leaves room for the others. However many flood, each keeps half an equal share.
func (m *retryMemory) full(s *State, a account) bool {
	weight := m.weights[a]
	if s.budget() == 0 {
		return weight >= 3*(m.budget-s.outcomes.weight)
	}
	return weight >= 3*(s.outcomeBudget()-s.outcomes.weight) && weight >= s.outcomeBudget()/int64(2*len(m.weights)+2)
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
	if s.format > firstFormat && relieves(c.Operation) {
		account = ^account // A share of their own, which the tenant's other writes cannot use up.
	}
	limited := func() bool { return s.format == firstFormat || !s.urgent(c) }
	switch at, known := m.byKey[c.key]; {
	case s.format > firstFormat && m.spent.exhausts(c.Tenant) && limited():
		return encode(&Result{Revision: s.Revision(), Deferred: true, Err: overloaded("the cluster is busy with other writes of this tenant")})
	case known && s.outcomes.at(at).Fingerprint == c.fingerprint:
		return m.repeat(s, c, s.outcomes.at(at))
	case refusal != nil:
	case known:
		refusal = refuse(Invalid, "REQUEST_ID_REUSED",
			"requestId %q was used for a different request in the last minute; give each request its own", c.RequestID)
	case m.full(s, account) && limited():
		refusal = overloaded("the cluster cannot remember the outcomes of any more writes just now")
	default:
		return m.run(s, c, account, wall)
	}
	return encode(&Result{Revision: s.Revision(), Err: refusal})
}

func overloaded(why string) *Error { return refuse(Exhausted, "OVERLOADED", "%s; retry shortly", why) }

func (m *retryMemory) run(s *State, c *received, account account, wall int64) []byte {
	result := m.txn.run(s, c, wall)
	m.scratch.data = m.scratch.data[:0]
	result.appendTo(&m.scratch)
	whole := m.scratch.data
	o := &outcome{Key: c.key, Fingerprint: c.fingerprint, Expiry: s.now + RetryWindow, Weight: weigh(result, whole), Account: account, Result: whole}
	m.spent.add(c.Tenant, cost{work: m.txn.spent(c.Operation), bytes: int(o.Weight)})
	if result.More && s.format > firstFormat {
		// The tenant's later commands are deferred, by a repeat too, so that the job's other steps can come first.
		m.spent.add(c.Tenant, tenantAllowance)
		o.Weight = max(o.Weight, largeOutcome)
	}
	shortened := s.shorten(o, result)
	if o.large() && s.budget() != 0 && relieves(c.Operation) && s.outcomes.weight+int64(o.Weight) > s.outcomeBudget()/4 {
		o.Result, o.Weight = withheld(s), refusalWeight // So that there is room for the next.
	}
	at := s.outcomes.push(o)
	m.add(o, at)
	switch {
	case !shortened:
		return s.outcomes.at(at).Result
	case m.overrun(s):
		return withheld(s)
	}
	return bytes.Clone(whole)
}

func (m *retryMemory) repeat(s *State, c *received, o outcome) []byte {
	if !o.large() {
		m.spent.add(c.Tenant, cost{bytes: int(o.Weight)})
		return o.Result
	}
	if m.spent.add(c.Tenant, cost{bytes: max(int(o.Weight), tenantAllowance.bytes)}); m.overrun(s) {
		return withheld(s)
	}
	return s.recall(o)
}

// overrun bounds the replies of an entry of format 1, which defers nothing.
func (m *retryMemory) overrun(s *State) bool {
	return s.format == firstFormat && m.spent.total.bytes > maxFirstFormatBytes
}
