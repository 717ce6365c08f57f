package client_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/allotv1/allotv1connect"
	"github.com/allot-ipam/allot/rpc/client"
)

// A shift is how a fake node serves one watch: it sends the changes up to a
// revision, of which each has one event, and then ends in some way.
type shift struct {
	upTo  uint64 // zero sends nothing, not even the first message
	stale bool   // go on with stale heartbeats, and never end
	end   reply
}

// A feed is a node that serves its shifts in turn. The last one repeats.
type feed struct {
	url    string
	mu     sync.Mutex
	starts []string // of each watch: "PIN/SPACE/AFTER"
}

const feedRevision = 10 // where a watch "from now on" starts

func newFeed(t *testing.T, shifts ...shift) *feed {
	f := &feed{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		connect.NewServerStreamHandlerSimple(allotv1connect.IpamServiceWatchProcedure,
			func(ctx context.Context, request *allotv1.WatchRequest, stream *connect.ServerStream[allotv1.WatchResponse]) error {
				revision := uint64(feedRevision)
				if request.AfterRevision != nil {
					revision = request.GetAfterRevision()
				}
				f.mu.Lock()
				f.starts = append(f.starts, fmt.Sprintf("%s/%s/%d", r.Header.Get("Allot-Cluster-Id"), request.GetSpace(), revision))
				s := shifts[min(len(f.starts), len(shifts))-1]
				f.mu.Unlock()
				var err error
				if s.upTo > 0 {
					err = stream.Send(&allotv1.WatchResponse{Header: at("a", revision)})
				}
				for err == nil && revision < s.upTo {
					revision++
					err = stream.Send(&allotv1.WatchResponse{Header: at("a", revision), Events: []*allotv1.Event{{}}})
				}
				for err == nil && s.stale {
					<-time.After(10 * time.Millisecond)
					err = stream.Send(&allotv1.WatchResponse{
						Header: &allotv1.ResponseHeader{ClusterId: "a", Revision: revision, Stale: true},
					})
				}
				if err == nil {
					_, err = s.end(ctx, w)
				}
				return err
			}).ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	f.url = server.URL
	return f
}

func (f *feed) seen() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return strings.Join(f.starts, " ")
}

var (
	tooOld = refuse(connect.CodeOutOfRange, "WATCH_TOO_OLD", at("a", 99))
	behind = refuse(connect.CodeUnavailable, "BEHIND", at("a", 1))
)

// followTo returns the revisions that had events, up to last or an error.
func followTo(t *testing.T, c *client.Client, request *allotv1.WatchRequest, last uint64) (revisions []uint64, _ error) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for message, err := range c.Follow(ctx, request) {
		if err != nil {
			return revisions, err
		}
		if len(message.GetEvents()) > 0 {
			revisions = append(revisions, message.GetHeader().GetRevision())
		}
		if message.GetHeader().GetRevision() >= last {
			break
		}
	}
	return revisions, nil
}

func TestFollowResumesOnAnotherNode(t *testing.T) {
	t.Parallel()
	for name, first := range map[string]shift{
		"killed":         {upTo: 12, end: hangUp},
		"stopping":       {upTo: 12, end: noQuorum},
		"ended cleanly":  {upTo: 12, end: ok},
		"silent":         {upTo: 12, end: hang},
		"stale":          {upTo: 12, stale: true},
		"has too little": {upTo: 12, end: tooOld},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			last := newFeed(t, shift{upTo: 14, end: hang})
			c := newClient(t, client.Config{Space: "lab", AttemptTimeout: time.Second},
				newFeed(t, first).url, closedPort(t), newFeed(t, shift{end: behind}).url, newFeed(t,
					shift{end: wrongCluster}).url, last.url)
			request := &allotv1.WatchRequest{}
			got, err := followTo(t, c, request, 14)
			must(t, err)
			if want := []uint64{11, 12, 13, 14}; !slices.Equal(got, want) {
				t.Errorf("got revisions %v, want %v", got, want)
			}
			if got, want := last.seen(), "a/lab/12"; got != want {
				t.Errorf("resumed as %q, want %q", got, want)
			}
			if !proto.Equal(request, &allotv1.WatchRequest{}) {
				t.Errorf("the caller's request became %v", request)
			}
		})
	}
}

