package fsm

import (
	"bytes"
	"encoding/binary"
	"maps"
	"net/netip"
	"reflect"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/internal/codec"
	"github.com/allot-ipam/allot/fsm/internal/retry"
	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// fullHarness has a record of every kind, and acts as a cluster admin.
func fullHarness(t failer) *harness {
	h := sampleHarness(t)
	h.scope.Admin = true
	past := &record.Allocation{Space: h.view().SpaceID, Address: addr("10.0.0.1")} // as format 1 leaves one
	h.state.History.Put(&record.HistoryEntry{Allocation: past, Subnet: &record.SubnetInfo{Name: "old"}, Cause: record.CauseReleased})
	h.ok(&command.Create[record.Tenant]{Spec: record.Tenant{Meta: record.Meta{Name: "red"}, MaxAddresses: new(uint64(9))}})
	h.ok(&command.Create[record.Space]{Spec: record.Space{Meta: record.Meta{Name: "lab"}}})
	h.ok(&command.Update[record.Host]{Spec: record.Host{Meta: record.Meta{Name: "h"}}, OrCreate: true})
	h.ok(&command.Create[record.Network]{Spec: record.Network{Meta: record.Meta{Name: "n1"}}})
	h.ok(&command.Create[record.Policy]{Spec: record.Policy{Meta: record.Meta{Name: "p1"}, LastOctets: []byte{3}}})
	h.ok(&command.CreateBlock{Block: record.Block{Meta: record.Meta{Name: "b1"}, Prefixes: []netip.Prefix{prefix("10.0.0.0/8")}}})
	h.ok(&command.CreateBlock{Block: record.Block{Meta: record.Meta{Name: "b2"}, Parent: "b1"}, Bits: 24})
	h.ok(&command.CreateSubnet{
		Subnet: record.Subnet{Meta: record.Meta{Name: "s1"}, Network: "n1", Policy: "p1"}, Block: "b2", Bits: 28, DefaultGateway: true,
	})
	h.ok(&command.CreateSubnet{
		Subnet: record.Subnet{Meta: record.Meta{Name: "s2"}, Network: "n1", Policy: "p1", Prefix: prefix("2001:db8::/64")},
	})
	h.ok(&command.Allocate{Network: "n1", Owner: "c", Host: "h"})
	h.ok(&command.Allocate{Network: "n1", Owner: "one family", Family: 4})
	h.ok(&command.Create[record.Network]{Spec: record.Network{Meta: record.Meta{Name: "spare"}}})
	h.ok(&command.Create[record.Policy]{Spec: record.Policy{Meta: record.Meta{Name: "spare"}}})
	h.ok(&command.CreateBlock{Block: record.Block{Meta: record.Meta{Name: "spare"}, Parent: "b1"}, Bits: 24})
	h.ok(newPool("spare", record.VLANs, 100, 199))
	h.subnet("spare", "192.0.2.0/28")
	h.subnet("beside", "192.0.2.16/28")
	h.ok(&command.Allocate{Address: addr("10.0.0.9"), Owner: "float", Floating: true, TTL: time.Hour})
	h.ok(&command.Allocate{Subnet: web, Owner: "gone"})
	h.ok(&command.Release{Owner: "gone", Quarantine: time.Hour})
	h.ok(&command.CreateReservation{Spec: record.Reservation{Holder: record.Holder{Owner: "pinned"}, Address: addr("10.0.0.20")}})
	h.ok(&command.CreateClaim{Spec: record.Claim{Holder: record.Holder{Owner: "pod"}, Network: "n1"}, BindWithin: time.Hour})
	h.ok(&command.CreateToken{Spec: record.Token{Name: "ci", Role: record.Reader, Digest: [32]byte{1}}})
	h.driver("far")
	h.driver("spare")
	h.ok(&command.CreateSubnet{
		Subnet: record.Subnet{Meta: record.Meta{Name: "far"}, Prefix: prefix("198.51.100.0/24"), Driver: "far"}, MaySetDriver: true,
	})
	h.ok(grants(h.ok(&command.Allocate{Subnet: far, Owner: "granted"}), "198.51.100.7/32"))
	h.ok(&command.Allocate{Subnet: far, Owner: "waiting"})
	h.ok(&command.Delegate{To: record.Delegation{Client: "c", Key: "k"}, Within: []netip.Prefix{prefix("10.0.0.0/8")}, Bits: 24})
	h.addGrowthAndRegions()
	h.advance(2 * retry.Window)
	h.ok(&command.Allocate{Network: "n1", Owner: "c", Host: "h"}) // A repeat is noted as last seen.
	return h
}

// addGrowthAndRegions leaves a rule that is short, one with a prefix to spare, a region that has reported, and one that is new.
func (h *harness) addGrowthAndRegions() {
	h.driver("up")
	h.ok(blockUnder("up", "100.64.0.0/16", "up"))
	h.ok(grants(h.ok(growingBlock("here", record.Growth{From: "up", Bits: 24})), "100.64.0.0/24"))
	h.ok(grants(h.ok(carveOf("filler", "here", 23)), "100.64.2.0/23"))
	h.ok(&command.DeleteSubnet{Subnet: record.Ref{Name: "filler"}})
	h.ok(growingNetwork("short", record.NetworkGrowth{Growth: record.Growth{From: "here", Bits: 28, KeepFree: record.Amount{Count: 1}}}))
	h.ok(regionOf("ams", "here"))
	h.ok(regionOf("idle", "here"))
	h.ok(reportOf("ams", "")) // A restore would wait for one that has a cluster.
}

// everyOperation has one of each kind but Reclaim, which needs a paused cluster. Each succeeds on a fresh fullHarness.
func everyOperation(t failer) []command.Operation {
	full := fullHarness(t).Freeze()
	home := full.Tenants.Named(0, record.Default).DefaultSpace
	labels, fields := record.Labels{{Key: "k", Value: "new"}}, []string{"labels"}
	meta := func(name string) record.Meta { return record.Meta{Name: name, Labels: labels} }
	return []command.Operation{
		&command.Allocate{Subnet: web, Owner: "b", Count: 3},
		&command.Release{Owner: "a", Interface: new(""), Address: addr("10.0.0.1")},
		&command.CreateSubnet{Subnet: record.Subnet{Meta: meta("new"), Prefix: prefix("fd00::/64"), Ranges: ranges("fd00::5-fd00::9")}},
		&command.DeleteSubnet{Subnet: record.Ref{Name: "spare"}},
		&command.UpdateSubnet{Subnet: web, Spec: record.Subnet{Exclude: ranges("10.0.9.0/24")}, Fields: []string{"exclude"}},
		&command.CreateBlock{Block: record.Block{Meta: meta("new"), Parent: "b1"}, Bits: 20},
		&command.UpdateBlock{Block: record.Block{Meta: meta("b1")}, Fields: fields, Add: []netip.Prefix{prefix("172.16.0.0/12")}},
		&command.DeleteBlock{Name: "spare"},
		&command.Create[record.Tenant]{Spec: record.Tenant{Meta: meta("new")}},
		&command.Update[record.Tenant]{Spec: record.Tenant{Meta: meta("red")}, Fields: fields},
		&command.Delete[record.Tenant]{Name: "red"},
		&command.Create[record.Space]{Spec: record.Space{Meta: meta("new")}},
		&command.Update[record.Space]{Spec: record.Space{Meta: meta("lab")}, Fields: fields},
		&command.Delete[record.Space]{Name: "lab"},
		&command.Create[record.Network]{Spec: record.Network{Meta: meta("new")}},
		&command.Update[record.Network]{Spec: record.Network{Meta: meta("n1")}, Fields: fields},
		&command.Delete[record.Network]{Name: "spare"},
		&command.Create[record.Policy]{Spec: record.Policy{Meta: meta("new")}},
		&command.Update[record.Policy]{Spec: record.Policy{Meta: meta("p1"), LastOctets: []byte{9}}, Fields: []string{"last_octets"}},
		&command.Delete[record.Policy]{Name: "spare"},
		&command.Update[record.Host]{Spec: record.Host{Meta: meta("new")}, Fields: fields, OrCreate: true},
		&command.Delete[record.Host]{Name: "h"},
		&command.Renew{Owner: "float", TTL: 2 * time.Hour},
		&command.UpdateAllocation{Owner: "a", Details: record.Details{Labels: labels}, Fields: fields},
		&command.Attach{Address: addr("10.0.0.9"), Fixed: addr("10.0.0.1"), FixedSpace: record.Default},
		&command.CreateClaim{
			Spec: record.Claim{Holder: record.Holder{Owner: "new"}, Network: "n1", Count: 2, Family: 6}, BindWithin: time.Minute,
		},
		&command.BindClaim{Owner: "pod", Host: "h"},
		&command.DeleteClaim{Owner: "pod"},
		&command.CreateReservation{Spec: record.Reservation{Holder: record.Holder{Owner: "new"}, MAC: record.MAC{4}}, Subnet: web},
		&command.DeleteReservation{Address: addr("10.0.0.20")},
		&command.Reconcile{
			Request: []byte{1}, Candidates: []query.LeakCandidate{{Address: addr("10.0.0.1"), Revision: 2}}, Grace: time.Second,
		},
		&command.UpdateSettings{Spec: record.Settings{HistoryCount: 1}, Fields: []string{"history_max_count"}},
		&command.Resume{},
		&command.CreateToken{Spec: record.Token{Name: "new", Role: record.Allocator, Digest: [32]byte{2}}, Lifetime: 1e9},
		&command.RevokeToken{Name: "ci"},
		&command.ImportAllocation{Address: addr("10.0.0.77"), Holder: record.Holder{Owner: "a"}, Host: "gone", Ends: 2e18},
		&command.PackedImport{Address: addr("10.0.0.78"), Holder: record.Holder{Owner: "packed"}, Host: "gone", Ends: 2e18},
		&command.ImportCooldown{Address: addr("10.0.0.79"), Holder: record.Holder{Owner: "left"}, Ends: 2e18, QuarantineEnds: 19e17},
		&command.ImportClaim{Spec: record.Claim{Holder: record.Holder{Owner: "c"}, Network: "n1", Host: "h"}},
		&command.Create[record.Driver]{Spec: record.Driver{Meta: meta("new"), URLs: []string{"u"}, Client: "new"}},
		&command.Update[record.Driver]{Spec: record.Driver{Meta: meta("far")}, Fields: fields},
		&command.Delete[record.Driver]{Name: "spare"},
		grants(&command.Result{Intent: full.Intents.Min().ID}, "198.51.100.8/32"),
		&command.Released{Driver: "far", Keys: []string{"k"}},
		&command.Regrant{Driver: "far", InUse: slices.Collect(full.RangesInUse("far"))[0], Adopt: "k"},
		&command.Delegate{To: record.Delegation{Client: "c", Key: "new"}, Exact: prefix("10.9.0.0/24")},
		&command.Undelegate{From: record.Delegation{Client: "c", Key: "k"}},
		&command.EndCooling{Tenant: record.Default},
		&command.Undo{Role: record.TenantAdmin, Revisions: []command.LoggedRevision{command.NewLoggedRevision([]*record.Change{{
			Revision: 1, Type: record.Created, After: full.Networks.Named(2, "spare"), Tenant: record.Default, TenantID: 2,
		}})}},
		newPool("new", record.MACs, firstMAC, firstMAC+9),
		&command.Update[record.Pool]{Spec: newPool("spare", record.VLANs, 100, 299).Spec, Fields: []string{"ranges"}},
		&command.Delete[record.Pool]{Name: "spare"},
		&command.ConfirmGrants{Client: "c", Restore: 1},
		&command.ResumeTokens{Name: "ci"},
		transact(&command.Release{Owner: "a"}, &command.Allocate{Address: addr("10.0.0.1"), Owner: "b"},
			&command.DeleteBlock{Name: "spare"}),
		&command.Lookup{Address: addr("10.0.0.1")},
		&command.Rename{Kind: "network", Record: record.Ref{Name: "n1"}, NewName: "new"},
		&command.SplitSubnet{Subnet: web, Bits: 18},
		&command.MergeSubnets{Subnets: []record.Ref{{Name: "spare"}, {Name: "beside"}}},
		&command.MoveSubnet{Subnet: web, Destination: command.Destination{Space: "lab"}},
		&command.MoveBlock{Name: "spare", Destination: command.Destination{Block: new("b2"), Extend: true}},
		&command.TransferAddresses{Owner: "a", ToOwner: "new"},
		&command.Renumber{Owner: "a", To: record.Ref{Name: "beside"}},
		&command.AddFamily{Network: "n1"},
		&command.Grow{For: record.Grower{Space: home, Network: "short", Family: 4}},
		&command.Shrink{For: record.Grower{Space: home, Block: "here"}, Prefix: prefix("100.64.2.0/23")},
		regionOf("new", "b1"),
		&command.Update[record.Region]{Spec: record.Region{Meta: meta("ams")}, Fields: fields},
		&command.DeleteRegion{Name: "ams"},
		reportOf("idle", "two"),
		joining("global", "172.16.0.0/12"),
		&command.Forfeit{Driver: "up", InUse: slices.Collect(full.RangesInUse("up"))[1]},
		&command.ConfirmSync{Client: "up"},
	}
}

func TestTheFuzzSeedsHaveEveryKind(t *testing.T) {
	missing := slices.DeleteFunc(command.Kinds(), func(kind codec.Kind) bool { return kind == kindOf(new(command.Reclaim)) })
	for _, op := range everyOperation(t) {
		fullHarness(t).ok(op)
		missing = slices.DeleteFunc(missing, func(kind codec.Kind) bool { return kind == kindOf(op) })
	}
	if len(missing) > 0 {
		t.Errorf("everyOperation lacks %v", missing)
	}
	stored := maps.Collect(itemsOf(snapshotOf(renamedHarness(t).Freeze())))
	for _, kind := range state.Kinds() {
		// Only format 1 has allocations as records, and the released fixtures have those.
		if stored[kind.Number] == nil && kind.Type != reflect.TypeFor[record.Allocation]() {
			t.Errorf("renamedHarness has no %s", kind.Type)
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
		out = binary.BigEndian.AppendUint32(append(out, framed...), codec.Checksum(covered))
	}
	return out
}

// FuzzSnapshot also seals each input, since the checksums stop nearly all as they are.
func FuzzSnapshot(f *testing.F) {
	snapshot := snapshotOf(renamedHarness(f).Freeze())
	var records []byte
	for _, item := range itemsOf(snapshot) {
		f.Add(item)
		records = append(records, item...)
	}
	if !bytes.Equal(sealed(records), snapshot) {
		f.Fatal("sealed does not write the snapshot format")
	}
	f.Add(snapshot)
	f.Add(records)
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
		f.Add(command.InFormat(seeds.command("", op), record.FirstFormat))
	}
	operations := rapid.Custom(func(t *rapid.T) command.Operation { return drawer{t}.operation(seeds.scope) })
	for seed := range 150 {
		f.Add(seeds.command("", operations.Example(seed)))
	}
	start := snapshotOf(seeds.Freeze())
	f.Fuzz(func(t *testing.T, cmd []byte) {
		h := newHarness(t)
		if refused := h.Check(cmd) != nil; refused != (h.Check(command.InFormat(cmd, record.FirstFormat)) != nil) {
			t.Fatal("leaving the envelope off changes whether it decodes")
		} else if refused {
			if _, err := h.Apply(h.entry(cmd)); err == nil {
				t.Fatal("Apply took what Check refuses")
			}
			return
		}
		must(0, h.Restore(bytes.NewReader(start)))
		outcomes := must(h.Apply(must(DecodeEntry(h.entry(cmd).Append(nil)))))
		must(command.DecodeResult(outcomes[0]))
		checkDerived(t, h.Freeze())
		h.advance(1000 * time.Hour)
		checkDerived(t, h.Freeze())
	})
}

// FuzzEntry also seals each input, since the checksum stops nearly all as they are.
func FuzzEntry(f *testing.F) {
	h := newHarness(f)
	for h.format = record.FirstFormat; h.format <= record.CommandFormat; h.format++ {
		data := h.entry(h.command("", &command.Release{Owner: "a"}), h.command("", new(command.Resume))).Append(nil)
		f.Add(data[:len(data)-codec.ChecksumSize])
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		entry, err := DecodeEntry(binary.BigEndian.AppendUint32(slices.Clone(body), codec.Checksum(body)))
		if err != nil {
			return
		}
		for i, cmd := range entry.Commands {
			entry.Commands[i] = command.InFormat(cmd, entry.Format)
		}
		if again, err := DecodeEntry(entry.Append(nil)); err != nil || !reflect.DeepEqual(again, entry) {
			t.Fatalf("%+v became %+v, %v", entry, again, err)
		}
	})
}
