package fsm

import (
	"bytes"
	"fmt"
	"io"
	"iter"
	"math"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/internal/codec"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// failer is what testing.T and rapid.T have in common.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// harness drives a machine one command at a time.
type harness struct {
	*Machine
	t     failer
	scope query.Scope
	now   time.Duration
	ids   int
	// format is that of its entries, and zero for the newest.
	format uint64
	// voterMemory is what its entries say of the smallest voter.
	voterMemory int64
}

func newHarness(t failer) *harness {
	return &harness{Machine: NewMachine(), t: t, scope: query.Scope{Tenant: record.Default, Space: record.Default}}
}

var (
	addr   = netip.MustParseAddr
	prefix = netip.MustParsePrefix
	web    = record.Ref{Name: "web"}
)

func ranges(texts ...string) (out []alloc.Range) {
	for _, text := range texts {
		out = append(out, must(alloc.ParseRange(text)))
	}
	return out
}

func (h *harness) entry(commands ...[]byte) Entry {
	return Entry{Format: h.format, Memory: h.voterMemory, Time: h.now, Wall: time.Unix(1e9, int64(h.now)), Commands: commands}
}

func (h *harness) command(id string, op command.Operation) []byte {
	if id == "" {
		h.ids++
		id = fmt.Sprint("auto-", h.ids)
	}
	return command.Command{Caller: command.Caller{Scope: h.scope, RequestID: id}, Operation: op}.Encode()
}

func (h *harness) send(id string, op command.Operation) *command.Result {
	return must(command.DecodeResult(must(h.Apply(h.entry(h.command(id, op))))[0]))
}

func (h *harness) advance(by time.Duration) {
	h.now += by
	must(h.Apply(h.entry()))
}

func (h *harness) ok(op command.Operation) *command.Result {
	h.t.Helper()
	result := h.send("", op)
	if result.Err != nil {
		h.t.Fatalf("%T %+v: %v", op, op, result.Err)
	}
	return result
}

// refused checks that op fails for the reason given, and changes no record.
func (h *harness) refused(reason string, op command.Operation) (message string) {
	h.t.Helper()
	before := h.Freeze().Hash()
	result := h.send("", op)
	if result.Err == nil || result.Err.Reason != reason {
		h.t.Fatalf("%T %+v: got %+v, want %s", op, op, result.Err, reason)
	}
	if h.Freeze().Hash() != before {
		h.t.Fatalf("%T was refused but changed the state", op)
	}
	return result.Err.Message
}

// gives checks the addresses in op's result, which want lists between spaces.
func (h *harness) gives(want string, op command.Operation) *command.Result {
	h.t.Helper()
	result := h.ok(op)
	if got := addressesOf(result.Holdings); got != want {
		h.t.Fatalf("%T %+v: got %q, want %q", op, op, got, want)
	}
	return result
}

func addressesOf(h record.Holdings) string {
	var texts []string
	for a := range h.All() {
		texts = append(texts, a.Address.String())
	}
	return strings.Join(texts, " ")
}

func (h *harness) subnet(name, cidr string) {
	h.t.Helper()
	h.ok(&command.CreateSubnet{Subnet: record.Subnet{Meta: record.Meta{Name: name}, Prefix: prefix(cidr)}})
}

// transact returns a transaction in the default space, of a cluster admin.
func transact(ops ...command.Operation) *command.Transact {
	return transactIn(query.Scope{Tenant: record.Default, Space: record.Default, Admin: true}, ops...)
}

func transactIn(scope query.Scope, ops ...command.Operation) *command.Transact {
	all := new(command.Transact)
	for _, op := range ops {
		all.Steps = append(all.Steps, command.Step{Scope: scope, Operation: op})
	}
	return all
}

// usage checks a subnet's "total used cooling reserved free".
func (h *harness) usage(ref record.Ref, want string) {
	h.t.Helper()
	status, err := h.view().GetSubnet(ref)
	if err != nil {
		h.t.Fatalf("%v", err)
	}
	u := status.Usage
	if got := fmt.Sprint(u.Total, u.Used, u.Cooling, u.Reserved, u.Free); got != want {
		h.t.Fatalf("usage of %s: got %s, want %s", ref, got, want)
	}
}

func snapshotOf(s io.WriterTo) []byte {
	var out bytes.Buffer
	must(s.WriteTo(&out))
	return out.Bytes()
}

// restart replaces the machine with one restored from its snapshot.
func (h *harness) restart() {
	h.t.Helper()
	restored := NewMachine()
	if err := restored.Restore(bytes.NewReader(snapshotOf(h.Freeze()))); err != nil {
		h.t.Fatalf("restore: %v", err)
	}
	h.Machine = restored
}

func (h *harness) view() *query.View {
	h.t.Helper()
	v, err := h.Freeze().In(h.scope)
	if err != nil {
		h.t.Fatalf("%v", err)
	}
	return v
}

func must[T any](value T, err error) T { return codec.Must(value, err) }

// These are part of the format, so the tests have their own.
const (
	memoryOverhead   = 256 << 20
	maxSelectedBytes = 4 << 20
	maxWaiting       = 1024
	sweepLimit       = 64
	tickInterval     = 5 * time.Second
	envelopeMark     = 0xff
	snapshotMagic    = "allot state\n"
	snapshotVersion  = 1
)

const never = time.Duration(math.MaxInt64)

func kindOf(op command.Operation) codec.Kind {
	kinds := command.Kinds()
	return kinds[slices.IndexFunc(kinds, func(k codec.Kind) bool { return k.Type == reflect.TypeOf(op) })]
}

// itemsOf yields the items of a snapshot, each whole and with its number.
func itemsOf(snapshot []byte) iter.Seq2[uint8, []byte] {
	return func(yield func(uint8, []byte) bool) {
		going := true
		must(0, codec.ReadFrames(bytes.NewReader(snapshot), snapshotMagic, snapshotVersion, func(frame []byte) error {
			for len(frame) > 0 && going {
				number, value, err := codec.CutItemNumber(frame)
				rest := must(codec.DecodeFirst(must(value, err), new(cbor.RawMessage)))
				going, frame = yield(number, bytes.Clone(frame[:len(frame)-len(rest)])), rest
			}
			return nil
		}))
	}
}

// granted is must for a refusal.
func granted[T any](value T, err *record.Error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Preview returns what a command would do to the current state, in a cluster of that format. The result's revision is the current one.
func (h *harness) Preview(cmd []byte, format uint64, wall time.Time) (*command.Result, error) {
	c, err := command.Decode(cmd, format)
	if err != nil {
		return nil, err
	}
	result := h.Scratch(format).Try(c.Command, wall)
	result.Revision = h.Revision()
	return result, nil
}
