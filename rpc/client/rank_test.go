package client

import (
	"net/url"
	"testing"
	"time"

	"github.com/allot-ipam/allot/rpc/allotv1"
)

func TestRankMovesCallsOnlyForAClearGain(t *testing.T) {
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		current, rival []time.Duration
		rivalFailed    time.Time
		moves          bool
	}{
		"jitter on a LAN": {current: []time.Duration{2 * ms}, rival: []time.Duration{ms / 10}},
		"jitter on a WAN": {current: []time.Duration{90 * ms}, rival: []time.Duration{70 * ms}},
		"one slow answer": {current: []time.Duration{ms, 500 * ms}, rival: []time.Duration{ms}},
		"lasting slowness": {current: []time.Duration{ms, 80 * ms, 80 * ms, 80 * ms, 80 * ms}, rival: []time.Duration{ms},
			moves: true},
		"a rival that failed": {current: []time.Duration{80 * ms}, rival: []time.Duration{ms}, rivalFailed: time.Now()},
		"a failure that is past": {current: []time.Duration{80 * ms}, rival: []time.Duration{ms},
			rivalFailed: time.Now().Add(-failurePenalty), moves: true},
	} {
		current, rival := &url.URL{Host: "current"}, &url.URL{Host: "rival"}
		d := &discoverer{client: &Client{}, known: map[*url.URL]*candidate{current: {}, rival: {}}}
		for endpoint, samples := range map[*url.URL][]time.Duration{current: c.current, rival: c.rival} {
			for _, sample := range samples {
				d.known[endpoint].record(probe{status: &allotv1.StatusResponse{Ready: true}, roundTrip: sample})
			}
		}
		order := d.rank([]*url.URL{current, rival}, map[*url.URL]time.Time{rival: c.rivalFailed})
		if moved := order[0] == rival; moved != c.moves {
			t.Errorf("%s: moved is %v, want %v", name, moved, c.moves)
		}
	}
}
