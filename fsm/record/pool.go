package record

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/allot-ipam/allot/alloc"
)

// NumberKind is what a pool hands out.
type NumberKind string

// The kinds of number.
const (
	VLANs NumberKind = "vlan"
	VNIs  NumberKind = "vni"
	MACs  NumberKind = "mac"
)

// TagKinds are those that a network or a subnet takes.
var TagKinds = [...]NumberKind{VLANs, VNIs}

// The highest VLAN and VNI, and the most ranges of a pool.
const (
	MaxVLAN       = 4094
	MaxVNI        = 1<<24 - 1
	MaxPoolRanges = 64
)

// Format spells a number of that kind.
func (k NumberKind) Format(number uint64) string {
	if k == MACs {
		return MACOf(number).String()
	}
	return strconv.FormatUint(number, 10)
}

// Describe names one for a message: "VLAN 100".
func (k NumberKind) Describe(number uint64) string { return k.Title() + " " + k.Format(number) }

// Title is the kind as a sentence spells it.
func (k NumberKind) Title() string { return strings.ToUpper(string(k)) }

// Check says why a range has something that is no number of that kind.
func (k NumberKind) Check(r NumberRange) error {
	switch {
	case k != VLANs && k != VNIs && k != MACs:
		return errors.New("its kind must be vlan, vni or mac")
	case r.First > r.Last:
		return errors.New("a range must rise")
	case k == VLANs && (r.First < 1 || r.Last > MaxVLAN):
		return fmt.Errorf("a VLAN is a number from 1 to %d", MaxVLAN)
	case k == VNIs && (r.First < 1 || r.Last > MaxVNI):
		return fmt.Errorf("a VNI is a number from 1 to %d", MaxVNI)
	case k != MACs:
	case r.First <= MaxVNI || r.Last>>48 != 0: // So that no VLAN or VNI passes for a MAC.
		return errors.New("a range of MACs is written like 02:00:5e:00:00:00-02:00:5e:00:ff:ff, and does not begin with 00:00:00")
	case r.First>>40 != r.Last>>40 || r.First>>40&1 == 1:
		return errors.New("a MAC whose first octet is odd is multicast; keep each range within one even first octet, such as 02")
	}
	return nil
}

// Number returns the MAC's 48 bits.
func (m MAC) Number() uint64 {
	return uint64(binary.BigEndian.Uint16(m[:]))<<32 | uint64(binary.BigEndian.Uint32(m[2:]))
}

// MACOf undoes [MAC.Number].
func MACOf(number uint64) MAC { return MAC(binary.BigEndian.AppendUint64(nil, number)[2:]) }

// NumberRange includes both its ends.
type NumberRange struct {
	First uint64 `cbor:"1,keyasint"`
	Last  uint64 `cbor:"2,keyasint"`
}

// ParseNumber reads a VLAN, a VNI or a MAC.
func ParseNumber(text string) (uint64, error) {
	if mac, err := alloc.ParseMAC(text); err == nil {
		return MAC(mac).Number(), nil
	}
	if number, err := strconv.ParseUint(text, 10, 32); err == nil && number <= MaxVNI {
		return number, nil
	}
	return 0, fmt.Errorf("%.64q is no VLAN, VNI or MAC; write it like 100 or 02:00:5e:00:00:01", text)
}

// ParseNumberRange reads "a" or "a-b". A MAC may have hyphens of its own, so the middle one parts the two.
func ParseNumberRange(text string) (NumberRange, error) {
	from, to := text, text
	if _, err := ParseNumber(text); err != nil {
		parts := strings.SplitN(text, "-", 13)
		from, to = strings.Join(parts[:len(parts)/2], "-"), strings.Join(parts[len(parts)/2:], "-")
	}
	first, err1 := ParseNumber(strings.TrimSpace(from))
	last, err2 := ParseNumber(strings.TrimSpace(to))
	if err1 != nil || err2 != nil || first > last {
		return NumberRange{}, fmt.Errorf(
			"%.64q is no rising range of VLANs, VNIs or MACs; write 100-199 or 02:00:5e:00:00:00-02:00:5e:00:ff:ff", text)
	}
	return NumberRange{First: first, Last: last}, nil
}

