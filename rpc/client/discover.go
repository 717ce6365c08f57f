package client

import (
	"cmp"
	"context"
	"net/http/httptrace"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/allotv1/allotv1connect"
	"github.com/allot-ipam/allot/rpc/internal/dial"
)

const (
	// The preferred endpoint is asked often, so that newcomers are known before the
	// old members are gone. The others are asked only to compare them with it.
	preferredInterval = 500 * time.Millisecond
	surveyInterval    = 5 * time.Second
	// hurriedInterval bounds the extra questions that a storm of failures causes.
	hurriedInterval = 100 * time.Millisecond
	probeTimeout    = 2 * time.Second
)

// A discoverer keeps a client's endpoints in step with the cluster's members. Its
// state belongs to the goroutine in run. Each probe has a goroutine of its own, so
// a hung node delays no news from the others.
type discoverer struct {
	client  *Client
	admin   allotv1connect.ClusterServiceClient // does not retry
	secure  bool                                // only https may be learnt
	results chan probe
	probes  sync.WaitGroup

	known map[*url.URL]*candidate
	hurry time.Time // whatever was last asked before this is due
}

// A probe is the result of asking one endpoint for its status.
type probe struct {
	endpoint  *url.URL
	status    *allotv1.StatusResponse // nil if no node of the cluster answered
	roundTrip time.Duration
}

// discover runs until ctx ends.
func (c *Client) discover(ctx context.Context) {
	d := &discoverer{
		client:  c,
		admin:   allotv1connect.NewClusterServiceClient(router{c}, routedBase),
		secure:  slices.ContainsFunc(c.endpoints.configured, func(u *url.URL) bool { return u.Scheme == "https" }),
		results: make(chan probe),
		known:   map[*url.URL]*candidate{},
	}
	for _, endpoint := range c.endpoints.configured {
		d.known[endpoint] = &candidate{}
	}
	if d.identify(ctx) {
		d.run(ctx)
	}
	d.probes.Wait()
}

// identify pins the client to the cluster that its calls reach: that of the first
// endpoint which is in one. It reports false if ctx ends first.
func (d *discoverer) identify(ctx context.Context) bool {
	for d.client.revisions.pin() == "" {
		for _, endpoint := range d.client.endpoints.list() {
			if result := d.ask(ctx, endpoint); result.status != nil {
				d.client.revisions.setPin(result.status.GetHeader().GetClusterId())
				d.absorb(result)
				return true
			}
		}
		if !dial.Sleep(ctx, preferredInterval) {
			return false
		}
	}
	return true
}

func (d *discoverer) run(ctx context.Context) {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case result := <-d.results:
			d.absorb(result)
		case <-d.client.endpoints.failures:
			d.hurry = time.Now()
		case <-timer.C:
		}
		timer.Reset(d.launch(ctx))
	}
}

// launch starts the probes that are due, and returns the time until the next is.
func (d *discoverer) launch(ctx context.Context) time.Duration {
	next, preferred := surveyInterval, d.client.endpoints.preferred()
	for endpoint, c := range d.known {
		interval := surveyInterval
		switch {
		case c.asking:
			continue
		case c.asked.Before(d.hurry):
			interval = hurriedInterval
		case endpoint == preferred, c.status != nil && !c.healthy(): // it may be about to catch up
			interval = preferredInterval
		}
		if wait := time.Until(c.asked.Add(interval)); wait > 0 {
			next = min(next, wait)
			continue
		}
		c.asking, c.asked = true, time.Now()
		d.probes.Go(func() {
			select {
			case d.results <- d.ask(ctx, endpoint):
			case <-ctx.Done():
			}
		})
	}
	return next
}

func (d *discoverer) ask(ctx context.Context, endpoint *url.URL) probe {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	// The clock starts after the handshakes, which calls seldom pay for.
	var connected atomic.Pointer[time.Time]
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) { connected.Store(new(time.Now())) },
	})
	e := &exchange{endpoint: endpoint}
	status, err := d.admin.Status(e.attach(ctx), &allotv1.StatusRequest{})
	id, pin := status.GetHeader().GetClusterId(), d.client.revisions.pin()
	if err != nil || id == "" || pin != "" && id != pin {
		return probe{endpoint: endpoint}
	}
	return probe{endpoint: endpoint, status: status, roundTrip: time.Since(*connected.Load())}
}

// absorb brings the members and the order of the endpoints up to date.
func (d *discoverer) absorb(result probe) {
	c, ok := d.known[result.endpoint]
	if !ok {
		return // dropped while it was being asked
	}
	before := c.healthy()
	listed := d.advertised(c.status)
	c.record(result)
	if before && (!c.healthy() || !slices.Equal(listed, d.advertised(c.status))) {
		d.hurry = time.Now() // What the others last said is out of date too.
	}
	d.updateMembers()
	d.client.endpoints.rearrange(d.rank)
}

// updateMembers takes as members all that any healthy node lists. A node that is
// cut off may have an old list, so it is heard only if none is healthy, and then
// nobody is dropped.
func (d *discoverer) updateMembers() {
	var trusted, doubtful []url.URL
	anyHealthy := false
	for _, c := range d.known {
		if c.healthy() {
			anyHealthy, trusted = true, append(trusted, d.advertised(c.status)...)
		} else {
			doubtful = append(doubtful, d.advertised(c.status)...)
		}
	}
	for endpoint, c := range d.known {
		c.member = slices.Contains(trusted, *endpoint) || !anyHealthy && (c.member || slices.Contains(doubtful, *endpoint))
		if !c.member && !slices.Contains(d.client.endpoints.configured, endpoint) {
			delete(d.known, endpoint)
		}
	}
	if !anyHealthy {
		trusted = doubtful
	}
	have := map[url.URL]bool{}
	for endpoint := range d.known {
		have[*endpoint] = true
	}
	for _, endpoint := range trusted {
		if !have[endpoint] {
			have[endpoint], d.known[&endpoint] = true, &candidate{member: true}
		}
	}
}

// advertised returns the members' URLs that this client may use.
func (d *discoverer) advertised(status *allotv1.StatusResponse) []url.URL {
	var urls []url.URL
	for _, member := range status.GetMembers() {
		endpoint, ok := dial.Parse(member.GetApiUrl(), false)
		if ok && (endpoint.Scheme == "https" || !d.secure) && !d.client.config.exposesToken(endpoint) {
			urls = append(urls, *endpoint)
		}
	}
	return urls
}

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
