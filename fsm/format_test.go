package fsm

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/internal/codec"
	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// A field that counts as part of a released format would be sent to members that stop at it.
func TestAFieldThatAReleaseLacksNeedsALaterFormat(t *testing.T) {
	for path, r := range releases(t) {
		for _, field := range fieldsOf(r.Format) {
			if !slices.Contains(r.Fields, field) {
				t.Errorf("%s lacks the field %q: tag it with the format that adds it; see CommandFormat", path, field)
			}
		}
	}
	for _, field := range storedFields() {
		if field.since > record.CommandFormat {
			t.Errorf("the field %q is of format %d, which does not exist", field.name, field.since)
		}
	}
}

// The fixtures say of a packed type only that it is packed. Its fields are counted here, at every depth.
func TestAFieldThatIsAddedToAPackedCommandNeedsALaterFormat(t *testing.T) {
	var count func(reflect.Type) int
	count = func(t reflect.Type) (fields int) {
		switch t.Kind() {
		case reflect.Pointer, reflect.Slice:
			return count(t.Elem())
		case reflect.Struct:
			for f := range t.Fields() {
				if f.IsExported() && codec.SinceOf(f) <= record.FirstFormat && f.Type != reflect.TypeFor[record.Notes]() {
					fields += 1 + count(f.Type)
				}
			}
		default:
		}
		return fields
	}
	for value, want := range map[codec.Packable]int{new(command.Caller): 9, new(command.Allocate): 22, new(command.Release): 8} {
		if got := count(reflect.TypeOf(value)); got != want {
			t.Errorf("%T has %d fields of format 1, where release 1.0 has %d: tag the new one; see CommandFormat", value, got, want)
		}
	}
}

// Else a member that knows no later field would meet one in every command, and a repeat would not be known.
func TestALaterFieldTakesNoBytesWhileItIsZero(t *testing.T) {
	seen := map[reflect.Type]bool{}
	var walk func(reflect.Type)
	walk = func(in reflect.Type) {
		if kind := in.Kind(); kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Array {
			walk(in.Elem())
		} else if kind == reflect.Struct && !seen[in] {
			seen[in] = true
			_, packed := reflect.New(in).Interface().(codec.Packable)
			for f := range in.Fields() {
				if tag := f.Tag.Get("cbor"); codec.SinceOf(f) > 0 && !strings.Contains(tag, ",omitzero") && (tag != "" || !packed) {
					t.Errorf("%s.%s must be omitzero", in, f.Name)
				}
				walk(f.Type)
			}
		}
	}
	walk(reflect.TypeFor[command.Result]())
	for _, kind := range slices.Concat(state.Kinds(), command.Kinds()) {
		walk(kind.Type)
	}

	for path, r := range releases(t) {
		for _, step := range slices.Concat(r.Logs...) {
			entry := must(DecodeEntry(step.Entry))
			for i, data := range entry.Commands {
				entry.Commands[i] = must(command.Decode(data, entry.Format)).Encode()
			}
			if again := entry.Append(nil); !bytes.Equal(again, step.Entry) {
				t.Fatalf("%s has the entry\n%x, which is now written as\n%x", path, step.Entry, again)
			}
		}
	}
}

