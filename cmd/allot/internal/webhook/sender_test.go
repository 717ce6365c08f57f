package webhook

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

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/rpc/allotv1"
)

var key = []byte("a key of thirty-two bytes, about")

func testConfig() Config {
	return Config{
		URL: "http://receiver.invalid/hook?token=hush", Secrets: []string{"whsec_" + base64.StdEncoding.EncodeToString(key) + "\r\n"},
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

func (r *receiver) webhook(t *testing.T, config Config) *Sender {
	w, err := NewSender(config)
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
				p.Header.Get("webhook-timestamp") != timestamp ||
				p.Header.Get("webhook-signature") != "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)) {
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

func TestAnIDSurvivesARepeatAndTellsContentsApart(t *testing.T) {
	type delivery struct {
		filter *allotv1.WatchRequest
		*allotv1.WatchResponse
	}
	id := func(vary func(delivery)) string {
		r, config, message := &receiver{statuses: []int{200}}, testConfig(), change(7)
		message.Events[0].GetAllocation().Labels = map[string]string{"a": "1", "b": "2", "c": "3", "d": "4"}
		vary(delivery{config.Filter, message})
		if err := r.webhook(t, config).Deliver(t.Context(), message); err != nil {
			t.Fatal(err)
		}
		return r.posts[0].Header.Get("webhook-id")
	}
	first := id(func(delivery) {})
	for same, cases := range map[bool]map[string]func(delivery){
		true: {
			"a restart":    func(d delivery) { d.filter.AfterRevision = proto.Uint64(6) },
			"another node": func(d delivery) { d.Header.Node, d.Header.Stale = "n2", true },
		},
		false: {
			"another filter":         func(d delivery) { d.filter.Host = "b" },
			"another revision":       func(d delivery) { d.Header.Revision++ },
			"another cluster":        func(d delivery) { d.Header.ClusterId = "c2" },
			"another tenant's token": func(d delivery) { d.Events[0].GetAllocation().Tenant = "red" },
			"a role that sees more":  func(d delivery) { d.Events = append(d.Events, change(7).Events...) },
		},
	} {
		for name, vary := range cases {
			if got := id(vary); (got == first) != same {
				t.Errorf("%s: the id is %s, and the first was %s", name, got, first)
			}
		}
	}
}

func TestEachSecretVerifiesADeliveryByItself(t *testing.T) {
	encode := base64.StdEncoding.EncodeToString
	old, next, lineLong, long := encode(key), encode(bytes.ToUpper(key)), encode(bytes.Repeat(key, 2)[:48]), encode(bytes.Repeat(key, 3))
	for text, secrets := range map[string][]string{
		"\ufeffwhsec_" + old + "\r\nwhsec_" + next + "\r\n": {old, next},
		lineLong + "\n|" + next:                             {lineLong, next}, // two files
		old + " " + next:                                    {old, next},
		lineLong + "\nwhsec_" + next:                        {lineLong, next},
		long[:64] + "\n" + long[64:] + "\n":                 {long},
		long[:76] + "\n" + long[76:] + "\n" + old:           {long, old},
		" \n":                        nil,
		old + " c2hvcnQ=":            nil,
		old + " " + next + " " + old: nil,
	} {
		r, config := &receiver{statuses: []int{200}}, testConfig()
		if config.Secrets = strings.Split(text, "|"); secrets == nil {
			if _, err := NewSender(config); err == nil || strings.Contains(err.Error(), old) {
				t.Errorf("%q: got %v", text, err)
			}
			continue
		}
		if err := r.webhook(t, config).Deliver(t.Context(), change(7)); err != nil {
			t.Fatal(err)
		}
		for _, secret := range secrets {
			verifier, err := standardwebhooks.NewWebhook(secret)
			if err == nil {
				err = verifier.VerifyIgnoringTimestamp(r.posts[0].body, r.posts[0].Header)
			}
			if err != nil {
				t.Errorf("%q, verified with %s: %v", text, secret, err)
			}
		}
	}
}