// MergeNumbers returns the same numbers as the fewest ranges, in order.
func MergeNumbers(ranges []NumberRange) (merged []NumberRange) {
	for _, r := range slices.SortedFunc(slices.Values(ranges), func(a, b NumberRange) int { return cmp.Compare(a.First, b.First) }) {
		if last := len(merged) - 1; last >= 0 && r.First <= merged[last].Last+1 {
			merged[last].Last = max(merged[last].Last, r.Last)
		} else {
			merged = append(merged, r)
		}
	}
	return merged
}

// Pool is a set of numbers, each of which has at most one holder in it. The VLAN and VNI pools of a space may overlap, as those
// of two sites do. Its MAC pools may not, so a MAC tells its pool.
type Pool struct {
	Meta
	Kind NumberKind `cbor:"10,keyasint,omitzero"`
	// Ranges are merged and sorted.
	Ranges []NumberRange `cbor:"11,keyasint,omitempty" mask:"ranges"`
}

func (p *Pool) String() string { return fmt.Sprintf("pool %q", p.Name) }

// Bytes leaves its bitmap to the holders.
func (p *Pool) Bytes() int64 { return 256 + p.Meta.Bytes() + 24*int64(len(p.Ranges)) }

// Contains reports whether a number lies in its ranges.
func (p *Pool) Contains(number uint64) bool {
	return slices.ContainsFunc(p.Ranges, func(r NumberRange) bool { return r.First <= number && number <= r.Last })
}

// Without returns its numbers that other, which may be nil, lacks.
func (p *Pool) Without(other *Pool) (rest []NumberRange) {
	if other == nil {
		return p.Ranges
	}
	for _, r := range p.Ranges {
		for _, cut := range other.Ranges {
			if cut.First > r.Last || cut.Last < r.First || r.First > r.Last {
				continue
			}
			if cut.First > r.First {
				rest = append(rest, NumberRange{First: r.First, Last: cut.First - 1})
			}
			r.First = cut.Last + 1
		}
		if r.First <= r.Last {
			rest = append(rest, r)
		}
	}
	return rest
}

// PoolUsage counts a pool's numbers.
type PoolUsage struct{ Total, Used, Free uint64 }

// Tags are the VLAN and the VNI of a network, or of a subnet that is on none. Zero is none, or in a request that names a pool,
// its next free one. A number that names no pool lay in none when it was taken, and counts in each that has come to cover it.
type Tags struct {
	VLAN     uint32 `cbor:"40,keyasint,omitzero" since:"2" mask:"vlan"`
	VLANPool string `cbor:"41,keyasint,omitzero" since:"2" mask:"vlan_pool"`
	VNI      uint32 `cbor:"42,keyasint,omitzero" since:"2" mask:"vni"`
	VNIPool  string `cbor:"43,keyasint,omitzero" since:"2" mask:"vni_pool"`
}

// Tag is one of the two.
type Tag struct {
	Number uint32
	Pool   string
}

// Tag returns that of one of [TagKinds].
func (t *Tags) Tag(kind NumberKind) Tag {
	if kind == VLANs {
		return Tag{Number: t.VLAN, Pool: t.VLANPool}
	}
	return Tag{Number: t.VNI, Pool: t.VNIPool}
}

// SetTag replaces it.
func (t *Tags) SetTag(kind NumberKind, tag Tag) {
	if kind == VLANs {
		t.VLAN, t.VLANPool = tag.Number, tag.Pool
	} else {
		t.VNI, t.VNIPool = tag.Number, tag.Pool
	}
}

// TagBytes is what they add to their holder's Bytes: for each, an entry of an index and a bitmap.
func (t *Tags) TagBytes() (bytes int64) {
	for _, kind := range TagKinds {
		if t.Tag(kind) != (Tag{}) {
			bytes += 512
		}
	}
	return bytes
}

// Bytes includes its tags.
func (n *Network) Bytes() int64 {
	return n.Meta.Bytes() + n.IndexBytes(0) + n.TagBytes() + n.Growth4.Bytes() + n.Growth6.Bytes()
}
