package fsm

import (
	"bytes"
	"encoding/binary"
	"net/netip"
	"reflect"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// fullHarness has a record of every kind, and acts as a cluster admin.
func fullHarness(t failer) *harness {
	h := sampleHarness(t)
	h.scope.Admin = true
	h.ok(&Create[Tenant, *Tenant]{Spec: Tenant{Meta: Meta{Name: "red"}, MaxAddresses: new(uint64(9))}})
	h.ok(&Create[Space, *Space]{Spec: Space{Meta: Meta{Name: "lab"}}})
	h.ok(&Update[Host, *Host]{Spec: Host{Meta: Meta{Name: "h"}}, OrCreate: true})
	h.ok(&Create[Network, *Network]{Spec: Network{Meta: Meta{Name: "n1"}}})
	h.ok(&Create[Policy, *Policy]{Spec: Policy{Meta: Meta{Name: "p1"}, LastOctets: []byte{3}}})
	h.ok(&CreateBlock{Block: Block{Meta: Meta{Name: "b1"}, Prefixes: []netip.Prefix{prefix("10.0.0.0/8")}}})
	h.ok(&CreateBlock{Block: Block{Meta: Meta{Name: "b2"}, Parent: "b1"}, Bits: 24})
	h.ok(&CreateSubnet{Subnet: Subnet{Meta: Meta{Name: "s1"}, Network: "n1", Policy: "p1"}, Block: "b2", Bits: 28, DefaultGateway: true})
	h.ok(&CreateSubnet{Subnet: Subnet{Meta: Meta{Name: "s2"}, Network: "n1", Policy: "p1", Prefix: prefix("2001:db8::/64")}})
	h.ok(&Allocate{Network: "n1", Owner: "c", Host: "h"})
	h.ok(&Create[Network, *Network]{Spec: Network{Meta: Meta{Name: "spare"}}})
	h.ok(&Create[Policy, *Policy]{Spec: Policy{Meta: Meta{Name: "spare"}}})
	h.ok(&CreateBlock{Block: Block{Meta: Meta{Name: "spare"}, Parent: "b1"}, Bits: 24})
	h.subnet("spare", "192.0.2.0/28")
	h.ok(&Allocate{Address: addr("10.0.0.9"), Owner: "float", Floating: true, TTL: time.Hour})
	h.ok(&Allocate{Subnet: web, Owner: "gone"})
	h.ok(&Release{Owner: "gone", Quarantine: time.Hour})
	h.ok(&CreateReservation{Spec: Reservation{Holder: Holder{Owner: "pinned"}, Address: addr("10.0.0.20")}})
	h.ok(&CreateClaim{Spec: Claim{Holder: Holder{Owner: "pod"}, Network: "n1"}, BindWithin: time.Hour})
	h.ok(&CreateToken{Spec: Token{Name: "ci", Role: Reader, Digest: [32]byte{1}}})
	h.driver("far")
	h.driver("spare")
	h.ok(&CreateSubnet{Subnet: Subnet{Meta: Meta{Name: "far"}, Prefix: prefix("198.51.100.0/24"), Driver: "far"}, MaySetDriver: true})
	h.ok(grants(h.ok(&Allocate{Subnet: far, Owner: "granted"}), "198.51.100.7/32"))
	h.ok(&Allocate{Subnet: far, Owner: "waiting"})
	h.ok(&Delegate{To: Delegation{Client: "c", Key: "k"}, Within: []netip.Prefix{prefix("10.0.0.0/8")}, Bits: 24})
	h.advance(2 * RetryWindow)
	h.ok(&Allocate{Network: "n1", Owner: "c", Host: "h"}) // A repeat leaves a sighting.
	return h
}

// everyOperation has one of each kind. Each succeeds on a fresh fullHarness.
func everyOperation(t failer) []Operation {
	full := fullHarness(t).Freeze()
	labels, fields := Labels{{Key: "k", Value: "new"}}, []string{"labels"}
	meta := func(name string) Meta { return Meta{Name: name, Labels: labels} }
	return []Operation{
		&Allocate{Subnet: web, Owner: "b", Count: 3},
		&Release{Owner: "a", Interface: new(""), Address: addr("10.0.0.1")},
		&CreateSubnet{Subnet: Subnet{Meta: meta("new"), Prefix: prefix("fd00::/64"), Ranges: ranges("fd00::5-fd00::9")}},
		&DeleteSubnet{Subnet: Ref{Name: "spare"}},
		&UpdateSubnet{Subnet: web, Spec: Subnet{Exclude: ranges("10.0.9.0/24")}, Fields: []string{"exclude"}},
		&CreateBlock{Block: Block{Meta: meta("new"), Parent: "b1"}, Bits: 20},
		&UpdateBlock{Block: Block{Meta: meta("b1")}, Fields: fields, Add: []netip.Prefix{prefix("172.16.0.0/12")}},
		&DeleteBlock{Name: "spare"},
		&Create[Tenant, *Tenant]{Spec: Tenant{Meta: meta("new")}},
		&Update[Tenant, *Tenant]{Spec: Tenant{Meta: meta("red")}, Fields: fields},
		&Delete[Tenant, *Tenant]{Name: "red"},
		&Create[Space, *Space]{Spec: Space{Meta: meta("new")}},
		&Update[Space, *Space]{Spec: Space{Meta: meta("lab")}, Fields: fields},
		&Delete[Space, *Space]{Name: "lab"},
		&Create[Network, *Network]{Spec: Network{Meta: meta("new")}},
		&Update[Network, *Network]{Spec: Network{Meta: meta("n1")}, Fields: fields},
		&Delete[Network, *Network]{Name: "spare"},
		&Create[Policy, *Policy]{Spec: Policy{Meta: meta("new")}},
		&Update[Policy, *Policy]{Spec: Policy{Meta: meta("p1"), LastOctets: []byte{9}}, Fields: []string{"last_octets"}},
		&Delete[Policy, *Policy]{Name: "spare"},
		&Update[Host, *Host]{Spec: Host{Meta: meta("new")}, Fields: fields, OrCreate: true},
		&Delete[Host, *Host]{Name: "h"},
		&Renew{Owner: "float", TTL: 2 * time.Hour},
		&UpdateAllocation{Owner: "a", Details: Details{Labels: labels}, Fields: fields},
		&Attach{Address: addr("10.0.0.9"), Fixed: addr("10.0.0.1"), FixedSpace: Default},
		&CreateClaim{Spec: Claim{Holder: Holder{Owner: "new"}, Network: "n1", Count: 2, Family: 6}, BindWithin: time.Minute},
		&BindClaim{Owner: "pod", Host: "h"},
		&DeleteClaim{Owner: "pod"},
		&CreateReservation{Spec: Reservation{Holder: Holder{Owner: "new"}, MAC: MAC{4}}, Subnet: web},
		&DeleteReservation{Address: addr("10.0.0.20")},
		&Reconcile{Request: []byte{1}, Suspects: []Suspect{{Address: addr("10.0.0.1"), Revision: 2}}, Grace: time.Second},
		&UpdateSettings{Spec: Settings{HistoryCount: 1}, Fields: []string{"history_max_count"}},
		&Resume{},
		&CreateToken{Spec: Token{Name: "new", Role: Allocator, Digest: [32]byte{2}}, Lifetime: 1e9},
		&RevokeToken{Name: "ci"},
		&ImportAllocation{Address: addr("10.0.0.77"), Holder: Holder{Owner: "a"}, Host: "gone", Ends: 2e18},
		&ImportClaim{Spec: Claim{Holder: Holder{Owner: "c"}, Network: "n1", Host: "h"}},
		&Create[Driver, *Driver]{Spec: Driver{Meta: meta("new"), URLs: []string{"u"}, Client: "new"}},
		&Update[Driver, *Driver]{Spec: Driver{Meta: meta("far")}, Fields: fields},
		&Delete[Driver, *Driver]{Name: "spare"},
		grants(&Result{Intent: full.intents.min().ID}, "198.51.100.8/32"),
		&Released{Driver: "far", Keys: []string{"k"}},
		&Regrant{Driver: "far", Use: slices.Collect(full.Uses("far"))[0], Adopt: "k"},
		&Delegate{To: Delegation{Client: "c", Key: "new"}, Exact: prefix("10.9.0.0/24")},
		&Undelegate{From: Delegation{Client: "c", Key: "k"}},
		&EndCooling{Tenant: Default},
	}
}

func TestTheFuzzSeedsHaveEveryKind(t *testing.T) {
	missing := slices.Clone(kinds[1:])
	for _, op := range everyOperation(t) {
		fullHarness(t).ok(op)
		missing = slices.DeleteFunc(missing, func(kind reflect.Type) bool { return kind == reflect.TypeOf(op) })
	}
	if len(missing) > 0 {
		t.Errorf("everyOperation lacks %v", missing)
	}
	s := fullHarness(t).Freeze()
	records := slices.AppendSeq(slices.Collect(s.revisedRecords), s.timedRecords)
	for field := range reflect.TypeFor[record]().Fields() {
		if !slices.ContainsFunc(records, func(r record) bool { return !reflect.ValueOf(r).FieldByIndex(field.Index).IsZero() }) {
			t.Errorf("fullHarness has no %s record", field.Name)
		}
	}
}

// sealed returns a snapshot of one frame, with the right checksums.
func sealed(records []byte) []byte {
	covered := append([]byte(snapshotMagic), snapshotVersion)
	out := slices.Clone(covered)
	for _, frame := range [][]byte{records, nil} {
		framed := append(binary.BigEndian.AppendUint32(nil, uint32(len(frame))), frame...)
		covered = append(covered, framed...)
		out = binary.BigEndian.AppendUint32(append(out, framed...), checksum(covered))
	}
	return out
}

// FuzzSnapshot also seals each input, since the checksums stop nearly all as they are.
func FuzzSnapshot(f *testing.F) {
	s := fullHarness(f).Freeze()
	records := slices.Collect(frames(s.revisedRecords, s.timedRecords))[0]
	if !bytes.Equal(sealed(records), snapshotOf(s)) {
		f.Fatal("sealed does not write the snapshot format")
	}
	f.Add(snapshotOf(s))
	f.Add(records)
	for _, r := range slices.AppendSeq(slices.Collect(s.revisedRecords), s.timedRecords) {
		f.Add(encode(&r))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, snapshot := range [][]byte{data, sealed(data)} {
			if s, err := ReadSnapshot(bytes.NewReader(snapshot)); err == nil {
				checkDerived(t, s)
			}
		}
	})
}

