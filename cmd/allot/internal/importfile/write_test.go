package importfile

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/allot-ipam/allot/rpc/allotv1"
)

// derivedFields are not written, since a server works them out. Every other field is
// generated, so a new one is tested as soon as the schema has it.
var derivedFields = strings.Fields("reported revision create_time changed_by tenant prefix_length inherited_labels " +
	"Allocation.cidr Allocation.gateway Allocation.network Allocation.options Allocation.handover Allocation.ttl")

type generator struct {
	*rand.Rand
	row int
}

func (g generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g generator) text() string {
	var text string
	for range 1 + g.IntN(4) {
		text += g.pick("=", "+", "-", "@", "＝", "'", `"`, ",", ";", "|", " ", "\u00a0", `\`, "#",
			"e\u0301", "n/a", "IP", "Total", "1", "10.0.0.1", "cmd")
	}
	return text
}

func (g generator) value(field protoreflect.FieldDescriptor) any {
	switch field.Name() {
	case "address":
		return fmt.Sprintf(g.pick("10.0.0.%d", "2001:db8::1:%d"), g.row)
	case "cidr", "cidrs", "grown_cidrs":
		return fmt.Sprintf(g.pick("10.%d.0.0/16", "10.%d.0.0/24", "2001:db8:1%d::/48"), g.row)
	case "gateway":
		return g.pick("none", "10.0.0.1")
	case "dns_servers", "ntp_servers", "fixed_address":
		return g.pick("10.0.0.1", "::1")
	case "ranges", "exclude":
		return g.pick("10.0.0.1", "10.0.0.1-10.0.0.9", "10.0.0.0/30")
	case "hostname", "description":
		return g.text() + g.pick("", "\n", "\r\n", "\n\n") + g.text()
	case "mac":
		return "02:00:5e:10:00:01"
	case "strategy":
		return "lowest"
	case "space", "name", "network", "subnet", "search_domains":
		return g.pick("a", "A", "a.", "global", "default", "public", "24", "null", "ip", "x--y")
	case "routes":
		return (&allotv1.Route{Destination: "10.0.0.0/8", Via: g.pick("", "10.0.0.1")}).ProtoReflect()
	case "members":
		return (&allotv1.Sharer{Owner: g.text(), Interface: g.pick("", g.text())}).ProtoReflect()
	case "more_targets":
		return (&allotv1.FixedTarget{Address: g.pick("10.0.0.1", "::1"), Space: g.pick("", "a", "default")}).ProtoReflect()
	case "expire_time":
		return timestamppb.New(time.Unix(0, g.Int64())).ProtoReflect()
	case "cooldown", "dhcp_lease_time", "ttl", "shrink_after":
		unit := []time.Duration{1, time.Second, time.Minute, time.Hour}[g.IntN(4)]
		return durationpb.New(time.Duration(g.IntN(100)) * unit).ProtoReflect()
	}
	switch field.Kind() {
	case protoreflect.BoolKind:
		return true
	case protoreflect.Int32Kind:
		return int32(g.Uint32())
	case protoreflect.Uint32Kind:
		return g.Uint32()
	}
	return g.text()
}

func (g generator) fill(m protoreflect.Message) {
	for i := range m.Descriptor().Fields().Len() {
		field := m.Descriptor().Fields().Get(i)
		name := string(field.Name())
		required := slices.Contains([]string{"address", "cidr", "cidrs", "owner", "name", "mtu", "grow_from"}, name)
		switch {
		case slices.Contains(derivedFields, name) || slices.Contains(derivedFields, string(m.Descriptor().Name())+"."+name):
		case !required && g.IntN(3) == 0:
		case name == "options" || name == "growth":
			g.fill(m.Mutable(field).Message())
		case field.IsMap():
			for range 1 + g.IntN(3) {
				m.Mutable(field).Map().Set(protoreflect.ValueOf(g.text()).MapKey(), protoreflect.ValueOf(g.pick("", g.text(), g.text())))
			}
		case field.IsList():
			for range 1 + g.IntN(3) {
				m.Mutable(field).List().Append(protoreflect.ValueOf(g.value(field)))
			}
		default:
			m.Set(field, protoreflect.ValueOf(g.value(field)))
		}
	}
}

func (g generator) record(kind string) *allotv1.Record {
	record := newRecord(kind)
	resource, _ := resourceOf(record)
	if g.fill(resource); kind == "allocation" && g.IntN(2) == 0 {
		record.Ttl = durationpb.New(time.Duration(g.IntN(1e6)) * time.Second)
	} else if kind == "subnet" {
		record.DelegationKey, record.LastChosen = g.pick("", g.text()), g.pick("", "10.0.0.7")
	} else if kind == "cooldown" && g.IntN(2) == 0 {
		record.QuarantineEndTime, record.InUseEndTime = timestamppb.New(time.Unix(0, g.Int64())), timestamppb.New(time.Unix(0, g.Int64()))
	}
	return record
}

func TestSheetsAreReadBackExactlyAndHoldNoFormula(t *testing.T) {
	for seed := range uint64(400) {
		g := generator{Rand: rand.New(rand.NewPCG(seed, 0))}
		var file bytes.Buffer
		w := WriteSubnets(&file)
		if seed%2 == 1 {
			w = WriteAddresses(&file)
		}
		var want []*allotv1.Record
		for g.row = 1; g.row <= 20; g.row++ {
			kind := g.pick("subnet", "block", "allocation", "reservation", "cooldown")
			record := g.record(kind)
			if err := w.Write(record); err != nil {
				t.Fatal(err)
			}
			if slices.Contains(w.kinds, kind) {
				want = append(want, record)
			}
		}
		if err := w.Close(); err != nil {
			t.Fatal(err)
		}
		checkNoFormula(t, file.String())

		r := readBytes(file.Bytes(), testOptions)
		got := slices.DeleteFunc(r.rows, func(row Row) bool { return row.Record.GetSpace() != nil || row.Record.GetNetwork() != nil })
		if len(r.Problems) > 0 || len(got) != len(want) {
			t.Fatalf("seed %d: %d of %d records, %v\n%s", seed, len(got), len(want), r.Problems, &file)
		}
		for i := range want {
			if !proto.Equal(got[i].Record, want[i]) {
				t.Fatalf("seed %d:\ngot  %v\nwant %v", seed, got[i].Record, want[i])
			}
		}
	}
}

func TestAnUnlistedFieldGetsAColumn(t *testing.T) {
	var titles []string
	for _, c := range newColumns("MAC", &allotv1.Handover{}) {
		titles = append(titles, fmt.Sprint(c.title, " ", c.multiline))
	}
	if want := []string{"MAC false", "End time true"}; !slices.Equal(titles, want) {
		t.Errorf("got %q, want %q", titles, want)
	}
}

// checkNoFormula opens a file as spreadsheets do, which in much of Europe part it at semicolons.
func checkNoFormula(t *testing.T, file string) {
	t.Helper()
	rows, err := csv.NewReader(strings.NewReader(file)).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	for _, cell := range append(slices.Concat(rows...), strings.Split(strings.NewReplacer(`"`, "", "\n", ";").Replace(file), ";")...) {
		if strings.IndexAny(strings.TrimLeft(cell, " \t\r"), formulaStarts) == 0 {
			t.Fatalf("%q can run as a formula", cell)
		}
	}
}
