package fsm

import (
	"bytes"
	"net/netip"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// checkLogged checks that each change of the last entry is stored whole, and has a key for each filter that it passes.
func checkLogged(t failer, h *harness) {
	t.Helper()
	for _, c := range h.LastChanges() {
		data := query.AppendChange(nil, &c)
		read := must(query.DecodeChange(data, c.Revision, c.Wall))
		if !bytes.Equal(query.AppendChange(nil, read), data) || read.Origin != c.Origin || read.Count < 1 {
			t.Fatalf("%+v is read as %+v", c, read)
		}
		switch r := read.Record().(type) {
		case *record.Token:
			if r.Digest != [32]byte{} {
				t.Fatalf("the log has a token's digest")
			}
		case *record.Driver:
			if r.Token != "" && r.Token != query.HiddenSecret {
				t.Fatalf("the log has a driver's token")
			}
		default:
			if recordKey(read.Before) != recordKey(c.Before) || recordKey(read.After) != recordKey(c.After) {
				t.Fatalf("%+v is read as %+v", c, read)
			}
		}
		filters := []query.ChangeFilter{
			{}, {Kind: query.KindOf(c.Record())}, {Name: query.NameOf(c.Record())}, {Owner: "a"}, {Subject: c.Actor},
			{RequestID: c.RequestID},
			{Within: prefix("10.0.0.0/28")}, {Within: prefix("0.0.0.0/0")}, {Within: prefix("::/0")},
		}
		if a, err := netip.ParseAddr(query.NameOf(c.Record())); err == nil {
			filters = append(filters, query.ChangeFilter{Within: netip.PrefixFrom(a, a.BitLen())})
		}
		keys := query.AppendKeys(nil, &c)
		for _, f := range filters {
			for _, scope := range []query.Scope{{Admin: true}, {Tenant: c.Tenant}} {
				if f.Renewals = true; f.Matches(read) && !slices.ContainsFunc(f.Keys(scope), func(r query.KeyRange) bool {
					return slices.ContainsFunc(keys, func(key uint64) bool { return r.First <= key && key <= r.Last })
				}) {
					t.Fatalf("%+v lets %+v pass, but would not find it", f, c)
				}
			}
		}
	}
}

func TestEveryChangeIsLoggedWholeAndCanBeFound(t *testing.T) {
	for _, op := range everyOperation(t) {
		h := fullHarness(t)
		h.ok(op)
		checkLogged(t, h)
		h.advance(1000 * time.Hour)
		checkLogged(t, h)
	}
	rapid.Check(t, func(t *rapid.T) {
		h := newHarness(t)
		for _, data := range drawLog(t) {
			must(h.Apply(must(DecodeEntry(data))))
			checkLogged(t, h)
		}
	})
}

func FuzzDecodeChange(f *testing.F) {
	for _, op := range everyOperation(f) {
		h := fullHarness(f)
		h.ok(op)
		for _, c := range h.LastChanges() {
			f.Add(query.AppendChange(nil, &c))
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if c, err := query.DecodeChange(data, 1, 1); err == nil {
			if _ = query.AppendEvents(nil, c); len(query.AppendKeys(nil, c)) == 0 {
				t.Errorf("%+v has no key", c)
			}
		}
	})
}

func TestTheStepsOfACallAreLoggedUnderItsID(t *testing.T) {
	for id, importing := range map[string]bool{"a/b": false, "a/b\n2": false, "a/b\n0/17/0": true} {
		h := newHarness(t)
		caller := command.Caller{Scope: h.scope, RequestID: id, Importing: importing, Source: "192.0.2.1", Comment: "why"}
		op := &command.Create[record.Network]{Spec: record.Network{Meta: record.Meta{Name: "n"}}}
		must(h.Apply(h.entry(command.Command{Caller: caller, Operation: op}.Encode())))
		if got := h.LastChanges()[0].Origin; got != (record.Origin{Source: "192.0.2.1", RequestID: "a/b", Comment: "why"}) {
			t.Errorf("%q is logged as %+v", id, got)
		}
	}
}