// FuzzCommand applies whatever decodes, and then lets every timer run out.
func FuzzCommand(f *testing.F) {
	seeds := fullHarness(f)
	for _, op := range everyOperation(f) {
		f.Add(seeds.command("", op))
		f.Add(InFormat(seeds.command("", op), firstFormat))
	}
	operations := rapid.Custom(func(t *rapid.T) Operation { return drawer{t}.operation(seeds.scope) })
	for seed := range 150 {
		f.Add(seeds.command("", operations.Example(seed)))
	}
	start := snapshotOf(seeds.Freeze())
	f.Fuzz(func(t *testing.T, command []byte) {
		h := newHarness(t)
		if refused := h.Check(command) != nil; refused != (h.Check(InFormat(command, firstFormat)) != nil) {
			t.Fatal("leaving the envelope off changes whether it decodes")
		} else if refused {
			if _, err := h.Apply(h.entry(command)); err == nil {
				t.Fatal("Apply took what Check refuses")
			}
			return
		}
		must(0, h.Restore(bytes.NewReader(start)))
		outcomes := must(h.Apply(must(DecodeEntry(h.entry(command).Append(nil)))))
		must(DecodeResult(outcomes[0]))
		checkDerived(t, h.Freeze())
		h.advance(1000 * time.Hour)
		checkDerived(t, h.Freeze())
	})
}

// FuzzEntry also seals each input, since the checksum stops nearly all as they are.
func FuzzEntry(f *testing.F) {
	h := newHarness(f)
	for h.format = firstFormat; h.format <= CommandFormat; h.format++ {
		data := h.entry(h.command("", &Release{Owner: "a"}), h.command("", new(Resume))).Append(nil)
		f.Add(data[:len(data)-checksumSize])
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		entry, err := DecodeEntry(binary.BigEndian.AppendUint32(slices.Clone(body), checksum(body)))
		if err != nil {
			return
		}
		for i, command := range entry.Commands {
			entry.Commands[i] = InFormat(command, entry.Format)
		}
		if again, err := DecodeEntry(entry.Append(nil)); err != nil || !reflect.DeepEqual(again, entry) {
			t.Fatalf("%+v became %+v, %v", entry, again, err)
		}
	})
}
