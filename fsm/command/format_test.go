package command

import (
	"errors"
	"reflect"
	"slices"
	"testing"

	"github.com/allot-ipam/allot/fsm/internal/codec"
	"github.com/allot-ipam/allot/fsm/record"
)

// grown is an operation as a later release might leave it.
type grown struct {
	Old     string        `cbor:"1,keyasint,omitzero"`
	New     bool          `cbor:"2,keyasint,omitzero" since:"2"`
	Spec    grownRecord   `cbor:"3,keyasint,omitzero"`
	Pointer *grownRecord  `cbor:"4,keyasint,omitzero" mask:"inner"`
	List    []grownRecord `cbor:"5,keyasint,omitzero"`
	Fields  []string      `cbor:"6,keyasint,omitzero"`
}

type grownRecord struct {
	Old int  `cbor:"1,keyasint,omitzero" mask:"old"`
	New *int `cbor:"2,keyasint,omitzero" since:"2" mask:"new"`
}

func (*grown) apply(*txn) *record.Error { return nil }

// numberGrown gives grown a number until the test ends.
func numberGrown(t *testing.T, kind int) {
	oldKinds, oldFormats := kinds, operationFormats
	t.Cleanup(func() { kinds, operationFormats = oldKinds, oldFormats })
	kinds = append(slices.Clone(kinds), nil)
	kinds[kind] = reflect.TypeFor[*grown]()
	operationFormats[kind] = codec.NewFormatFunc(kinds[kind])
}

func TestACommandNeedsTheFormatOfWhatItSets(t *testing.T) {
	numberGrown(t, int(kindOf(new(Resume))))
	old, added := grownRecord{Old: 1}, grownRecord{New: new(0)}
	for name, c := range map[string]struct {
		op   grown
		want uint64
	}{
		"nothing":             {want: 1},
		"old fields":          {op: grown{Old: "a", Spec: old, Pointer: &old, List: []grownRecord{old}}, want: 1},
		"a new field":         {op: grown{New: true}, want: 2},
		"in a record":         {op: grown{Spec: added}, want: 2},
		"behind a pointer":    {op: grown{Pointer: &added}, want: 2},
		"in a list":           {op: grown{List: []grownRecord{old, added, old}}, want: 2},
		"old names in a mask": {op: grown{Fields: []string{"old", "inner", "inner.old", "unknown"}}, want: 1},
		"a new name":          {op: grown{Fields: []string{"old", "new"}}, want: 2},
		"a new inner name":    {op: grown{Fields: []string{"inner.new"}}, want: 2},
	} {
		data := Command{Operation: &c.op}.Encode()
		if got := FormatOf(data); got != c.want {
			t.Errorf("%s: needs format %d, want %d", name, got, c.want)
		}
		for format := uint64(record.FirstFormat); format <= 2; format++ {
			if _, err := Decode(InFormat(data, format), format); (err == nil) != (format >= c.want) {
				t.Errorf("%s, in an entry of format %d: %v", name, format, err)
			}
		}
		data[1] = record.FirstFormat
		if _, err := Decode(data, record.CommandFormat); errors.Is(err, record.ErrDamaged) != (c.want > record.FirstFormat) {
			t.Errorf("%s, passed off as format 1: %v", name, err)
		}
	}
}

func TestANewKindNeedsTheNewestFormat(t *testing.T) {
	numberGrown(t, len(kinds))
	if got := FormatOf(Command{Operation: new(grown)}.Encode()); got != record.CommandFormat {
		t.Errorf("it needs format %d", got)
	}
}
