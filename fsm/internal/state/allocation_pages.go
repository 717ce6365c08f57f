package state

import (
	"iter"
	"net/netip"
	"strings"
	"unsafe"

	"github.com/allot-ipam/allot/fsm/internal/codec"
	"github.com/allot-ipam/allot/fsm/internal/pages"
	"github.com/allot-ipam/allot/fsm/record"
)

// recordPageSize is part of the format, since a snapshot has these pages.
const recordPageSize = 4096

// allocationPages keeps the allocations in their stored form, packed under their address keys. Each read decodes one anew.
type allocationPages struct {
	records pages.Tree
	indexes [indexCount]pages.Tree
	// unlisted says that the terms which only lists need are not kept.
	unlisted bool
	// scratch serves one write after another.
	scratch *writeScratch
}

type writeScratch struct {
	packer        codec.Packer
	key           []byte
	before, after terms
}

func newAllocationPages() (p allocationPages) {
	p.records = pages.New(recordPageSize)
	for i := range p.indexes {
		p.indexes[i] = pages.New(indexPageSize)
	}
	return p
}

func (p *allocationPages) fork() (fork allocationPages) {
	fork.records, fork.unlisted = p.records.Fork(), p.unlisted
	for i := range p.indexes {
		fork.indexes[i] = p.indexes[i].Fork()
	}
	return fork
}

// replace is what a [table.Writer] needs.
func (p *allocationPages) replace(key, after *record.Allocation) (before *record.Allocation) {
	if p.scratch == nil {
		p.scratch = new(writeScratch)
	}
	if key != nil && after != nil && (key.Space != after.Space || key.Address != after.Address) {
		panic("state: an allocation cannot change its address")
	}
	if key == nil {
		key = after
	}
	x := p.scratch
	x.key = appendAddressKey(x.key[:0], key.Space, key.Address)
	at := p.records.Seek(x.key)
	if at.Found {
		before = decodeAllocation(at.Entry())
	}
	switch {
	case after != nil:
		x.packer = codec.Packer{Data: x.packer.Data[:0], Commons: x.packer.Commons[:0], Paged: true}
		after.Pack(&x.packer)
		at.Put(&pages.Item{Key: x.key, Value: x.packer.Data, Common: x.packer.Commons})
	case at.Found:
		at.Delete()
	}
	p.reindex(before, after)
	return before
}

// smallRecord is the size up to which all of a record's texts share one piece of memory. Whoever keeps one of them keeps them
// all, and other records keep those of its holder.
const smallRecord = 192

// decodeAllocation returns a record that has nothing in common with the page.
func decodeAllocation(e pages.Entry) *record.Allocation {
	var buffer [16]string
	commons, size := e.AppendCommon(buffer[:0]), len(e.Value)
	for _, text := range commons {
		size += len(text)
	}
	own := append(make([]byte, 0, size), e.Value...)
	for i, text := range commons {
		if text != "" {
			own = append(own, text...)
			commons[i] = unsafe.String(&own[len(own)-len(text)], len(text)) //nolint:gosec // Nothing writes own again.
		}
	}
	a := new(record.Allocation)
	a.Space, a.Address = parseAddressKey(e.Key)
	a.Pack(&codec.Packer{Data: own[:len(e.Value)], Commons: commons, Reading: true, Paged: true, Borrowing: true})
	if size > smallRecord {
		a.Tenant, a.Owner, a.Interface = strings.Clone(a.Tenant), strings.Clone(a.Owner), strings.Clone(a.Interface)
	}
	return a
}

// A glance reads one record after another without garbage. Each lasts until the next, and no longer than its page.
type glance struct {
	record  record.Allocation
	packer  codec.Packer
	commons []string
}

// at returns nil for an entry that is no allocation.
func (g *glance) at(e pages.Entry) *record.Allocation {
	g.commons = e.AppendCommon(g.commons[:0])
	a, p := &g.record, &g.packer
	*p = codec.Packer{Data: e.Value, Commons: g.commons, Reading: true, Paged: true, Borrowing: true}
	*a = record.Allocation{Details: record.Details{Labels: a.Labels[:0]}}
	a.Space, a.Address = parseAddressKey(e.Key)
	if a.Pack(p); p.Broken || len(p.Data) > 0 || len(p.Commons) > 0 || !a.Address.IsValid() {
		return nil
	}
	return a
}

func (p *allocationPages) get(space record.SpaceID, addr netip.Addr) *record.Allocation {
	var buffer keyBuffer
	if e, found := p.records.Get(appendAddressKey(buffer[:0], space, addr)); found {
		return decodeAllocation(e)
	}
	return nil
}

func (p *allocationPages) has(space record.SpaceID, addr netip.Addr) bool {
	var buffer keyBuffer
	_, found := p.records.Get(appendAddressKey(buffer[:0], space, addr))
	return found
}

// entries yields those of a space from an address on, for as long as they lie in a prefix, unless that is zero.
func (p *allocationPages) entries(space record.SpaceID, prefix netip.Prefix, from netip.Addr) iter.Seq[pages.Entry] {
	return func(yield func(pages.Entry) bool) {
		var buffer keyBuffer
		p.records.Walk(appendAddressKey(buffer[:0], space, from), func(e pages.Entry) bool {
			in, addr := parseAddressKey(e.Key)
			return in == space && (prefix == netip.Prefix{} || prefix.Contains(addr)) && yield(e)
		})
	}
}

// glances yields every record as [glance.at] does.
func (p *allocationPages) glances() iter.Seq[*record.Allocation] {
	return func(yield func(*record.Allocation) bool) {
		var g glance
		p.records.Walk(nil, func(e pages.Entry) bool { return yield(g.at(e)) })
	}
}

// Len counts the records.
func (p *allocationPages) Len() int { return p.records.Len() }

// Stored is glances, for a [declared].
func (p *allocationPages) Stored() iter.Seq[*record.Allocation] { return p.glances() }

// all yields every record, for keeps.
func (p *allocationPages) all() iter.Seq[*record.Allocation] {
	return func(yield func(*record.Allocation) bool) {
		p.records.Walk(nil, func(e pages.Entry) bool { return yield(decodeAllocation(e)) })
	}
}
