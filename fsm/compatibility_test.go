package fsm

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

var recordRelease = flag.String("record-release", "", "write the fixture of this release, which must be new")

// release is what one release stored, and what it made of its own log. A node replays that
// log after an upgrade, beside nodes that are not upgraded yet, so it must decide alike.
type release struct {
	// Fields describes every stored CBOR field, also those that no step fills.
	Fields []string
	// Snapshot has a record of every kind, and Hash is its state's.
	Snapshot, Hash []byte
	// Logs each begin at Snapshot.
	Logs [][]releasedStep
}

type releasedStep struct {
	Entry   []byte
	Refusal string `json:",omitempty"`
	// Outcome is left out of a refusal, whose message may be reworded.
	Outcome []byte `json:",omitempty"`
	Hash    []byte
}

func hashOf(m *Machine) []byte { return new(m.Freeze().Hash())[:] }

func replay(m *Machine, entry []byte) releasedStep {
	step := releasedStep{Entry: entry}
	for _, outcome := range must(m.Apply(must(DecodeEntry(entry)))) {
		if err := must(DecodeResult(outcome)).Err; err != nil {
			step.Refusal = err.Reason
		} else {
			step.Outcome = bytes.Clone(outcome)
		}
	}
	step.Hash = hashOf(m)
	return step
}

func restored(snapshot []byte) *Machine {
	m := NewMachine()
	must(0, m.Restore(bytes.NewReader(snapshot)))
	return m
}

// storedFields names fields by their numbers, so that their Go names are free to change.
func storedFields() (fields []string) {
	var walk func(path string, t reflect.Type)
	walk = func(path string, t reflect.Type) {
		switch {
		case t.Kind() == reflect.Pointer:
			walk(path, t.Elem())
		case t.Kind() == reflect.Slice:
			walk(path+"[]", t.Elem())
		case t.Kind() != reflect.Struct:
			fields = append(fields, path+" "+t.Kind().String())
		case !strings.HasPrefix(t.PkgPath(), "github.com/allot-ipam/"):
			fields = append(fields, path+" "+t.String())
		case reflect.PointerTo(t).Implements(reflect.TypeFor[packable]()) && !strings.Contains(path, "."):
			fields = append(fields, path+" packed")
		default:
			_, isArray := t.FieldByName("_")
			for f := range t.Fields() {
				switch key, _, _ := strings.Cut(f.Tag.Get("cbor"), ","); {
				case key == "-" || !f.IsExported() && !f.Anonymous:
				case key != "":
					walk(path+"."+key, f.Type)
				case f.Anonymous:
					walk(path+".", f.Type)
				case isArray:
					walk(fmt.Sprintf("%s.%d/%d", path, f.Index[0], t.NumField()-1), f.Type)
				default:
					walk(path+"."+f.Name, f.Type)
				}
			}
		}
	}
	walk("record", reflect.TypeFor[record]())
	walk("result", reflect.TypeFor[Result]())
	for kind, t := range kinds[1:] {
		walk(fmt.Sprint("command", kind+1), t)
	}
	for i, field := range fields {
		for strings.Contains(field, "..") { // An embedded struct's fields are its parent's.
			field = strings.ReplaceAll(field, "..", ".")
		}
		fields[i] = field
	}
	return fields
}

func thisRelease(t *testing.T) release {
	h := fullHarness(t)
	r := release{Fields: storedFields(), Snapshot: snapshotOf(h.Freeze()), Hash: hashOf(h.Machine)}
	for _, op := range everyOperation(t) {
		r.Logs = append(r.Logs, []releasedStep{replay(restored(r.Snapshot), h.entry(h.command("", op)).Append(nil))})
	}
	// Random commands meet the refusals, the strategies and the timers.
	operations := rapid.Custom(func(t *rapid.T) Operation { return drawer{t}.operation(h.scope) })
	var long []releasedStep
	for seed := range 400 {
		h.now += time.Duration(seed) * 100 * time.Millisecond
		long = append(long, replay(h.Machine, h.entry(h.command("", operations.Example(seed))).Append(nil)))
	}
	r.Logs = append(r.Logs, long)
	return r
}

func TestEveryReleasedLogAndSnapshotMeansWhatItDid(t *testing.T) {
	if *recordRelease != "" {
		file := must(os.OpenFile(filepath.Join("testdata", "released", *recordRelease+".json"), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644))
		must(file.Write(append(must(json.MarshalIndent(thisRelease(t), "", "\t")), '\n')))
		must(0, file.Close())
	}
	paths := must(filepath.Glob("testdata/released/*.json"))
	if len(paths) == 0 {
		t.Fatal("no release is recorded")
	}
	fields := storedFields()
	for _, path := range paths {
		var r release
		must(0, json.Unmarshal(must(os.ReadFile(path)), &r))
		for _, field := range r.Fields {
			if !slices.Contains(fields, field) {
				t.Errorf("%s: the stored field %q is gone or has changed", path, field)
			}
		}
		if !bytes.Equal(hashOf(restored(r.Snapshot)), r.Hash) {
			t.Fatalf("%s: the snapshot gives another state", path)
		}
		for i, log := range r.Logs {
			m := restored(r.Snapshot)
			for j, want := range log {
				if got := replay(m, want.Entry); !reflect.DeepEqual(got, want) {
					op := must(decodeCommand(must(DecodeEntry(want.Entry)).Commands[0])).Operation
					t.Fatalf("%s: log %d, step %d, %T %+v\n got %+v\nwant %+v", path, i, j, op, op, got, want)
				}
			}
			checkDerived(t, m.Freeze())
		}
	}
}

// A kind past the last format's end would be sent to members that do not know it.
func TestEveryKindOfCommandHasAFormat(t *testing.T) {
	if last := len(kinds) - 1; last != int(lastKinds[CommandFormat-1]) {
		t.Fatalf("the newest format does not end at kind %d", last)
	}
}
