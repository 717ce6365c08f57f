package importfile

import (
	"cmp"
	"net/netip"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/cmd/allot/internal/packed"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

// recordSet has what the tables of one file share, and decides what depends on other rows.
type recordSet struct {
	*File
	// rows wait for the end of the file, since a later one can change an earlier one.
	rows []waitingRow
	// sheets names the files or worksheets that they are in.
	sheets    []string
	sawHeader bool
	// kept has the rows of all but allocations, and allocations theirs, by space.
	kept        map[identity]int
	allocations map[string]map[address]int32
	// inferred lists the rows that did not state their kind.
	inferred []int32
	declared map[identity]declaration
	// named has the prefix that has each name.
	named map[identity]netip.Prefix
	dates dateReader
	// scopes and infoblox wait for settleScopes.
	scopes   scopeSet
	infoblox *infobloxFile
	// undated are the records whose expiry waits for the end of the file.
	undated map[*allotv1.Record]bool
}

// A waitingRow has its record either as a message or packed. Allocations are packed, unless they are being changed.
type waitingRow struct {
	record      *allotv1.Record
	packed      packed.Record
	sheet, line int32
}

// address is a [netip.Addr] without its pointer.
type address struct {
	octets [16]byte
	is4    bool
}

type identity struct {
	kind, space, name string
	prefix            netip.Prefix
}

// declaration is how a space or network was spelled where it first came up.
type declaration struct {
	text, rd string
	at       Place
}

func newRecordSet(f *File) *recordSet {
	return &recordSet{
		File: f, kept: map[identity]int{}, allocations: map[string]map[address]int32{}, declared: map[identity]declaration{},
		named: map[identity]netip.Prefix{}, undated: map[*allotv1.Record]bool{},
	}
}

func (s *recordSet) add(record *allotv1.Record) {
	if len(s.sheets) == 0 || s.sheets[len(s.sheets)-1] != s.at.File {
		s.sheets = append(s.sheets, s.at.File)
	}
	s.rows = append(s.rows, waitingRow{record: record, sheet: int32(len(s.sheets) - 1), line: int32(s.at.Line)})
	s.pack(&s.rows[len(s.rows)-1])
}

func (s *recordSet) pack(row *waitingRow) {
	if row.record.GetAllocation() != nil && !s.undated[row.record] {
		if row.packed = s.packer.Pack(row.record); row.packed != nil {
			row.record = nil
		}
	}
}

// message returns the record for reading.
func (r *waitingRow) message() *allotv1.Record {
	if r.record == nil {
		return r.packed.Unpack()
	}
	return r.record
}

func (s *recordSet) place(row waitingRow) Place {
	return Place{File: s.sheets[row.sheet], Line: int(row.line)}
}

// earlier returns the row that is about the same thing as a record. If there is none, the next one that is added will be.
func (s *recordSet) earlier(record *allotv1.Record, space string, prefix netip.Prefix) (row int, found bool) {
	if record.GetAllocation() == nil {
		_, kind := resourceOf(record)
		id := identity{kind, space, cmp.Or(record.GetBlock().GetName(), record.GetReservation().GetAddress()), prefix}
		if row, found = s.kept[id]; !found {
			s.kept[id] = len(s.rows)
		}
		return row, found
	}
	rows, key := s.allocations[space], address{prefix.Addr().As16(), prefix.Addr().Is4()}
	if rows == nil {
		rows = map[address]int32{}
		s.allocations[space] = rows
	}
	at, found := rows[key]
	if !found {
		rows[key] = int32(len(s.rows))
	}
	return int(at), found
}

// keep adds a record unless it repeats another, and returns false if it contradicts one.
func (s *recordSet) keep(record *allotv1.Record, space string, prefix netip.Prefix, explicit bool) bool {
	if i, again := s.earlier(record, space, prefix); again {
		if first := s.rows[i].message(); !proto.Equal(first, record) {
			if !explicit && share(first.GetAllocation(), record.GetAllocation()) {
				s.rows[i].record, s.rows[i].packed = first, nil
				s.noteRow("rows that joined an earlier one as members of a shared address, which keeps the details that all agree on")
				return true
			}
			what := prefix.String()
			if prefix.IsSingleIP() {
				what = prefix.Addr().String()
			}
			s.problem("%s is also on %s, with other details: keep one, or give each its own space", what,
				s.place(s.rows[i]).relativeTo(s.at))
			return false
		}
		s.noteRow("repeated rows passed over")
		return true
	}
	if !explicit && record.GetSubnet() == nil && record.GetBlock() == nil {
		s.inferred = append(s.inferred, int32(len(s.rows)))
	}
	s.add(record)
	return true
}

func (s *recordSet) declareSpace(text, rd string, explicit bool) string {
	name, fresh := s.declare("space", "", text, rd, explicit)
	if fresh && name != "default" && name != "public" {
		s.add(&allotv1.Record{Kind: &allotv1.Record_Space{Space: &allotv1.Space{Name: name}}})
	}
	if rd != "" {
		s.notes.add("route distinguishers not used", quote(rd))
	}
	return name
}

func (s *recordSet) declareNetwork(space, text string, explicit bool) string {
	name, fresh := s.declare("network", space, text, "", explicit)
	if fresh {
		s.add(&allotv1.Record{Kind: &allotv1.Record_Network{Network: &allotv1.Network{Name: name, Space: space}}})
	}
	return name
}

// declare refuses names that differ only in case or a closing dot, which are more likely a
// slip than two things, unless the row states its kind.
func (s *recordSet) declare(kind, space, text, rd string, explicit bool) (name string, fresh bool) {
	if name = toName(text); name == "" {
		s.problem("%s cannot name a %s: use letters from a to z, digits, '.', '_' and '-'", quote(text), kind)
		return "", false
	}
	id := identity{kind: kind, space: space, name: name}
	if !explicit {
		id.name = strings.ToLower(strings.TrimRight(name, "."))
	}
	first, known := s.declared[id]
	switch {
	case !known || first.text == text && first.rd == "" && rd != "":
		if s.declared[id] = (declaration{text, rd, s.at}); name != text {
			s.notes.add("names respelled to fit", quote(text)+" as "+name)
		}
	case first.text != text || rd != "" && rd != first.rd:
		s.problem("%s here and %s on %s may or may not be one %s: spell them alike, or rename one",
			quote(trim(text+" "+rd)), quote(trim(first.text+" "+first.rd)), first.at.relativeTo(s.at), kind)
	}
	return name, !known
}

// finishSheets is finish for a file of tables.
func (s *recordSet) finishSheets() {
	s.settleScopes()
	switch s.at.Line = 0; {
	case len(s.Problems) > 0:
	case !s.sawHeader:
		s.notes = nil
		s.problem("%v", errUnread("text without a table of addresses"))
	case len(s.rows)+len(s.leases)+len(s.cloud)+s.passed == 0:
		s.notes.add("it has a header, but nothing to import", "")
	}
	s.finish()
}

func (s *recordSet) finish() {
	s.settleScopes()
	s.allocations = nil
	s.settleDates()
	s.nameInterfaces()
	for _, row := range s.rows {
		if row.record != nil {
			s.emit(Row{s.place(row), row.record})
		} else {
			s.take(s.place(row), row.packed)
		}
	}
}
