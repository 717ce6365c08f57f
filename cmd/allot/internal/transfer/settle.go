package transfer

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/cmd/allot/internal/importfile"
	"github.com/allot-ipam/allot/cmd/allot/internal/packed"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

// Cluster lists what a space has already. Each function is called only if a file needs it, and nil stands for nothing.
type Cluster struct {
	Subnets  func(space string) ([]*allotv1.Subnet, error)
	Blocks   func(space string) ([]*allotv1.Block, error)
	Networks func(space string) ([]*allotv1.Network, error)
	Pools    func(space string) ([]*allotv1.Pool, error)
}

// A settler decides what no file shows by itself, with all files and the cluster in view. It changes no record of an export.
type settler struct {
	*loader
	files  []*importfile.File
	spaces map[string]*space
	// edited has the records that are packed again at the end.
	edited []*entry
	counts map[topic]int
	// examples has the first of what some of them count.
	examples map[topic][]string
	// gatewayNotes counts, by file, the assumed gateways that gave way.
	gatewayNotes map[int]int
	err          error
}

type topic struct {
	file int
	text string
}

// An entry is a row with its record unpacked.
type entry struct {
	*allotv1.Record
	row *row
	// file and at are where it is from.
	file    int
	at      importfile.Place
	dropped bool
}

// A space is what the files and the cluster have in one.
type space struct {
	name     string
	prefixes prefixMap[*prefix]
	// sorted has them too, each before those inside it.
	sorted []*prefix
	// subnets has those that are or will be subnets.
	subnets  prefixMap[*prefix]
	masks    prefixMap[bool]
	listed   bool
	networks []*entry
	pools    []*allotv1.Pool
	carved   []*entry
	// reserved has the reservations.
	reserved []*entry
	// ranges has those of several addresses, sorted, once they are needed.
	ranges []alloc.Range
}

func (l *loader) settle(files []*importfile.File) error {
	s := &settler{loader: l, files: files, spaces: map[string]*space{}, counts: map[topic]int{}, gatewayNotes: map[int]int{}}
	s.examples = map[topic][]string{}
	judged := slices.ContainsFunc(files, func(f *importfile.File) bool { return f.Format != importfile.FormatJSONL })
	if judged {
		s.gather()
		s.settlePrefixes()
		s.placeAddresses()
		s.placeRanges()
	}
	for _, file := range files {
		file.Finish(func(a netip.Addr) netip.Prefix { return s.space("").subnetOf(a).cidr() })
	}
	if judged {
		s.settleHolders()
	}
	for _, e := range s.edited {
		s.store(e)
	}
	for _, t := range slices.SortedFunc(maps.Keys(s.counts), func(a, b topic) int { return strings.Compare(a.text, b.text) }) {
		note := fmt.Sprintf("%s: %d", t.text, s.counts[t])
		if named := s.examples[t]; len(named) == s.counts[t] {
			note = t.text + ": " + strings.Join(named, ", ")
		} else if len(named) > 0 {
			note = fmt.Sprintf("%s: %s and %d more", t.text, strings.Join(named, ", "), s.counts[t]-len(named))
		}
		l.plan.Files[t.file].Notes = append(l.plan.Files[t.file].Notes, note)
	}
	return s.err
}

func (s *settler) count(file int, text string) { s.counts[topic{file, text}]++ }

// name is count for a note that names the first few.
func (s *settler) name(file int, text string, what fmt.Stringer) {
	const maxExamples = 10
	t := topic{file, text}
	if s.counts[t]++; s.counts[t] <= maxExamples {
		s.examples[t] = append(s.examples[t], what.String())
	}
}

// planned returns the entry of a subnet. If no file lists it, it makes one that is from this place.
func (s *settler) planned(in *space, p *prefix, file int, at importfile.Place) *allotv1.Subnet {
	if len(p.subnets) == 0 {
		subnet := &allotv1.Subnet{Space: in.name, Cidr: p.String()}
		p.subnets = []*entry{{Record: &allotv1.Record{Kind: &allotv1.Record_Subnet{Subnet: subnet}}, file: file, at: at}}
		s.edited = append(s.edited, p.subnets[0])
	}
	return p.subnets[0].GetSubnet()
}

func (s *settler) isExport(file int) bool { return s.files[file].Format == importfile.FormatJSONL }

// rows yields those that there are when it begins, and that are not dropped.
func (s *settler) rows() iter.Seq[*row] {
	return func(yield func(*row) bool) {
		s.open = [len(s.open)]int{} // No run grows, so no row moves.
		for _, run := range s.runs {
			for i := range run {
				if run[i].data != nil && !yield(&run[i]) {
					return
				}
			}
		}
	}
}

