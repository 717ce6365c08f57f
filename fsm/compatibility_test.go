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

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/internal/codec"
	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/record"
)

var recordRelease = flag.String("record-release", "", "write the fixture of this release, which must be new")

// release is what one release stored, and what it made of its own log. A node replays that
// log after an upgrade, beside nodes that are not upgraded yet, so it must decide alike.
type release struct {
	// Format is the newest that it knew.
	Format uint64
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
		if err := must(command.DecodeResult(outcome)).Err; err != nil {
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

// storedField is a field at some depth of a record, a result or a command.
type storedField struct {
	// name is made of the fields' numbers, so that their Go names are free to change.
	name string
	// since is the format that it came with.
	since uint64
}

func storedFields() (fields []storedField) {
	var walk func(path string, since uint64, t reflect.Type)
	walk = func(path string, since uint64, t reflect.Type) {
		add := func(what string) {
			for strings.Contains(path, "..") { // An embedded struct's fields are its parent's.
				path = strings.ReplaceAll(path, "..", ".")
			}
			fields = append(fields, storedField{name: path + " " + what, since: since})
		}
		switch {
		case t.Kind() == reflect.Pointer:
			walk(path, since, t.Elem())
		case t.Kind() == reflect.Slice:
			walk(path+"[]", since, t.Elem())
		case t.Kind() != reflect.Struct:
			add(t.Kind().String())
		case !strings.HasPrefix(t.PkgPath(), "github.com/allot-ipam/"):
			add(t.String())
		case reflect.PointerTo(t).Implements(reflect.TypeFor[codec.Packable]()) && !strings.Contains(path, "."):
			add("packed")
		default:
			_, isArray := t.FieldByName("_")
			for f := range t.Fields() {
				since := max(since, codec.SinceOf(f))
				switch key, _, _ := strings.Cut(f.Tag.Get("cbor"), ","); {
				case key == "-" || !f.IsExported() && !f.Anonymous:
				case key != "":
					walk(path+"."+key, since, f.Type)
				case f.Anonymous:
					walk(path+".", since, f.Type)
				case isArray:
					walk(fmt.Sprintf("%s.%d/%d", path, f.Index[0], t.NumField()-1), since, f.Type)
				default:
					walk(path+"."+f.Name, since, f.Type)
				}
			}
		}
	}
	for _, kind := range state.Kinds() {
		walk(fmt.Sprint("record.", kind.Number), kind.Since, kind.Type)
	}
	walk("result", record.FirstFormat, reflect.TypeFor[command.Result]())
	for _, kind := range command.Kinds() {
		walk(fmt.Sprint("command", kind.Number), kind.Since, kind.Type)
	}
	return fields
}

// fieldsOf names the stored fields that a format has.
func fieldsOf(format uint64) (names []string) {
	for _, field := range storedFields() {
		if field.since <= format {
			names = append(names, field.name)
		}
	}
	return names
}

// releases returns the fixtures by their paths.
func releases(t *testing.T) map[string]release {
	all := map[string]release{}
	for _, path := range must(filepath.Glob("testdata/released/*.json")) {
		r := release{Format: record.FirstFormat}
		must(0, json.Unmarshal(must(os.ReadFile(path)), &r))
		all[path] = r
	}
	if len(all) == 0 {
		t.Fatal("no release is recorded")
	}
	return all
}

func thisRelease(t *testing.T) release {
	h := fullHarness(t)
	r := release{
		Format: record.CommandFormat, Fields: fieldsOf(record.CommandFormat), Snapshot: snapshotOf(h.Freeze()), Hash: hashOf(h.Machine),
	}
	for _, op := range everyOperation(t) {
		r.Logs = append(r.Logs, []releasedStep{replay(restored(r.Snapshot), h.entry(h.command("", op)).Append(nil))})
	}
	// Random commands meet the refusals, the strategies and the timers.
	operations := rapid.Custom(func(t *rapid.T) command.Operation { return drawer{t}.operation(h.scope) })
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
	for path, r := range releases(t) {
		fields := fieldsOf(r.Format)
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
					op := must(command.Decode(must(DecodeEntry(want.Entry)).Commands[0], r.Format)).Operation
					t.Fatalf("%s: log %d, step %d, %T %+v\n got %+v\nwant %+v", path, i, j, op, op, got, want)
				}
			}
			checkDerived(t, m.Freeze())
		}
	}
}