// A name in a mask is a value, so no tag covers it. A member that does not know it refuses what the others apply.
func TestAMaskNameThatFormat1LacksNeedsALaterFormat(t *testing.T) {
	want := map[byte]string{
		5: "assigned_to cidr cooldown draining driver exclude gateway host_selector labels network options options.boot_file " +
			"options.boot_server options.dhcp_dynamic options.dhcp_lease_time options.dns_servers options.mtu options.ntp_servers " +
			"options.routes options.search_domains policy prefix_length priority ranges shared strategy use_first_and_last",
		7:  "assigned_to cidrs default_prefix_length driver labels max_prefix_length min_prefix_length shared tenant_quota",
		10: "assigned_to block_quotas labels max_addresses max_public_addresses shared",
		13: "assigned_to labels shared",
		16: "assigned_to labels shared",
		19: "assigned_to labels last_octets offsets shared",
		21: "assigned_to labels shared",
		24: "hostname labels mac",
		32: "history_max_age history_max_count",
		37: "assigned_to ca insecure labels rejections remote_space remote_tenant shared timeout token urls",
	}
	names := map[string]bool{}
	for _, path := range must(filepath.Glob("*/*.go")) {
		for _, match := range regexp.MustCompile(`"([a-z][a-z0-9_.]*)[",]`).FindAllSubmatch(must(os.ReadFile(path)), -1) {
			names[string(match[1])], names["options."+string(match[1])] = true, true
		}
	}
	h := fullHarness(t)
	for _, op := range everyOperation(t) {
		mask := reflect.ValueOf(op).Elem().FieldByName("Fields")
		if !mask.IsValid() || kindOf(op).Since > record.FirstFormat {
			continue
		}
		if creates := reflect.ValueOf(op).Elem().FieldByName("OrCreate"); creates.IsValid() && creates.Bool() {
			h.ok(op) // A creation ignores the mask.
		}
		var known []string
		for _, name := range slices.Sorted(maps.Keys(names)) {
			mask.Set(reflect.ValueOf([]string{name}))
			c := command.Command{Caller: command.Caller{Scope: h.scope}, Operation: op}
			if c.Format() > record.FirstFormat {
				continue
			}
			if err := h.Scratch(record.CommandFormat).Try(c, h.entry().Wall).Err; err == nil ||
				!strings.HasSuffix(err.Message, "cannot be changed") {
				known = append(known, name)
			}
		}
		if got := strings.Join(known, " "); got != want[kindOf(op).Number] {
			t.Errorf("in format 1, %T (%d) takes %q, where release 1.0 takes %q; tag the field with its format", op, kindOf(op).Number, got,
				want[kindOf(op).Number])
		}
	}
}

func TestTheRulesAreThoseOfTheEntry(t *testing.T) {
	h := newHarness(t)
	op := &command.Delete[record.Host]{Name: "none"} // Format 1 refuses it.
	for h.format = record.FirstFormat; h.format <= record.CommandFormat; h.format++ {
		for _, cmd := range [][]byte{h.command("", op), command.InFormat(h.command("", op), record.FirstFormat)} {
			tried := must(h.Preview(cmd, h.format, h.entry().Wall))
			applied := must(command.DecodeResult(h.log(cmd)))
			if want := h.format > record.FirstFormat; tried.Repeated != want || applied.Repeated != want {
				t.Errorf("in format %d, %x gave %+v when tried and %+v when applied", h.format, cmd, tried, applied)
			}
		}
	}
}

func (h *harness) log(cmd []byte) []byte {
	return must(h.Apply(must(DecodeEntry(h.entry(cmd).Append(nil)))))[0]
}

func TestARepeatIsKnownAcrossARiseOfTheFormat(t *testing.T) {
	operations := rapid.Custom(func(t *rapid.T) command.Operation {
		return drawer{t}.operation(query.Scope{Tenant: record.Default, Space: record.Default})
	})
	all := everyOperation(t)
	for seed := range 50 {
		all = append(all, operations.Example(seed))
	}
	for _, op := range all {
		h := fullHarness(t)
		cmd := h.command("once", op)
		if command.FormatOf(cmd) > record.FirstFormat {
			continue
		}
		h.format = record.FirstFormat
		first := bytes.Clone(h.log(cmd))
		h.restart()
		h.format = record.CommandFormat
		before := h.Freeze().Hash()
		if again := h.log(cmd); !bytes.Equal(again, first) || h.Freeze().Hash() != before {
			t.Errorf("%T gave %+v, and then %+v", op, must(command.DecodeResult(first)), must(command.DecodeResult(again)))
		}
	}
}

func TestAnIntentIsStoredAsItsFormatDoesAndOutlastsARise(t *testing.T) {
	for format := uint64(record.FirstFormat); format <= record.CommandFormat; format++ {
		h := newHarness(t)
		h.format = format
		h.driver("far")
		h.ok(&command.CreateSubnet{
			Subnet: record.Subnet{Meta: record.Meta{Name: "far"}, Prefix: prefix("10.0.0.0/24"), Driver: "far"}, MaySetDriver: true,
		})
		pending := h.ok(&command.Allocate{Subnet: far, Owner: "a"})
		stored := h.Freeze().Intents.Get(&record.Intent{ID: pending.Intent}).Command
		if (stored[0] == envelopeMark) != (format > record.FirstFormat) {
			t.Errorf("format %d stores %x", format, stored)
		}
		h.restart()
		h.format = record.CommandFormat
		h.gives("10.0.0.7", grants(pending, "10.0.0.7/32"))
	}
}
