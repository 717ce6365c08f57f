package load

import (
	"bytes"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
)

// What a check can find.
var (
	ErrDuplicate = errors.New("duplicate")
	ErrLost      = errors.New("lost")
	ErrStray     = errors.New("stray")
)

// A grant has no pointers, so ten million of them cost the collector nothing.
type grant struct {
	address [16]byte
	owner   Owner
}

func (g grant) String() string { return netip.AddrFrom16(g.address).Unmap().String() }

func byAddress(a, b grant) int { return bytes.Compare(a.address[:], b.address[:]) }

// A Ledger is what one system has acknowledged. It is safe for concurrent use,
// and its zero value is empty.
type Ledger struct {
	owners   atomic.Uint64
	borrowed sync.Map // netip.Addr to Owner

	mu      sync.Mutex
	grants  []grant
	doubted map[Owner]bool
}

// NewOwner returns an owner that no call has used.
func (l *Ledger) NewOwner() Owner { return Owner(l.owners.Add(1)) }

// Keep records an acknowledged allocation that will not be released.
func (l *Ledger) Keep(address netip.Addr, owner Owner) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.grants = append(l.grants, grant{address.As16(), owner})
}

// Doubt records that owner's call had no answer, so it may hold one address.
func (l *Ledger) Doubt(owner Owner) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.doubted == nil {
		l.doubted = map[Owner]bool{}
	}
	l.doubted[owner] = true
}

// Borrow records an acknowledged allocation that will be released, and fails
// if another borrower has the address.
func (l *Ledger) Borrow(address netip.Addr, owner Owner) error {
	if other, taken := l.borrowed.LoadOrStore(address, owner); taken {
		return fmt.Errorf("%w: %s was given to %s while %s held it", ErrDuplicate, address, owner, other)
	}
	return nil
}

// Return ends a Borrow. Call it before the release is sent: the next holder's
// answer may overtake the release's own.
func (l *Ledger) Return(address netip.Addr) { l.borrowed.Delete(address) }

// A Listing passes every allocation that a system has to visit, in any order.
type Listing func(visit func(address netip.Addr, owner string)) error

// Check fails unless the system holds exactly what was kept, and each address
// once. No call may be in progress.
func (l *Ledger) Check(list Listing) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	duplicate, lost, stray := findings{kind: ErrDuplicate}, findings{kind: ErrLost}, findings{kind: ErrStray}
	slices.SortFunc(l.grants, byAddress)
	for i := 1; i < len(l.grants); i++ {
		if a, b := l.grants[i-1], l.grants[i]; a.address == b.address {
			duplicate.add("%s was given to %s and to %s", a, a.owner, b.owner)
		}
	}
	found, explained := make([]bool, len(l.grants)), map[Owner]bool{}
	err := list(func(address netip.Addr, name string) {
		owner, ours := ParseOwner(name)
		i, granted := slices.BinarySearchFunc(l.grants, grant{address: address.As16()}, byAddress)
		switch {
		case granted && found[i]:
			duplicate.add("%s is listed twice", address)
		case granted && ours && l.grants[i].owner == owner:
			found[i] = true
		case !granted && ours && l.doubted[owner] && !explained[owner]:
			explained[owner] = true
		default:
			stray.add("%s is held by %s, who was not given it", address, name)
		}
	})
	if err != nil {
		return fmt.Errorf("list the allocations: %w", err)
	}
	for i, g := range l.grants {
		if !found[i] {
			lost.add("%s was given to %s, who does not hold it", g, g.owner)
		}
	}
	return errors.Join(duplicate.err(), lost.err(), stray.err())
}

// findings counts those of one kind, and describes the first.
type findings struct {
	kind  error
	count int
	first string
}

func (f *findings) add(format string, args ...any) {
	if f.count++; f.count == 1 {
		f.first = fmt.Sprintf(format, args...)
	}
}

func (f *findings) err() error {
	if f.count == 0 {
		return nil
	}
	return fmt.Errorf("%d %w: %s", f.count, f.kind, f.first)
}
