package transfer

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/allot-ipam/allot/cmd/allot/internal/importfile"
	"github.com/allot-ipam/allot/cmd/allot/internal/packed"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

// A row is a record, where it is from, and what becomes of it.
type row struct {
	data packed.Record
	hash uint64 // of its identity
	line int32
	part int32 // in Plan.parts
	// earlier is one more than the index of the last row before it that has the same hash, or zero.
	earlier int32
	rank    uint8
	outcome uint8 // an allotv1.ImportOutcome
}

func (r *row) record() *allotv1.Record { return r.data.Unpack() }

func (r *row) is(outcome allotv1.ImportOutcome) bool {
	return allotv1.ImportOutcome(r.outcome) == outcome
}

// AllOutside reports whether some records lie in spaces, and none in this one.
func (p *Plan) AllOutside(space string) bool {
	elsewhere := false
	for i := range p.rows {
		in := identify(p.rows[i].record(), p.space).space
		if in == space {
			return false
		}
		elsewhere = elsewhere || in != ""
	}
	return elsewhere
}

// A part is a file, a worksheet, or one file of a Kea journal.
type part struct {
	name string
	file int // in Plan.Files
}

// File is what there is to say about one input.
type File struct {
	Name    string   `json:"name"`
	Format  string   `json:"format"`
	Records int      `json:"records"`
	Notes   []string `json:"notes"`
	// Tenant is whose export it is, if it is one.
	Tenant string `json:"tenant,omitempty"`
}

// A Plan is the records of some files, in the order in which to import them.
type Plan struct {
	Files []File
	// Duplicates counts the records that were dropped for being the same as an earlier one.
	Duplicates int

	space    string
	rows     []row
	parts    []part
	order    map[string]int                // of the parts, by name
	problems []importfile.Problem          // of the files themselves
	results  map[int]*allotv1.ImportResult // by row, of those that have a note or an error
	// firstCheck is the header of the check's first call.
	firstCheck *allotv1.ResponseHeader
	// checked has the check's calls.
	checked []batch
}

func (p *Plan) addProblem(at importfile.Place, message string) {
	p.problems = append(p.problems, importfile.Problem{Place: at, Message: message})
}

// dedupe drops the rows that repeat or contradict an earlier one.
func (p *Plan) dedupe() {
	latest := make(map[uint64]int32, len(p.rows))
	kept := p.rows[:0]
	for _, r := range p.rows {
		if r.earlier = latest[r.hash]; r.earlier == 0 || p.isNew(kept, &r) {
			kept = append(kept, r)
			latest[r.hash] = int32(len(kept))
		}
	}
	p.rows = kept
}

// isNew compares a row with the earlier ones about the same thing. The cluster cannot: when
// told to update, it would let two that contradict each other take turns on every run.
func (p *Plan) isNew(kept []row, r *row) bool {
	const maxCompared = 16
	record := r.record()
	id := identify(record, p.space)
	for at, compared := r.earlier, 0; at != 0 && compared < maxCompared; at, compared = kept[at-1].earlier, compared+1 {
		other := &kept[at-1]
		if slices.Equal(other.data, r.data) {
			p.Duplicates++
			return false
		}
		theirs := other.record()
		if fields := contradictions(record.ProtoReflect(), theirs.ProtoReflect()); len(fields) > 0 && identify(theirs, p.space) == id {
			p.addProblem(p.place(r), fmt.Sprintf("%s is also at %s, and differs in %s; keep one of the two",
				id.label(p.space), p.place(other), strings.Join(fields, ", ")))
			return false
		}
	}
	return true
}

func (p *Plan) place(r *row) importfile.Place {
	return importfile.Place{File: p.parts[r.part].name, Line: int(r.line)}
}

// orderBlocks puts parents before their children. The rows are sorted by rank.
func (p *Plan) orderBlocks() {
	blockRank := rank(&allotv1.Record{Kind: &allotv1.Record_Block{}})
	start, _ := slices.BinarySearchFunc(p.rows, blockRank, func(r row, rank uint8) int { return cmp.Compare(r.rank, rank) })
	end := start
	parents, ids, lengths := map[identity]string{}, map[uint64]identity{}, map[uint64]int{}
	for ; end < len(p.rows) && p.rows[end].rank == blockRank; end++ {
		record := p.rows[end].record()
		id := identify(record, p.space)
		parents[id], ids[p.rows[end].hash] = cmp.Or(parents[id], record.GetBlock().GetParent()), id
		if cidrs := record.GetBlock().GetCidrs(); len(cidrs) > 0 { // A block need not name its parent.
			first, _ := netip.ParsePrefix(cidrs[0])
			lengths[p.rows[end].hash] = first.Bits()
		}
	}
	const maxDepth = 256 // which ends a cycle; the cluster then finds a parent missing
	depths := map[uint64]int{}
	for hash, id := range ids {
		for ; parents[id] != "" && depths[hash] < maxDepth; id.name = parents[id] {
			depths[hash]++
		}
	}
	slices.SortStableFunc(p.rows[start:end], func(a, b row) int {
		return cmp.Or(depths[a.hash]-depths[b.hash], lengths[a.hash]-lengths[b.hash])
	})
}

