package server_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/allot-ipam/allot/fsm"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

// namedHolder has a UUID as its owner, and a hostname whose number says nothing of its address.
func namedHolder(i int) *allotv1.AllocateRequest {
	id := sha256.Sum256([]byte(strconv.Itoa(i)))
	role := []string{"web", "db", "cache", "worker", "gateway", "build", "kiosk", "printer"}[id[16]%8]
	site := []string{"ams", "fra", "lon", "nyc", "sfo", "sin", "syd", "gru"}[id[17]%8]
	return &allotv1.AllocateRequest{
		Subnet: fmt.Sprint("net-", i/1000), Owner: fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:16]),
		Hostname: fmt.Sprintf("%s-%07d.%s.example.com", role, int64(i)*7_654_321%10_000_000, site),
	}
}

// namedNode is a cluster of one, with a subnet for each thousand of its named holders.
type namedNode struct {
	*client.Client
	machine *fsm.Machine
}

func startNamedNode(b *testing.B, holders int) namedNode {
	leader := startCluster(b, 1).Leader()
	a := serve(b, leader)
	n := namedNode{benchClient(b, a), leader.Machine}
	a.ok("CreateSubnet", `{"subnet": {"name": "spare", "cidr": "11.0.0.0/8"}}`)
	for subnet := range holders / 1000 {
		a.ok("CreateSubnet", `{"subnet": {"name": "net-%d", "cidr": "10.%d.%d.0/22"}}`, subnet, subnet/64, subnet%64*4)
		operations := make([]*allotv1.Operation, 1000)
		for i := range operations {
			operations[i] = &allotv1.Operation{Request: &allotv1.Operation_Allocate{Allocate: namedHolder(1000*subnet + i)}}
		}
		allocateInBatch(b, n.Client, operations)
	}
	return n
}

// search fails unless it has at least so many results.
func (n namedNode) search(b *testing.B, text string, least int) error {
	found, err := n.Search(b.Context(), &allotv1.SearchRequest{Query: text})
	if err == nil && (found.GetIncomplete() || len(found.GetResults()) < least) {
		return fmt.Errorf("a search for %q gave %v", text, found)
	}
	return err
}

func awaitIndex(m *fsm.Machine) {
	v, _ := m.Freeze().In(query.Scope{Tenant: record.Default, Space: record.Default})
	for v.Search(query.Search{Query: "nothing", Limit: 1, Index: m.SearchIndex()}); m.SearchIndex().Building(); {
		time.Sleep(time.Millisecond)
	}
}

// BenchmarkSearch takes turns at searching a node with 100,000 named allocations and one with a million, each time for another text.
func BenchmarkSearch(b *testing.B) {
	const few, many, timeTarget, writeTarget, heapTarget = 100_000, 1_000_000, 5, 3, 0.25
	small, large := startNamedNode(b, few), startNamedNode(b, many)
	write := func(b *testing.B) time.Duration { return allocateInBatch(b, large.Client, newAllocations("spare", 1)) }

	// The first search reads every allocation, while the index is built beside it.
	var first, slowest time.Duration
	began, done := time.Now(), make(chan error, 1)
	go func() {
		err := large.search(b, "nothing", 0)
		first = time.Since(began)
		done <- err
	}()
	for len(done) == 0 || large.machine.SearchIndex().Building() {
		slowest = max(slowest, write(b))
	}
	if err := <-done; err != nil {
		b.Fatal(err)
	}
	built := time.Since(began)
	b.Run("first", func(b *testing.B) {
		b.ReportMetric(first.Seconds()*1000, "search-ms")
		b.ReportMetric(built.Seconds()*1000, "index-ms")
		b.ReportMetric(slowest.Seconds()*1000, "slowest-write-ms")
	})
	awaitIndex(small.machine)
	awaitIndex(large.machine)
	for _, kind := range []struct {
		name  string
		least int
		text  func(i int) string
	}{
		{"owner-part", 1, func(i int) string { return namedHolder(i).GetOwner()[26:34] }},
		{"hostname", 1, func(i int) string { return strings.ToUpper(namedHolder(i).GetHostname()) + "." }},
		{"hostname-number", 1, func(i int) string { return strings.Split(namedHolder(i).GetHostname(), "-")[1][:7] }},
		{"absent-uuid-part", 0, func(i int) string { return namedHolder(many + i).GetOwner()[:8] }},
		{"absent-name", 0, func(i int) string { return fmt.Sprint("alice-mbp", i) }},
		{"everyone", 100, func(int) string { return "example" }},
		{"address-start", 100, func(i int) string { return fmt.Sprintf("10.0.%d.", i%64*4) }},
	} {
		b.Run(kind.name, func(b *testing.B) {
			var short, long []time.Duration
			for i := 0; b.Loop(); i++ {
				text := kind.text(i * 7919 % few)
				short = append(short, timeOf(b, func() error { return small.search(b, text, kind.least) }))
				long = append(long, timeOf(b, func() error { return large.search(b, text, kind.least) }))
			}
			reportRatio(b, "million", long, "100k", short, timeTarget)
		})
	}
	b.Run("writes", func(b *testing.B) {
		var plain, beside []time.Duration
		for b.Loop() {
			plain = append(plain, write(b))
			done := make(chan error, 1)
			go func() { done <- large.search(b, "example", 100) }()
			if beside = append(beside, write(b)); <-done != nil {
				b.Fatal("the search failed")
			}
		}
		b.ReportMetric(slices.Max(beside).Seconds()*1000, "worst-ms")
		reportRatio(b, "beside", beside, "plain", plain, writeTarget)
	})
	state, index := searchHeap(b, large.machine)
	b.Run("heap", func(b *testing.B) {
		b.ReportMetric(state/(1<<20), "state-MiB")
		b.ReportMetric(index/(1<<20), "index-MiB")
		if b.ReportMetric(index/state, "ratio"); index > heapTarget*state {
			b.Errorf("the index adds %.0f%% to the heap, and the target is %v%%", 100*index/state, 100*heapTarget)
		}
	})
}

// searchHeap weighs a copy of a state without its remembered outcomes, and then that copy's index.
func searchHeap(b *testing.B, of *fsm.Machine) (state, index float64) {
	live := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	// Otherwise the node's own outcomes would expire between the measurements.
	for !of.Quiet() {
		time.Sleep(100 * time.Millisecond)
	}
	var snapshot bytes.Buffer
	if _, err := of.Snapshot().WriteTo(&snapshot); err != nil {
		b.Fatal(err)
	}
	m, empty := fsm.NewMachine(), live()
	if err := m.Restore(bytes.NewReader(snapshot.Bytes())); err != nil {
		b.Fatal(err)
	}
	restored := live()
	awaitIndex(m)
	indexed := live()
	runtime.KeepAlive(m)
	runtime.KeepAlive(&snapshot)
	return restored - empty, indexed - restored
}
