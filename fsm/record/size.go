package record

// A record's Bytes are what it makes a node keep, a little above what the heap shows. Its Weight is about what a
// change to it keeps alive, and its size in a reply. Apply depends on both, so they are part of the format.

const (
	// holdingBytes has room for a record, its indexes, and a bitmap's chunk that it shares with no other.
	holdingBytes = 448
	// GrantBytes is all that a grant takes.
	GrantBytes = 384
	// FreePrefixBytes is a block's share of each free prefix.
	FreePrefixBytes = 160
	// assignedPrefixBytes is what a prefix adds to the sums for its tenant's carving quotas.
	assignedPrefixBytes = 160
	// listedLabelBytes is a label's row in the table by label.
	listedLabelBytes = 128
)

// TextBytes allows for the allocator's rounding.
func TextBytes(texts ...string) (bytes int64) {
	for _, text := range texts {
		if text != "" {
			bytes += int64(8 + len(text) + len(text)/8)
		}
	}
	return bytes
}

func (l Labels) Bytes() (bytes int64) {
	for _, label := range l {
		bytes += 40 + TextBytes(label.Key, label.Value)
	}
	return bytes
}

func (d *Details) Bytes() int64 { return TextBytes(d.Hostname, d.Description) + d.Labels.Bytes() }

// Bytes has room for each member's row in the table by member.
func (l Members) Bytes() (bytes int64) {
	for _, m := range l {
		bytes += 160 + TextBytes(m.Owner, m.Interface)
	}
	return bytes
}

func (l Members) TextSize() (size int) {
	for _, m := range l {
		size += len(m.Owner) + len(m.Interface)
	}
	return size
}

// Size is their share of a Weight.
func (l Members) Size() int { return 48*len(l) + l.TextSize() }

// Bytes takes nil too. A target counts alike whatever its spaces are called, since a rename does not write it.
func (s *Sharing) Bytes() int64 {
	if s == nil {
		return 0
	}
	return 48 + s.Members.Bytes() + 320*int64(len(s.MoreTargets))
}

func (a *Allocation) Bytes() int64 {
	return holdingBytes + TextBytes(a.Owner, a.Interface, a.Host) + a.Details.Bytes() + a.Sharing.Bytes()
}

func (r *Reservation) Bytes() int64 {
	return holdingBytes + TextBytes(r.Owner, r.Interface, r.Hostname, r.Description) + r.Labels.Bytes()
}
func (r *Cooldown) Bytes() int64 { return holdingBytes + TextBytes(r.Owner, r.Interface) }
func (k *Token) Bytes() int64    { return 256 + TextBytes(k.Name, k.Description) + k.Limits.Bytes() }

func (c *Claim) Bytes() int64 {
	return holdingBytes + TextBytes(c.Owner, c.Interface, c.Network, c.Host) + c.Details.Bytes()
}

func (in *Intent) Bytes() int64 {
	bytes := 256 + int64(len(in.Command))
	for _, a := range in.Calls {
		bytes += GrantBytes + 32*int64(len(a.Request.Within))
	}
	return bytes
}

// Bytes is all that a kind of record without fields of its own takes.
func (m *Meta) Bytes() int64 { return 256 + TextBytes(m.Name, m.Description) + m.Labels.Bytes() }

// IndexBytes is what a subnet, a network or a block with so many prefixes adds to the tables that follow from it.
func (m *Meta) IndexBytes(prefixes int) int64 {
	if m.Tenant == "" {
		prefixes = 0
	}
	return int64(listedLabelBytes*len(m.Labels) + assignedPrefixBytes*prefixes)
}

func (s *Space) Bytes() int64  { return s.Meta.Bytes() + TextBytes(s.FormerNames...) }
func (n *Tenant) Bytes() int64 { return n.Meta.Bytes() + 160*int64(len(n.BlockQuotas)) }
func (p *Policy) Bytes() int64 {
	return p.Meta.Bytes() + 24*int64(len(p.Offsets)) + int64(len(p.LastOctets))
}
func (d *Driver) Bytes() int64 {
	return d.Meta.Bytes() + TextBytes(d.URLs...) + TextBytes(d.Token, d.CA) + 256*MaxRejections
}

func (b *Block) Bytes() int64 {
	return 1024 + b.Meta.Bytes() + b.IndexBytes(len(b.Prefixes)) + 2*FreePrefixBytes*int64(len(b.Prefixes)) + 64*int64(len(b.Grown))
}

// BaseWeight is the Weight of an allocation without any text.
const BaseWeight = 320

func (a *Allocation) Weight() int {
	return BaseWeight + len(a.Owner) + len(a.Interface) + len(a.Hostname) + len(a.Host) + a.Labels.Size() + a.NotesSize() +
		a.Members().Size() + 128*len(a.MoreTargets())
}

func (c *Claim) Weight() int { return 2*BaseWeight + c.Labels.Size() + c.NotesSize() }

func (r *Reservation) Weight() int {
	return BaseWeight + len(r.Hostname) + r.Labels.Size() + r.NotesSize()
}

// MemoryUse is what the state takes, in bytes.
type MemoryUse struct {
	// Budget is for the records, and zero if there is none yet. Suited is what the smallest voter's memory allows.
	Budget, Suited             int64
	Records, History, Outcomes int64
}
