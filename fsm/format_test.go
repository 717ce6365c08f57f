package fsm

import (
	"bytes"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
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
		if field.since > CommandFormat {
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
				if f.IsExported() && sinceOf(f) <= firstFormat {
					fields += 1 + count(f.Type)
				}
			}
		default:
		}
		return fields
	}
	for value, want := range map[packable]int{new(Caller): 9, new(Allocate): 22, new(Release): 8} {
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
			_, packed := reflect.New(in).Interface().(packable)
			for f := range in.Fields() {
				if tag := f.Tag.Get("cbor"); sinceOf(f) > 0 && !strings.Contains(tag, ",omitzero") && (tag != "" || !packed) {
					t.Errorf("%s.%s must be omitzero", in, f.Name)
				}
				walk(f.Type)
			}
		}
	}
	for _, root := range append([]reflect.Type{reflect.TypeFor[record](), reflect.TypeFor[Result]()}, kinds[1:]...) {
		walk(root)
	}

	for path, r := range releases(t) {
		for _, step := range slices.Concat(r.Logs...) {
			entry := must(DecodeEntry(step.Entry))
			for i, data := range entry.Commands {
				entry.Commands[i] = must(decodeCommand(data, entry.Format)).Encode()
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
	for _, path := range must(filepath.Glob("*.go")) {
		for _, match := range regexp.MustCompile(`"([a-z][a-z0-9_.]*)"`).FindAllSubmatch(must(os.ReadFile(path)), -1) {
			names[string(match[1])] = true
		}
	}
	h := fullHarness(t)
	for _, op := range everyOperation(t) {
		mask := reflect.ValueOf(op).Elem().FieldByName("Fields")
		if !mask.IsValid() || formatOfKind(kindOf(op)) > firstFormat {
			continue
		}
		if creates := reflect.ValueOf(op).Elem().FieldByName("OrCreate"); creates.IsValid() && creates.Bool() {
			h.ok(op) // A creation ignores the mask.
		}
		var known []string
		for _, name := range slices.Sorted(maps.Keys(names)) {
			mask.Set(reflect.ValueOf([]string{name}))
			c := Command{Caller: Caller{Scope: h.scope}, Operation: op}
			if c.Format() > firstFormat {
				continue
			}
			if err := h.Scratch(CommandFormat).Try(c, h.entry().Wall).Err; err == nil || *err != *unknownField(name) {
				known = append(known, name)
			}
		}
		if got := strings.Join(known, " "); got != want[kindOf(op)] {
			t.Errorf("in format 1, %T (%d) takes %q, where release 1.0 takes %q; see valueFormatter", op, kindOf(op), got, want[kindOf(op)])
		}
	}
}

// grown is an operation as a later release might leave it.
type grown struct {
	Old     string        `cbor:"1,keyasint,omitzero"`
	New     bool          `cbor:"2,keyasint,omitzero" since:"2"`
	Spec    grownRecord   `cbor:"3,keyasint,omitzero"`
	Pointer *grownRecord  `cbor:"4,keyasint,omitzero"`
	List    []grownRecord `cbor:"5,keyasint,omitzero"`
}

type grownRecord struct {
	Old int  `cbor:"1,keyasint,omitzero"`
	New *int `cbor:"2,keyasint,omitzero" since:"2"`
}

func (op *grown) valueFormat() uint64 {
	if op.Old == "new value" {
		return 2
	}
	return firstFormat
}

// apply tells which rules it ran under.
func (*grown) apply(t *txn) *Error {
	t.result.Spared = uint32(t.format)
	return nil
}

// numberGrown gives grown a number until the test ends.
func numberGrown(t *testing.T, kind int) {
	oldKinds, oldGauges := kinds, operationGauges
	t.Cleanup(func() { kinds, operationGauges = oldKinds, oldGauges })
	kinds = append(slices.Clone(kinds), nil)
	kinds[kind] = reflect.TypeFor[*grown]()
	operationGauges = newGauges(kinds)
}

func TestACommandNeedsTheFormatOfWhatItSets(t *testing.T) {
	numberGrown(t, int(kindOf(new(Resume))))
	old, added := grownRecord{Old: 1}, grownRecord{New: new(0)}
	for name, c := range map[string]struct {
		op   grown
		want uint64
	}{
		"nothing":          {want: 1},
		"old fields":       {op: grown{Old: "a", Spec: old, Pointer: &old, List: []grownRecord{old}}, want: 1},
		"a new field":      {op: grown{New: true}, want: 2},
		"in a record":      {op: grown{Spec: added}, want: 2},
		"behind a pointer": {op: grown{Pointer: &added}, want: 2},
		"in a list":        {op: grown{List: []grownRecord{old, added, old}}, want: 2},
		"a new value":      {op: grown{Old: "new value"}, want: 2},
	} {
		h := newHarness(t)
		command := h.command("", &c.op)
		if got := FormatOf(command); got != c.want {
			t.Errorf("%s: needs format %d, want %d", name, got, c.want)
		}
		for h.format = firstFormat; h.format <= 2; h.format++ {
			if _, err := h.Apply(must(DecodeEntry(h.entry(command).Append(nil)))); (err == nil) != (h.format >= c.want) {
				t.Errorf("%s, in an entry of format %d: %v", name, h.format, err)
			}
		}
		command[1] = firstFormat
		if err := h.Check(command); errors.Is(err, ErrDamaged) != (c.want > firstFormat) {
			t.Errorf("%s, passed off as format 1: %v", name, err)
		}
	}
}

func TestANewKindNeedsTheNewestFormat(t *testing.T) {
	numberGrown(t, len(kinds))
	if got := FormatOf(newHarness(t).command("", new(grown))); got != CommandFormat {
		t.Errorf("it needs format %d", got)
	}
}

func TestTheRulesAreThoseOfTheEntry(t *testing.T) {
	numberGrown(t, int(kindOf(new(Resume))))
	h := newHarness(t)
	for h.format = firstFormat; h.format <= CommandFormat; h.format++ {
		for _, command := range [][]byte{h.command("", new(grown)), InFormat(h.command("", new(grown)), firstFormat)} {
			tried := must(h.Preview(command, h.format, h.entry().Wall))
			applied := must(DecodeResult(must(h.Apply(must(DecodeEntry(h.entry(command).Append(nil)))))[0]))
			if uint64(tried.Spared) != h.format || uint64(applied.Spared) != h.format {
				t.Errorf("in format %d, %x was tried under %d and applied under %d", h.format, command, tried.Spared, applied.Spared)
			}
		}
	}
}

func (h *harness) log(command []byte) []byte {
	return must(h.Apply(must(DecodeEntry(h.entry(command).Append(nil)))))[0]
}

func TestARepeatIsKnownAcrossARiseOfTheFormat(t *testing.T) {
	operations := rapid.Custom(func(t *rapid.T) Operation { return drawer{t}.operation(Scope{Tenant: Default, Space: Default}) })
	all := everyOperation(t)
	for seed := range 50 {
		all = append(all, operations.Example(seed))
	}
	for _, op := range all {
		h := fullHarness(t)
		command := h.command("once", op)
		if FormatOf(command) > firstFormat {
			continue
		}
		h.format = firstFormat
		first := bytes.Clone(h.log(command))
		h.restart()
		h.format = CommandFormat
		before := h.Freeze().Hash()
		if again := h.log(command); !bytes.Equal(again, first) || h.Freeze().Hash() != before {
			t.Errorf("%T gave %+v, and then %+v", op, must(DecodeResult(first)), must(DecodeResult(again)))
		}
	}
}

func TestAnIntentIsStoredAsItsFormatDoesAndOutlastsARise(t *testing.T) {
	for format := uint64(firstFormat); format <= CommandFormat; format++ {
		h := drivenHarness(t, Subnet{})
		h.format, h.state.format = format, format
		pending := h.ok(&Allocate{Subnet: far, Owner: "a"})
		if stored := h.Freeze().intents.get(&Intent{ID: pending.Intent}).Command; (stored[0] == envelopeMark) != (format > firstFormat) {
			t.Errorf("format %d stores %x", format, stored)
		}
		h.restart()
		h.format = CommandFormat
		h.gives("10.0.0.7", grants(pending, "10.0.0.7/32"))
	}
}
