package relay

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/rpc/allotv1"
)

var key = []byte("a key of thirty-two bytes, about")

func testConfig() WebhookConfig {
	return WebhookConfig{
		URL: "http://receiver.invalid/hook?token=hush", Secret: "whsec_" + base64.StdEncoding.EncodeToString(key) + "\r\n",
		Filter: &allotv1.WatchRequest{}, Timeout: 15 * time.Second, Logger: slog.New(slog.DiscardHandler),
	}
}

// A receiver stands in for the network, so that the tests' time can be virtual. It
// answers with its statuses in turn; the last repeats, and zero is silence.
type receiver struct {
	statuses []int
	header   http.Header
	posts    []post
}

type post struct {
	*http.Request
	body []byte
	time time.Time
}

func (r *receiver) RoundTrip(request *http.Request) (*http.Response, error) {
	var body bytes.Buffer
	if request.Body != nil {
		_, _ = io.Copy(&body, request.Body)
	}
	r.posts = append(r.posts, post{request, body.Bytes(), time.Now()})
	status := r.statuses[min(len(r.posts), len(r.statuses))-1]
	if status == 0 {
		<-request.Context().Done()
		return nil, request.Context().Err()
	}
	return &http.Response{StatusCode: status, Header: r.header, Body: http.NoBody}, nil
}

func (r *receiver) webhook(t *testing.T, config WebhookConfig) *Webhook {
	w, err := NewWebhook(config)
	if err != nil {
		t.Fatal(err)
	}
	w.client.Transport = r
	return w
}

func TestEveryAttemptIsSignedAnewAndGoesToTheOneURL(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &receiver{statuses: []int{500, 0, 307, 302, 401, 204}, header: http.Header{"Location": {"http://elsewhere.invalid/"}}}
		var log strings.Builder
		config := testConfig()
		config.Logger = slog.New(slog.NewTextHandler(&log, nil))
		if err := r.webhook(t, config).Deliver(t.Context(), change(7)); err != nil || len(r.posts) != len(r.statuses) {
			t.Fatalf("got %v after %d attempts", err, len(r.posts))
		}
		id := r.posts[0].Header.Get("webhook-id")
		for i, p := range r.posts {
			timestamp := strconv.FormatInt(p.time.Unix(), 10)
			mac := hmac.New(sha256.New, key)
			fmt.Fprintf(mac, "%s.%s.%s", id, timestamp, p.body)
			if p.Method != http.MethodPost || p.URL.String() != config.URL || p.Header.Get("webhook-id") != id ||
				p.Header.Get("webhook-timestamp") != timestamp || p.Header.Get("webhook-signature") != "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)) {
				t.Errorf("attempt %d: %s %s with %v", i, p.Method, p.URL, p.Header)
			}
			got := &allotv1.WatchResponse{}
			if err := protojson.Unmarshal(p.body, got); err != nil || !proto.Equal(got, change(7)) {
				t.Errorf("attempt %d: the body is %s", i, p.body)
			}
		}
		if text := log.String(); strings.Contains(text, "hush") || !strings.Contains(text, "redirects are not followed") {
			t.Errorf("the log is:\n%s", text)
		}
	})
}

func TestPauses(t *testing.T) {
	for name, test := range map[string]struct {
		retryAfter  string
		least, most time.Duration // the pause before the twelfth attempt
	}{
		"backoff":             {least: maxBackoff / 2, most: maxBackoff},
		"Retry-After":         {retryAfter: "120", least: 2 * time.Minute, most: 2 * time.Minute},
		"endless Retry-After": {retryAfter: "Fri, 31 Dec 2100 23:59:59 GMT", least: maxRetryAfter, most: maxRetryAfter},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := &receiver{statuses: []int{503}, header: http.Header{"Retry-After": {test.retryAfter}}}
				ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
				defer cancel()
				if err := r.webhook(t, testConfig()).Deliver(ctx, change(7)); err == nil {
					t.Fatal("an undelivered revision counts as delivered")
				}
				if pause := r.posts[11].time.Sub(r.posts[10].time); pause < test.least || pause > test.most {
					t.Errorf("paused for %s", pause)
				}
			})
		})
	}
}

func TestGoneEndsTheRelay(t *testing.T) {
	r := &receiver{statuses: []int{410, 200}}
	if err := r.webhook(t, testConfig()).Deliver(t.Context(), change(7)); !errors.Is(err, ErrGone) {
		t.Errorf("got %v", err)
	}
}

func TestAnIDSurvivesARestartAndTellsFiltersApart(t *testing.T) {
	id := func(filter *allotv1.WatchRequest, revision uint64) string {
		r, config := &receiver{statuses: []int{200}}, testConfig()
		config.Filter = filter
		if err := r.webhook(t, config).Deliver(t.Context(), change(revision)); err != nil {
			t.Fatal(err)
		}
		return r.posts[0].Header.Get("webhook-id")
	}
	first := id(&allotv1.WatchRequest{Host: "a"}, 7)
	if resumed := id(&allotv1.WatchRequest{Host: "a", AfterRevision: proto.Uint64(6)}, 7); resumed != first {
		t.Errorf("%s became %s", first, resumed)
	}
	if id(&allotv1.WatchRequest{Host: "b"}, 7) == first || id(&allotv1.WatchRequest{Host: "a"}, 8) == first {
		t.Errorf("other events have the id %s too", first)
	}
}