// unpack returns an entry whose changes are kept.
func (s *settler) unpack(r *row) *entry {
	e := &entry{Record: r.record(), row: r, file: s.fileOf(*r), at: s.plan.place(r)}
	if !s.isExport(e.file) {
		s.edited = append(s.edited, e)
	}
	return e
}

// create returns a new entry, which is from the place of another.
func (s *settler) create(from *row, record *allotv1.Record) *entry {
	e := &entry{Record: record, file: s.fileOf(*from), at: s.plan.place(from)}
	s.edited = append(s.edited, e)
	return e
}

func (s *settler) drop(r *row) {
	r.data = nil
	s.plan.Files[s.fileOf(*r)].Records--
}

// store leaves a row in its place unless it has become another kind.
func (s *settler) store(e *entry) {
	data := new(packed.Packer).Pack(e.Record)
	switch hash, rank := s.classify(data); {
	case e.row == nil:
	case e.row.data == nil:
		return
	case !e.dropped && rank == e.row.rank:
		e.row.data, e.row.hash = data, hash
		return
	default:
		s.drop(e.row)
	}
	if !e.dropped {
		s.add(e.file, e.at, data)
	}
}

// known is space without asking the cluster.
func (s *settler) known(name string) *space {
	if name = cmp.Or(name, s.Space); s.spaces[name] == nil {
		s.spaces[name] = &space{name: name}
	}
	return s.spaces[name]
}

// space takes "" for the import's own.
func (s *settler) space(name string) *space {
	in := s.known(name)
	if !in.listed {
		in.listed = true
		for _, subnet := range list(s, s.Subnets, in) {
			if p := in.prefix(subnet.GetCidr()); p != nil {
				p.oldSubnet = subnet
				in.subnets.put(p.Prefix, p)
			}
		}
	}
	return in
}

func list[T any](s *settler, lister func(string) ([]T, error), in *space) []T {
	if lister == nil || s.err != nil {
		return nil
	}
	var found []T
	found, s.err = lister(in.name)
	return found
}

// gather unpacks the records that are few, and adds the files' hints.
func (s *settler) gather() {
	for r := range s.rows() {
		if r.rank/2 == allocationRank/2 {
			continue
		}
		switch e := s.unpack(r); kind := e.GetKind().(type) {
		case *allotv1.Record_Subnet:
			s.gatherSubnet(e, s.space(kind.Subnet.GetSpace()))
		case *allotv1.Record_Block:
			in := s.space(kind.Block.GetSpace())
			for _, cidr := range kind.Block.GetCidrs() {
				if p := in.prefix(cidr); p != nil {
					p.blocks = append(p.blocks, e)
				}
			}
			if len(kind.Block.GetCidrs()) == 0 {
				in.carved = append(in.carved, e)
			}
		case *allotv1.Record_Network:
			in := s.known(kind.Network.GetSpace())
			in.networks = append(in.networks, e)
		case *allotv1.Record_Pool:
			in := s.known(kind.Pool.GetSpace())
			in.pools = append(in.pools, kind.Pool)
		case *allotv1.Record_Reservation:
			in := s.space(kind.Reservation.GetSpace())
			in.reserved = append(in.reserved, e)
		}
	}
	for _, file := range s.files {
		for mask := range file.Masks {
			s.known(mask.Space).masks.put(mask.Prefix, true)
		}
	}
}

func (s *settler) gatherSubnet(e *entry, in *space) {
	if e.GetSubnet().GetCidr() == "" {
		in.carved = append(in.carved, e)
	} else if p := in.prefix(e.GetSubnet().GetCidr()); p != nil {
		p.subnets = append(p.subnets, e)
		if hint, loose := s.files[e.file].Loose[importfile.Located{Space: e.GetSubnet().GetSpace(), Prefix: p.Prefix}]; loose {
			p.hint = importfile.LoosePrefix{
				Holds: p.hint.Holds || hint.Holds, Withheld: p.hint.Withheld || hint.Withheld, VLAN: cmp.Or(p.hint.VLAN, hint.VLAN),
			}
		} else {
			p.stated = true
		}
	}
}

// allSpaces goes by name, so that the same files give the same plan.
func (s *settler) allSpaces() []*space {
	return slices.SortedFunc(maps.Values(s.spaces), func(a, b *space) int { return strings.Compare(a.name, b.name) })
}
