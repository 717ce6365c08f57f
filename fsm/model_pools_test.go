package fsm

import (
	"maps"
	"testing"

	"pgregory.net/rapid"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// numberModel is the rules of pools of one kind, by brute force. Its holders are networks, or for MACs owners.
type numberModel struct {
	kind    record.NumberKind
	pools   map[string]record.NumberRange
	holders map[string]modelNumber
}

type modelNumber struct {
	number uint64
	pool   string
}

func (m numberModel) clone() numberModel {
	return numberModel{kind: m.kind, pools: maps.Clone(m.pools), holders: maps.Clone(m.holders)}
}

func (m numberModel) covers(pool string, number uint64) bool {
	r, ok := m.pools[pool]
	return ok && r.First <= number && number <= r.Last
}

func (m numberModel) count(pool string, number uint64) (holders int) {
	for _, h := range m.holders {
		if h.number == number && (h.pool == pool || h.pool == "") && m.covers(pool, number) {
			holders++
		}
	}
	return holders
}

func (m numberModel) sound() bool {
	for pool, r := range m.pools {
		for number := r.First; number <= r.Last; number++ {
			for other := range m.pools {
				if m.count(pool, number) > 1 || m.kind == record.MACs && other != pool && m.covers(other, number) {
					return false
				}
			}
		}
	}
	return true
}

// reshape gives a pool a range, or with the zero one deletes it.
func (m numberModel) reshape(pool string, r record.NumberRange) bool {
	for number := m.pools[pool].First; number <= m.pools[pool].Last; number++ {
		if m.count(pool, number) > 0 && (number < r.First || number > r.Last) {
			return false
		}
	}
	if m.pools[pool] = r; r.Last == 0 {
		delete(m.pools, pool)
	}
	return true
}

func (m numberModel) take(holder string, asked modelNumber) bool {
	if has, ok := m.holders[holder]; ok {
		if m.kind == record.MACs {
			return asked.pool == "" || m.covers(asked.pool, has.number) && (asked.number == 0 || m.covers(asked.pool, asked.number))
		}
		return (asked.number == 0 || asked.number == has.number) && (asked.pool == "" || asked.pool == has.pool)
	}
	for number := m.pools[asked.pool].First; asked.number == 0 && m.covers(asked.pool, number); number++ {
		assignIf(m.count(asked.pool, number) == 0, &asked.number, number)
	}
	got, candidates := asked, 0
	for pool := range m.pools {
		if asked.pool == "" && m.covers(pool, asked.number) {
			got.pool, candidates = pool, candidates+1
		}
	}
	assignIf(m.kind == record.MACs, &got.pool, "")
	m.holders[holder] = got
	return candidates < 2 && (asked.pool == "" || m.covers(asked.pool, asked.number))
}

// step draws an operation, carries it out, and reports whether the machine should accept it.
func (m numberModel) step(t *rapid.T) (command.Operation, bool) {
	var base uint64 = 253 // The numbers straddle two chunks of a bitmap.
	assignIf(m.kind == record.MACs, &base, firstMAC+base)
	pools := rapid.SampledFrom([]string{"p", "q", "r"})
	pool, number := pools.Draw(t, "pool"), base+rapid.Uint64Range(0, 5).Draw(t, "number")
	holder := rapid.SampledFrom([]string{"a", "b", "c", "d", "e"}).Draw(t, "holder")
	switch rapid.IntRange(0, 9).Draw(t, "operation") {
	case 0, 1:
		spec := newPool(pool, m.kind, number, number+rapid.Uint64Range(0, 4).Draw(t, "size")).Spec
		return &command.Update[record.Pool]{Spec: spec, Fields: []string{"ranges"}, OrCreate: true}, m.reshape(pool, spec.Ranges[0])
	case 2:
		return &command.Delete[record.Pool]{Name: pool}, m.reshape(pool, record.NumberRange{})
	case 3:
		to := pools.Draw(t, "new name")
		r, exists := m.pools[pool]
		_, taken := m.pools[to]
		delete(m.pools, pool)
		m.pools[to] = r
		for name, h := range m.holders {
			assignIf(h.pool == pool, &h.pool, to)
			m.holders[name] = h
		}
		return &command.Rename{Kind: "pool", Record: record.Ref{Name: pool}, NewName: to}, exists && (!taken || to == pool)
	case 4:
		if delete(m.holders, holder); m.kind == record.MACs {
			return &command.Release{Owner: holder}, true
		}
		return &command.Delete[record.Network]{Name: holder}, true
	}
	asked := rapid.SampledFrom([]modelNumber{{0, pool}, {number, ""}, {number, pool}}).Draw(t, "request")
	if m.kind == record.MACs { // Each owner has a link of its own, so that only a pool keeps MACs apart.
		return &command.Allocate{
			Owner: holder, Subnet: record.Ref{Name: holder}, Count: 2, MACPool: asked.pool,
			Details: record.Details{MAC: record.MACOf(asked.number)},
		}, m.take(holder, asked)
	}
	var tags record.Tags
	tags.SetTag(m.kind, record.Tag{Number: uint32(asked.number), Pool: asked.pool})
	return taggedNetwork(holder, tags), m.take(holder, asked)
}

func (m numberModel) check(t failer, v *query.View) {
	for pool, r := range m.pools {
		status, used := granted(v.GetPool(pool)), uint64(0)
		for number := r.First; number <= r.Last; number++ {
			u := granted(v.HolderOfNumber(status.Pool, number))
			if used += uint64(m.count(pool, number)); (u != nil) != (m.count(pool, number) > 0) ||
				u != nil && m.holders[u.Name+u.Holder.Owner].number != number {
				t.Fatalf("%d of %s is held by %+v, but the model has %v", number, pool, u, m.holders)
			}
		}
		if total := r.Last - r.First + 1; status.Usage != (record.PoolUsage{Total: total, Used: used, Free: total - used}) {
			t.Fatalf("the usage of %s is %+v, but %d are used", pool, status.Usage, used)
		}
	}
}

func TestPoolsAgreeWithTheirModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h := newHarness(t)
		for _, last := range "abcde" {
			h.subnet(string(last), "2001:db8:"+string(last)+"::/64")
		}
		m := numberModel{
			kind:  rapid.SampledFrom([]record.NumberKind{record.VLANs, record.VNIs, record.MACs}).Draw(t, "kind"),
			pools: map[string]record.NumberRange{}, holders: map[string]modelNumber{},
		}
		for range 30 {
			next, frozen := m.clone(), h.view()
			op, accepted := next.step(t)
			accepted = accepted && next.sound()
			if h.send("", transact(op, &command.Allocate{Owner: "x", Network: "none"})).Err == nil {
				t.Fatal("a transaction that should be rolled back stands")
			}
			m.check(t, h.view())
			if err := h.send("", op).Err; (err == nil) != accepted {
				t.Fatalf("%T %+v: got %v, but the model has %+v", op, op, err, m)
			}
			m.check(t, frozen)
			assignIf(accepted, &m, next)
		}
		m.check(t, h.view())
		checkDerived(t, h.Freeze())
		h.restart()
		m.check(t, h.view())
	})
}
