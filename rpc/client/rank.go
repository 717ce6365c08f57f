package client

import (
	"cmp"
	"net/url"
	"slices"
	"time"

	"github.com/allot-ipam/allot/rpc/allotv1"
)

const (
	// failurePenalty is how long a failed call outweighs a good status. An overloaded node,
	// for one, still reports that it is well.
	failurePenalty = 5 * time.Second
	// A healthy endpoint keeps the calls unless another is nearer by a third of its
	// round trip plus this margin, so that jitter moves nothing.
	switchMargin = 2 * time.Millisecond
	// roundTripSamples is how many round trips are remembered. The least counts, since
	// noise only ever adds.
	roundTripSamples = 4
)

// A candidate is what discovery knows of one endpoint.
type candidate struct {
	member     bool                    // the cluster advertises this URL
	status     *allotv1.StatusResponse // its latest answer; nil if it gave none
	roundTrips []time.Duration
	asked      time.Time
	asking     bool
}

func (c *candidate) record(result probe) {
	c.asking, c.status = false, result.status
	if result.status != nil {
		c.roundTrips = append(c.roundTrips[max(len(c.roundTrips)+1-roundTripSamples, 0):], result.roundTrip)
	}
}

func (c *candidate) healthy() bool {
	return c.status.GetReady() && !c.status.GetHeader().GetStale()
}

// region is that of the node which answered, be it through a proxy.
func (c *candidate) region() string {
	for _, member := range c.status.GetMembers() {
		if member.GetName() == c.status.GetHeader().GetNode() {
			return member.GetRegion()
		}
	}
	return ""
}

// A tier is a class of endpoints, all of which are tried before the next.
type tier int

const (
	tierLocal      tier = iota // healthy, and in Config.Region
	tierHealthy                // healthy
	tierDoubtful               // answers, but is behind or has lately failed a call
	tierSilent                 // a member that has not answered
	tierLastResort             // configured, silent and not advertised
)

// A score is an endpoint's claim to be tried early.
type score struct {
	tier      tier
	roundTrip time.Duration // zero in the tiers where nearness does not count
}

func (c *candidate) score(region string, failed time.Time) score {
	switch {
	case c.status == nil && c.member:
		return score{tier: tierSilent}
	case c.status == nil:
		return score{tier: tierLastResort}
	case !c.healthy() || time.Since(failed) < failurePenalty:
		return score{tier: tierDoubtful}
	case region != "" && c.region() == region:
		return score{tierLocal, slices.Min(c.roundTrips)}
	}
	return score{tierHealthy, slices.Min(c.roundTrips)}
}

// rank orders the known endpoints. Equals stay in the order that calls left them in.
func (d *discoverer) rank(order []*url.URL, failed map[*url.URL]time.Time) []*url.URL {
	current := order[0]
	order = slices.DeleteFunc(order, func(endpoint *url.URL) bool { return d.known[endpoint] == nil })
	scores := map[*url.URL]score{}
	for endpoint, c := range d.known {
		if !slices.Contains(order, endpoint) {
			order = append(order, endpoint)
		}
		s := c.score(d.client.config.Region, failed[endpoint])
		if endpoint == current && s.tier <= tierHealthy {
			s.roundTrip = s.roundTrip*2/3 - switchMargin
		}
		scores[endpoint] = s
	}
	slices.SortStableFunc(order, func(a, b *url.URL) int {
		return cmp.Or(cmp.Compare(scores[a].tier, scores[b].tier), cmp.Compare(scores[a].roundTrip, scores[b].roundTrip))
	})
	return order
}
