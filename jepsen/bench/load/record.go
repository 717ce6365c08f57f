package load

import (
	"encoding/binary"
	"maps"
	"math/rand/v2"
	"net"
	"strconv"

	"github.com/google/uuid"
)

// An Owner is the number of one holder, from which its whole record follows.
type Owner uint64

// ownerBits is how many bits an owner's number may have.
const ownerBits = 40

// String returns a UUID that looks random, so that indexes get their keys in no
// order. Its last bits, masked by its first, are the number.
func (o Owner) String() string {
	var source rand.PCG
	source.Seed(uint64(o), 0)
	high, low := source.Uint64(), source.Uint64()
	var id uuid.UUID
	binary.BigEndian.PutUint64(id[:8], high)
	binary.BigEndian.PutUint64(id[8:], low<<ownerBits|(high>>(64-ownerBits)^uint64(o)))
	id[6], id[8] = id[6]&0x0f|0x40, id[8]&0x3f|0x80 // version and variant
	return id.String()
}

// ParseOwner undoes [Owner.String].
func ParseOwner(name string) (Owner, bool) {
	id, err := uuid.Parse(name)
	o := Owner((binary.BigEndian.Uint64(id[:8])>>(64-ownerBits) ^ binary.BigEndian.Uint64(id[8:])) & (1<<ownerBits - 1))
	return o, err == nil && o.String() == name
}

// A Record is what a caller stores with an address. Labels may be shared, and must not be changed.
type Record struct {
	Owner, Interface, Hostname, MAC string
	Labels                          map[string]string
}

// labelSets has every pair of 3 environments and 40 applications.
var labelSets = func() (sets []map[string]string) {
	for app := range 40 {
		for _, env := range []string{"production", "staging", "test"} {
			sets = append(sets, map[string]string{"env": env, "app": "service-" + strconv.Itoa(app)})
		}
	}
	return sets
}()

// Bare returns a record with nothing but the owner.
func (o Owner) Bare() Record { return Record{Owner: o.String()} }

// Filled returns a record as users fill them. No two owners have the same hostname or MAC.
func (o Owner) Filled() Record {
	const odd = 0x9e3779b97f4a7c15 // so that multiplying by it only shuffles the low bits' values
	scattered := uint64(o) * odd
	return Record{
		Owner:     o.String(),
		Interface: "eth0",
		Hostname:  "vm-" + strconv.FormatUint(uint64(o), 10) + ".example.com",
		MAC:       net.HardwareAddr(binary.BigEndian.AppendUint64(nil, 2<<ownerBits|scattered&(1<<ownerBits-1))[2:]).String(),
		Labels:    labelSets[scattered>>32%uint64(len(labelSets))],
	}
}

// IsBare reports whether r came from [Owner.Bare].
func (r Record) IsBare() bool { return r.Interface == "" }

func (r Record) Equal(other Record) bool {
	return r.Owner == other.Owner && r.Interface == other.Interface && r.Hostname == other.Hostname && r.MAC == other.MAC &&
		maps.Equal(r.Labels, other.Labels)
}
