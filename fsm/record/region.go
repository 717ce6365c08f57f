package record

import (
	"fmt"
	"hash/fnv"
	"math/big"
	"net/netip"
	"slices"
	"time"
)

const (
	// MaxRegionNameBytes leaves room in the name of its token.
	MaxRegionNameBytes = 48
	// MaxRegionBlocks bounds the blocks of one region.
	MaxRegionBlocks = 16
	// MaxReported and MaxReportBytes bound the prefixes of a report.
	MaxReported    = 1000
	MaxReportBytes = 256 << 10
)

// Region is a cluster that takes its prefixes from this one. Its name is its client name as a driver client.
type Region struct {
	Meta
	Blocks   []string `cbor:"10,keyasint,omitempty" mask:"blocks"`
	URLs     []string `cbor:"11,keyasint,omitempty" mask:"urls"`
	CA       string   `cbor:"12,keyasint,omitzero" mask:"ca"`
	Insecure bool     `cbor:"13,keyasint,omitzero" mask:"insecure"`
	// Cluster is the one that has joined. Two that shared a region would take each other's prefixes for leaks.
	Cluster string `cbor:"14,keyasint,omitzero" mask:"cluster_id"`
}

func (r *Region) String() string { return fmt.Sprintf("region %q", r.Name) }

func (r *Region) Bytes() int64 {
	return r.Meta.Bytes() + 80*int64(len(r.Blocks)) + TextBytes(r.URLs...) + TextBytes(r.CA, r.Cluster)
}

// TokenName is that of its token.
func (r *Region) TokenName() string { return "region-" + r.Name }

// Report is what a region has said of itself. It decides nothing, and changes without a revision.
type Report struct {
	Space  SpaceID `cbor:"1,keyasint"`
	Region string  `cbor:"2,keyasint"`
	// Contact is when it last reported, and Vouched when Prefixes were last known to be current, in Unix nanoseconds.
	Contact int64  `cbor:"3,keyasint,omitzero"`
	Vouched int64  `cbor:"4,keyasint,omitzero"`
	Rooms   []Room `cbor:"5,keyasint,omitempty"`
	// Prefixes are in address order, and a prefix comes before what lies in it.
	Prefixes []ReportedPrefix `cbor:"6,keyasint,omitempty"`
	Omitted  uint32           `cbor:"7,keyasint,omitzero"`
	Digest   uint64           `cbor:"8,keyasint,omitzero"`
	// Earlier has up to two earlier reports, the older first, from which its pace is taken.
	Earlier []Milestone `cbor:"9,keyasint,omitempty"`
	// Tenant is charged for it.
	Tenant string `cbor:"10,keyasint,omitzero"`
}

// Milestone is a region's room at one moment.
type Milestone struct {
	Wall  int64  `cbor:"1,keyasint"`
	Rooms []Room `cbor:"2,keyasint,omitempty"`
}

// Tally counts the addresses of some prefixes: those held or cooling, those that subnets can give, and those in no subnet.
type Tally struct {
	Used     big.Int `cbor:"1,keyasint"`
	Free     big.Int `cbor:"2,keyasint"`
	Uncarved big.Int `cbor:"3,keyasint"`
}

// Add adds another.
func (t *Tally) Add(other *Tally) {
	t.Used.Add(&t.Used, &other.Used)
	t.Free.Add(&t.Free, &other.Free)
	t.Uncarved.Add(&t.Uncarved, &other.Uncarved)
}

// Room is what a region has of one family.
type Room struct {
	Tally
	Family Family  `cbor:"4,keyasint"`
	Total  big.Int `cbor:"5,keyasint"`
}

// ReportedPrefix is a prefix that a region was given, or a subnet in one.
type ReportedPrefix struct {
	Tally
	Prefix netip.Prefix `cbor:"4,keyasint"`
	// OfBlock is false for a subnet.
	OfBlock     bool   `cbor:"5,keyasint,omitzero"`
	Name        string `cbor:"6,keyasint,omitzero"`
	Description string `cbor:"7,keyasint,omitzero"`
	Labels      Labels `cbor:"8,keyasint,omitempty"`
}

// Size is about what it takes in a message.
func (p *ReportedPrefix) Size() int { return 64 + len(p.Name) + len(p.Description) + p.Labels.Size() }

// CompareReported gives the order of a report. A block's prefix comes before a subnet that fills it.
func CompareReported(a, b ReportedPrefix) int {
	if order := a.Prefix.Compare(b.Prefix); order != 0 || a.OfBlock == b.OfBlock {
		return order
	}
	if a.OfBlock {
		return -1
	}
	return 1
}

func (r *Report) Bytes() int64 {
	bytes := int64(2048)
	for i := range r.Prefixes {
		p := &r.Prefixes[i]
		bytes += 320 + TextBytes(p.Name, p.Description) + p.Labels.Bytes()
	}
	return bytes
}

// Of returns the account of exactly one prefix, or nil.
func (r *Report) Of(prefix netip.Prefix) *ReportedPrefix {
	at, _ := slices.BinarySearchFunc(r.Prefixes, ReportedPrefix{Prefix: prefix, OfBlock: true}, CompareReported)
	if at < len(r.Prefixes) && r.Prefixes[at].Prefix == prefix {
		return &r.Prefixes[at]
	}
	return nil
}

const (
	// leastPaceSpan is the shortest time over which a pace is taken, and longestForecast the most that one says.
	leastPaceSpan   = time.Minute
	longestForecast = 100 * 365 * 24 * time.Hour
)

// Lasts returns how long one of its rooms would last without another prefix: until it has nothing to carve, or no address to give.
func (r *Report) Lasts(now *Room) (lasts time.Duration, known bool) {
	if len(r.Earlier) == 0 || r.Contact-r.Earlier[0].Wall < int64(leastPaceSpan) {
		return 0, false
	}
	then := new(Room)
	if i := slices.IndexFunc(r.Earlier[0].Rooms, func(room Room) bool { return room.Family == now.Family }); i >= 0 {
		then = &r.Earlier[0].Rooms[i]
	}
	carved := func(room *Room) *big.Int { return new(big.Int).Sub(&room.Total, &room.Uncarved) }
	lasts = longestForecast
	drain := func(left, before, after *big.Int) {
		spare, _ := left.Float64()
		if gain, _ := new(big.Int).Sub(after, before).Float64(); gain > 0 {
			lasts = time.Duration(min(float64(lasts), spare/gain*float64(r.Contact-r.Earlier[0].Wall)))
		}
	}
	drain(&now.Uncarved, carved(then), carved(now))
	drain(new(big.Int).Add(&now.Uncarved, &now.Free), &then.Used, &now.Used)
	return lasts.Round(time.Second), lasts < longestForecast
}

// KeyDigest is a grant's share of the digest of a client's grants, which is their sum.
func KeyDigest(key string) uint64 {
	hash := fnv.New64a()
	hash.Write([]byte(key))
	return hash.Sum64()
}
