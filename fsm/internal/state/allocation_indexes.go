package state

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"iter"
	"math/bits"
	"net/netip"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/allot-ipam/allot/fsm/internal/pages"
	"github.com/allot-ipam/allot/fsm/record"
)

// An index has an allocation under each of its terms. A key is a term and the address key of eight addresses in a row, and its
// value a bit for each of those.
//
// A long text stands in a term as a hash, which differs from process to process so that nobody can aim at a collision. What an index
// finds by a hash must therefore be compared, and no order or count of work may follow from one.
type allocationIndex int

const (
	// byOwner has two terms that begin with the owner's hash: one for the owner, and one that goes on with the tenant and the interface.
	byOwner allocationIndex = iota
	byMAC
	byHostname
	byLabel
	byDeadline
	byHandover
	// byDelegation has an empty term.
	byDelegation
	// byPublicTenant has only the public space.
	byPublicTenant
	indexCount
)

const (
	indexPageSize = 1024
	hashSize      = 4
	// lowBits are those of an address that choose a bit of the value.
	lowBits = 7
)

// termSizes lacks byOwner, whose terms end with their first zero after the hash.
var termSizes = [indexCount]int{
	byMAC: len(record.MAC{}), byHostname: hashSize, byLabel: hashSize, byDeadline: 8, byHandover: 8, byPublicTenant: hashSize,
}

var hashSeed = maphash.MakeSeed()

// hashMask lets a test make collisions common.
var hashMask = ^uint32(0)

func appendHash(dst []byte, space record.SpaceID, texts ...string) []byte {
	hash := uint64(space)
	for _, text := range texts {
		hash = (hash ^ maphash.String(hashSeed, text)) * 0x9e3779b97f4a7c15
	}
	return binary.BigEndian.AppendUint32(dst, uint32(hash>>32)&hashMask)
}

// appendEscaped keeps the order of texts, and writes neither a 0 nor a 1.
func appendEscaped(dst []byte, text string) []byte {
	for i := range len(text) {
		if text[i] <= 2 {
			dst = append(dst, 2, text[i]+2)
		} else {
			dst = append(dst, text[i])
		}
	}
	return dst
}

func appendOwnerTerm(dst []byte, space record.SpaceID, owner string) []byte {
	return append(appendHash(dst, space, owner), 0)
}

// appendHolderTerm leaves the tenant out where the space has only one.
func appendHolderTerm(dst []byte, space record.SpaceID, h record.Holder) []byte {
	if dst = appendHash(dst, space, h.Owner); space == record.PublicSpace {
		dst = appendEscaped(dst, h.Tenant)
	}
	return append(appendEscaped(append(dst, 1), h.Interface), 0)
}

func appendHostnameTerm(dst []byte, space record.SpaceID, name string) []byte {
	return appendHash(dst, space, strings.ToLower(name))
}

func appendTimeTerm(dst []byte, at time.Duration) []byte {
	return binary.BigEndian.AppendUint64(dst, uint64(at)^1<<63)
}

// terms are those of one allocation.
type terms struct {
	data []byte
	list []term
}

type term struct {
	index    allocationIndex
	from, to int
}

// add takes data with one more term.
func (t *terms) add(index allocationIndex, data []byte) {
	t.list, t.data = append(t.list, term{index: index, from: len(t.data), to: len(data)}), data
}

func (t *terms) bytesOf(x term) []byte { return t.data[x.from:x.to] }

// of takes nil too. The terms come index by index.
func (t *terms) of(a *record.Allocation, unlisted bool) {
	if t.data, t.list = t.data[:0], t.list[:0]; a == nil {
		return
	}
	if !unlisted {
		t.add(byOwner, appendOwnerTerm(t.data, a.Space, a.Owner))
	}
	t.add(byOwner, appendHolderTerm(t.data, a.Space, a.Holder))
	if a.MAC != (record.MAC{}) {
		t.add(byMAC, append(t.data, a.MAC[:]...))
	}
	if a.Hostname != "" && !unlisted {
		t.add(byHostname, appendHostnameTerm(t.data, a.Space, a.Hostname))
	}
	for i := 0; i < len(a.Labels) && !unlisted; i++ {
		t.add(byLabel, appendHash(t.data, a.Space, a.Labels[i].Key, a.Labels[i].Value))
	}
	if a.IsLease() {
		t.add(byDeadline, appendTimeTerm(t.data, a.Lease.Deadline))
	}
	if a.Handover != nil {
		t.add(byHandover, appendTimeTerm(t.data, a.Handover.Until))
	}
	if a.IsDelegated() {
		t.add(byDelegation, t.data)
	}
	if a.Space == record.PublicSpace {
		t.add(byPublicTenant, appendHash(t.data, a.Space, a.Tenant))
	}
}

// cut takes the terms of an index off the front of a list.
func cut(list []term, index allocationIndex) (own, rest []term) {
	count := 0
	for count < len(list) && list[count].index == index {
		count++
	}
	return list[:count], list[count:]
}