func TestFollowOutlastsAnOutageOnceStarted(t *testing.T) {
	t.Parallel()
	// Only the empty first message has arrived, and it alone fixes the position.
	node := newFeed(t, shift{upTo: feedRevision, end: hangUp}, shift{end: noQuorum}, shift{end: badGateway}, shift{upTo: 11, end: hang})
	got, err := followTo(t, newClient(t, client.Config{RetryFor: client.NoRetry, FailFast: true}, node.url), &allotv1.WatchRequest{}, 11)
	must(t, err)
	if want := "//10 a//10 a//10 a//10"; !slices.Equal(got, []uint64{11}) || node.seen() != want {
		t.Errorf("got revisions %v from watches %q, want 11 from %q", got, node.seen(), want)
	}
}

func TestFollowEnds(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		first, second shift
		want          string
	}{
		"too old on both":            {first: shift{end: tooOld}, second: shift{end: tooOld}, want: "WATCH_TOO_OLD"},
		"too old after the greeting": {first: shift{upTo: 3, end: tooOld}, second: shift{upTo: 3, end: tooOld}, want: "WATCH_TOO_OLD"},
		"too old, and one is down":   {first: shift{upTo: 5, end: tooOld}, second: shift{end: hangUp}, want: "WATCH_TOO_OLD"},
		"only other clusters":        {first: shift{end: wrongCluster}, second: shift{end: wrongCluster}, want: "WRONG_CLUSTER"},
		"a refusal": {first: shift{upTo: 5, end: refuse(connect.CodeNotFound, "GONE", nil)},
			second: shift{upTo: 9, end: hang}, want: "GONE"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newClient(t, client.Config{}, newFeed(t, test.first).url, newFeed(t, test.second).url)
			_, err := followTo(t, c, &allotv1.WatchRequest{AfterRevision: proto.Uint64(3)}, 9)
			if client.Reason(err) != test.want || client.TooOld(err) != (test.want == "WATCH_TOO_OLD") {
				t.Errorf("got %v (%s), want %s", err, client.Reason(err), test.want)
			}
		})
	}

	t.Run("no node to start from", func(t *testing.T) {
		_, err := followTo(t, newClient(t, client.Config{FailFast: true}, closedPort(t)), &allotv1.WatchRequest{}, 1)
		if !errors.Is(err, client.ErrUnreachable) {
			t.Errorf("got %v", err)
		}
	})

	t.Run("cancelled", func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		var last error
		for _, last = range newClient(t, client.Config{}, newFeed(t, shift{upTo: 11, end: hang}).url).Follow(ctx, nil) {
			cancel()
		}
		if !errors.Is(last, context.Canceled) {
			t.Errorf("got %v", last)
		}
	})
}

func TestFollowKeepsToTheClusterThatWasListed(t *testing.T) {
	t.Parallel()
	endpoint, stop := startNode()
	t.Cleanup(stop)
	elsewhere, stopElsewhere := startNode()
	t.Cleanup(stopElsewhere)
	c := newClient(t, client.Config{}, loseWatches(t, endpoint), elsewhere, endpoint)
	created, err := c.CreateSubnet(t.Context(), &allotv1.CreateSubnetRequest{Subnet: &allotv1.Subnet{Name: "web", Cidr: "10.0.0.0/24"}})
	must(t, err)
	for message, err := range c.Follow(t.Context(), &allotv1.WatchRequest{AfterRevision: proto.Uint64(0)}) {
		must(t, err)
		if got, want := message.GetHeader().GetClusterId(), created.GetHeader().GetClusterId(); got != want {
			t.Fatalf("followed cluster %s, want %s", got, want)
		}
		if len(message.GetEvents()) > 0 {
			break
		}
	}
}

// loseWatches is a proxy that passes on everything but a watch.
func loseWatches(t *testing.T, endpoint string) string {
	target, err := url.Parse(endpoint)
	must(t, err)
	mux := http.NewServeMux()
	mux.Handle("/", httputil.NewSingleHostReverseProxy(target))
	mux.HandleFunc(allotv1connect.IpamServiceWatchProcedure, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	front := httptest.NewServer(mux)
	t.Cleanup(front.Close)
	return front.URL
}