var kinds = new(allotv1.Record).ProtoReflect().Descriptor().Oneofs().ByName("kind")

// An identity is what a cluster finds a record by.
type identity struct {
	kind        protoreflect.FieldDescriptor
	space, name string
}

// identify needs a record that has a kind. space is that of one that names none.
func identify(r *allotv1.Record, space string) identity {
	id := identity{kind: r.ProtoReflect().WhichOneof(kinds)}
	resource := r.ProtoReflect().Get(id.kind).Message().Interface()
	if placed, ok := resource.(interface{ GetSpace() string }); ok {
		id.space = cmp.Or(placed.GetSpace(), space)
	}
	switch resource := resource.(type) {
	case *allotv1.Tenant: // always the one that imports
	case *allotv1.Subnet:
		id.name = cmp.Or(resource.GetCidr(), resource.GetName())
		if prefix, err := netip.ParsePrefix(id.name); err == nil {
			id.name = prefix.String()
		}
	case *allotv1.Claim:
		id.name = strings.TrimSpace(resource.GetOwner() + " " + resource.GetInterface())
	case interface{ GetAddress() string }:
		id.name = resource.GetAddress()
		if address, err := netip.ParseAddr(id.name); err == nil {
			id.name = address.String()
		}
	case interface{ GetName() string }:
		id.name = resource.GetName()
	}
	return id
}

// label names the record for people, with its space unless that is the usual one.
func (id identity) label(usual string) string {
	text := strings.TrimSpace(string(id.kind.Name()) + " " + id.name)
	if id.space != "" && id.space != usual {
		text += "@" + id.space
	}
	return text
}

// rank orders records so that each follows those that it needs, blocks among themselves aside.
func rank(r *allotv1.Record) uint8 {
	// What is carved must not take the place of what has a CIDR.
	if block := r.GetBlock(); len(block.GetCidrs()) == 0 && block.GetPrefixLength() != 0 {
		return 4*uint8(kinds.Fields().ByName("subnet").Number()) + 1
	}
	if r.GetSubnet() != nil && r.GetSubnet().GetCidr() == "" {
		return 4*uint8(kinds.Fields().ByName("subnet").Number()) + 2
	}
	if in := r.GetReservation(); in != nil && in.GetOwner()+in.GetMac() == "" && !strings.ContainsAny(in.GetAddress(), "-/") {
		return 4*uint8(kinds.Fields().ByName("reservation").Number()) + 1 // A range around it makes it needless.
	}
	if r.GetPool() != nil { // It needs only its space, and networks and subnets name it.
		return 4*uint8(kinds.Fields().ByName("space").Number()) + 2
	}
	if r.GetRegion() != nil { // It names blocks, and has subnets.
		return 4*uint8(kinds.Fields().ByName("subnet").Number()) + 3
	}
	if r.GetCooldown() != nil { // Quotas count it, and may be below what is held.
		return 4*uint8(kinds.Fields().ByName("tenant").Number()) - 2
	}
	return 4 * uint8(r.ProtoReflect().WhichOneof(kinds).Number())
}

// allocationRank is that of a fixed address. A floating one has the next.
var allocationRank = rank(&allotv1.Record{Kind: &allotv1.Record_Allocation{}})

// contradictions returns the fields and labels that two records both set, to different values.
func contradictions(a, b protoreflect.Message) (names []string) {
	for field, value := range a.Range {
		switch {
		case !b.Has(field), field.Name() == "expire_time", field.Name() == "ttl": // An import never changes a lease.
		case field.Name() == "quarantine_end_time", field.Name() == "in_use_end_time", field.Name() == "last_chosen": // Nor these.
		case field.IsMap():
			for key, mine := range value.Map().Range {
				if theirs := b.Get(field).Map().Get(key); theirs.IsValid() && !mine.Equal(theirs) {
					names = append(names, field.JSONName()+"."+key.String())
				}
			}
		case value.Equal(b.Get(field)):
		case field.ContainingOneof() == kinds || field.Name() == "options":
			names = append(names, contradictions(value.Message(), b.Get(field).Message())...)
		case field.Name() != "address" && field.Name() != "cidr": // Those are the same, however they are spelt.
			names = append(names, field.JSONName())
		}
	}
	slices.Sort(names)
	return names
}