// appendPosting appends the key of a term and an address, and returns the address's bit too.
func appendPosting(dst, term []byte, space record.SpaceID, addr netip.Addr) (key []byte, bit byte) {
	if key = appendAddressKey(append(dst, term...), space, addr); addr.IsValid() {
		last := &key[len(key)-1]
		bit, *last = 1<<(*last&lowBits), *last&^lowBits
	}
	return key, bit
}

// reindex writes only the indexes in which the two differ. Either may be nil.
func (p *allocationPages) reindex(before, after *record.Allocation) {
	x := p.scratch
	x.before.of(before, p.unlisted)
	x.after.of(after, p.unlisted)
	same := func(a, b term) bool { return bytes.Equal(x.before.bytesOf(a), x.after.bytesOf(b)) }
	allOld, allNew := x.before.list, x.after.list
	for index := allocationIndex(0); len(allOld)+len(allNew) > 0; index++ {
		var leaving, coming []term
		leaving, allOld = cut(allOld, index)
		if coming, allNew = cut(allNew, index); slices.EqualFunc(leaving, coming, same) {
			continue
		}
		for _, t := range leaving {
			p.post(index, x.before.bytesOf(t), before, false)
		}
		for _, t := range coming {
			p.post(index, x.after.bytesOf(t), after, true)
		}
	}
}

// post puts an allocation under a term, or takes it away.
func (p *allocationPages) post(index allocationIndex, term []byte, a *record.Allocation, put bool) {
	key, bit := appendPosting(p.scratch.key[:0], term, a.Space, a.Address)
	p.scratch.key = append(key, bit)
	switch at := p.indexes[index].Seek(key); {
	case put && at.Found:
		at.Value()[0] |= bit
	case put:
		at.Put(&pages.Item{Key: key, Value: p.scratch.key[len(key):]})
	case !at.Found: // Two of its labels have one hash.
	case at.Entry().Value[0] == bit:
		at.Delete()
	default:
		at.Value()[0] &^= bit
	}
}

// posting is one address under one term.
type posting struct {
	term    []byte
	space   record.SpaceID
	address netip.Addr
}

// walk visits an index from a posting on, for as long as the terms begin as that one's first bytes do, and visit returns true.
func (p *allocationPages) walk(index allocationIndex, from posting, common int, visit func(record.SpaceID, netip.Addr) bool) {
	if p.indexes[index].Len() == 0 {
		return
	}
	var buffer, own keyBuffer
	start, first := appendPosting(buffer[:0], from.term, from.space, from.address)
	p.indexes[index].Walk(start, func(e pages.Entry) bool {
		if !bytes.HasPrefix(e.Key, start[:common]) {
			return false
		}
		mask, size := e.Value[0], termSizes[index]
		if index == byOwner {
			size = hashSize + bytes.IndexByte(e.Key[hashSize:], 0) + 1
		}
		if first != 0 && bytes.Equal(e.Key, start) {
			mask &^= first - 1
		}
		key := append(own[:0], e.Key[size:]...)
		for last := &key[len(key)-1]; mask != 0; mask &= mask - 1 {
			if *last = *last&^lowBits | byte(bits.TrailingZeros8(mask)); !visit(parseAddressKey(key)) {
				return false
			}
		}
		return true
	})
}

// next returns the first address of a space that an index has under a term, from one on; or zero.
func (p *allocationPages) next(index allocationIndex, from posting) (next netip.Addr) {
	p.walk(index, from, len(from.term), func(space record.SpaceID, addr netip.Addr) bool {
		if space == from.space {
			next = addr
		}
		return false
	})
	return next
}

// postings yields every entry of every index.
func (p *allocationPages) postings() iter.Seq2[allocationIndex, [2][]byte] {
	return func(yield func(allocationIndex, [2][]byte) bool) {
		for index, going := allocationIndex(0), true; index < indexCount && going; index++ {
			p.indexes[index].Walk(nil, func(e pages.Entry) bool {
				going = yield(index, [2][]byte{e.Key, e.Value})
				return going
			})
		}
	}
}

// buildIndexes fills the empty indexes, each on a goroutine of its own. It passes over what is no allocation.
func (p *allocationPages) buildIndexes() {
	var (
		sorters [indexCount]pages.Sorter
		t       terms
		buffer  keyBuffer
	)
	for a := range p.glances() {
		t.of(a, false)
		for _, x := range t.list {
			sorters[x.index].Add(appendPosting(buffer[:0], t.bytesOf(x), a.Space, a.Address))
		}
	}
	var building sync.WaitGroup
	turns := make(chan struct{}, runtime.GOMAXPROCS(0)) // Each needs more memory meanwhile.
	for index := range indexCount {
		turns <- struct{}{}
		building.Go(func() {
			sorters[index].Fill(&p.indexes[index])
			<-turns
		})
	}
	building.Wait()
}
