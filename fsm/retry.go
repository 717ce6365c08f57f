package fsm

import (
	"crypto/sha256"
	"encoding/binary"
	"iter"
	"slices"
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

// outcome is what became of one request.
type outcome struct {
	_           struct{} `cbor:",toarray"`
	Key         requestKey
	Fingerprint uint64
	Expiry      time.Duration
	Weight      int32
	Account     account
	Result      []byte
}

// weigh estimates the memory of an outcome. A refusal's length must not count: a
// release that rewords a message would shed load at another moment than its peers.
func weigh(result *Result, encoded []byte) int32 {
	if result.Err != nil {
		return 384
	}
	return int32(128 + len(encoded))
}

// outcomeQueue holds outcomes oldest first. It only appends at one end and
// drops at the other, so a frozen copy can share its pages.
type outcomeQueue struct {
	pages  [][]outcome
	weight int64
}

func (q *outcomeQueue) detach() {
	q.pages = slices.Clone(q.pages)
	if last := len(q.pages) - 1; last >= 0 {
		q.pages[last] = slices.Clip(q.pages[last])
	}
}

func (q *outcomeQueue) push(o outcome) *outcome {
	const pageSize = 1024
	if n := len(q.pages); n == 0 || len(q.pages[n-1]) == cap(q.pages[n-1]) {
		q.pages = append(q.pages, make([]outcome, 0, pageSize))
	}
	page := &q.pages[len(q.pages)-1]
	*page = append(*page, o)
	q.weight += int64(o.Weight)
	return &(*page)[len(*page)-1]
}

// popExpired removes and returns the oldest outcome if its time is up; else nil.
func (q *outcomeQueue) popExpired(now time.Duration) *outcome {
	if len(q.pages) == 0 || q.pages[0][0].Expiry > now {
		return nil
	}
	oldest := &q.pages[0][0]
	q.weight -= int64(oldest.Weight)
	if q.pages[0] = q.pages[0][1:]; len(q.pages[0]) == 0 {
		q.pages[0] = nil
		q.pages = q.pages[1:]
	}
	return oldest
}

// nextExpiry is a second late, so that one tick clears many outcomes.
func (q *outcomeQueue) nextExpiry() (time.Duration, bool) {
	if len(q.pages) == 0 {
		return 0, false
	}
	return q.pages[0][0].Expiry + time.Second, true
}

func (q *outcomeQueue) all() iter.Seq[*outcome] {
	return func(yield func(*outcome) bool) {
		for _, page := range q.pages {
			for i := range page {
				if !yield(&page[i]) {
					return
				}
			}
		}
	}
}

// retryMemory finds a state's outcomes by key. Only Apply needs that, so it is
// kept apart from the state and never frozen.
type retryMemory struct {
	byKey   map[requestKey]*outcome
	weights map[account]int64
	budget  int64
}

func newRetryMemory() retryMemory {
	return retryMemory{byKey: map[requestKey]*outcome{}, weights: map[account]int64{}, budget: retryBudget}
}

func (m *retryMemory) rebuilt(s *State) retryMemory {
	next := newRetryMemory()
	next.budget = m.budget
	for o := range s.outcomes.all() {
		next.add(o)
	}
	return next
}

func (m *retryMemory) add(o *outcome) {
	m.byKey[o.Key] = o
	m.weights[o.Account] += int64(o.Weight)
}

// full reports whether an account has three times what is left of the budget, so that
// one tenant's flood leaves room for the others.
func (m *retryMemory) full(s *State, a account) bool {
	return m.weights[a] >= 3*(m.budget-s.outcomes.weight)
}

func (m *retryMemory) expire(s *State) {
	for o := s.outcomes.popExpired(s.now); o != nil; o = s.outcomes.popExpired(s.now) {
		delete(m.byKey, o.Key)
		if m.weights[o.Account] -= int64(o.Weight); m.weights[o.Account] == 0 {
			delete(m.weights, o.Account)
		}
		if len(m.byKey) == 0 {
			m.byKey = map[requestKey]*outcome{} // A map keeps its peak size for good.
		}
	}
}

// once runs a command unless its outcome is remembered, and returns that outcome.
func (m *retryMemory) once(s *State, c *received, wall time.Time) []byte {
	refusal, account := s.CheckToken(c.Token), accountOf(c.Tenant)
	switch known := m.byKey[c.key]; {
	case known != nil && known.Fingerprint == c.fingerprint:
		return known.Result
	case refusal != nil:
	case known != nil:
		refusal = refuse(Invalid, "REQUEST_ID_REUSED",
			"requestId %q was used for a different request in the last minute; give each request its own", c.RequestID)
	case m.full(s, account):
		refusal = refuse(Exhausted, "OVERLOADED",
			"the cluster cannot remember the outcomes of any more writes just now; retry shortly")
	default:
		result := s.run(c, wall)
		encoded := encode(result)
		m.add(s.outcomes.push(outcome{
			Key: c.key, Fingerprint: c.fingerprint, Expiry: s.now + RetryWindow, Weight: weigh(result, encoded), Account: account, Result: encoded,
		}))
		return encoded
	}
	return encode(&Result{Revision: s.Revision(), Err: refusal})
}
