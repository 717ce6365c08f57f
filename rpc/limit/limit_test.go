package limit

import (
	"strconv"
	"testing"
	"time"
)

func fill(l *Limiter, party string, r Resource) (tickets []*Ticket) {
	for {
		ticket := l.Open(party)
		if ticket.Take(r, 1) != nil {
			ticket.Close()
			return tickets
		}
		tickets = append(tickets, ticket)
	}
}

func TestAFloodLeavesRoomForOthers(t *testing.T) {
	l := New(Config{Connections: 160})
	first, second := fill(l, "a", Connections), fill(l, "b", Connections)
	if len(first) != 120 || len(second) != 30 {
		t.Fatalf("got %d and %d", len(first), len(second))
	}
	for _, ticket := range append(first, second...) {
		ticket.Close()
		ticket.Close()
	}
	if again := fill(l, "a", Connections); len(again) != 120 {
		t.Fatalf("got %d afterwards", len(again))
	}
}

func TestTheRateIsEachTenantsOwn(t *testing.T) {
	l, now := New(Config{TenantRate: 100}), time.Hour
	l.now = func() time.Duration { return now }
	burst, other := len(fill(l, "a", Calls)), len(fill(l, "b", Calls))
	now += time.Second / 4
	if later := len(fill(l, "a", Calls)); burst != 100 || other != 100 || later != 25 {
		t.Fatalf("got %d, %d and %d", burst, other, later)
	}
}

func TestIdlePartiesAreForgotten(t *testing.T) {
	l := New(Config{})
	for i := range 10_000 {
		l.Open(strconv.Itoa(i)).Close()
	}
	if len(l.accounts) > 200 {
		t.Fatalf("%d accounts are kept", len(l.accounts))
	}
}

func TestAQuietPartyKeepsAShareHoweverManyFlood(t *testing.T) {
	l := New(Config{Streams: 4096, Reserve: true})
	for i := range 30 {
		fill(l, strconv.Itoa(i), Streams)
	}
	if got := len(fill(l, "quiet", Streams)); got != 4096/256 {
		t.Fatalf("it got %d", got)
	}
}
