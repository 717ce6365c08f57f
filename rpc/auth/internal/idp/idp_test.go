package idp

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/allot-ipam/allot/rpc/auth"
)

func TestCheckURL(t *testing.T) {
	for address, want := range map[string]bool{
		"https://id.example/realms/a": true, "http://localhost:5000": true, "http://127.0.0.1/v3": true, "http://[::1]:5000": true,
		"": false, "id.example": false, "http://id.example": false, "http://localhost.example": false, "http://192.0.2.1": false,
		"ftp://localhost": false, "https://": false, "https://me:hidden@id.example": false, "https://me:hidden@%": false,
	} {
		if err := CheckURL(address); (err == nil) != want || err != nil && strings.Contains(err.Error(), "hidden") {
			t.Errorf("%q: got %v, want accepted to be %t", address, err, want)
		}
	}
}

func TestClientBoundsReplies(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write(make([]byte, maxReplyBytes+1))
	}))
	defer server.Close()
	client, err := NewClient("")
	if err != nil {
		t.Fatal(err)
	}
	response, err := client.Get(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if body, err := io.ReadAll(response.Body); err == nil {
		t.Errorf("read all %d bytes", len(body))
	}
}

func TestSubjectsArePrintableShortAndDistinct(t *testing.T) {
	long, seen := strings.Repeat("é", 200), map[string]bool{}
	for _, name := range []string{"ana", "a\nb", `a\nb`, "a\u202eb", "\xff", long + "1", long + "2", "x" + long} {
		subject := Subject("oidc", name)
		unprintable := strings.ContainsFunc(subject, func(r rune) bool { return !unicode.IsPrint(r) })
		if unprintable || !utf8.ValidString(subject) || len(subject) > auth.MaxSubjectBytes || seen[subject] {
			t.Errorf("%q became %q", name, subject)
		}
		seen[subject] = true
	}
}

func TestFetchedSharesAFetchThatOutlivesItsCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fetches := 0
		f := Fetched[int]{Now: time.Now, Fetch: func(ctx context.Context) *int {
			fetches++
			select {
			case <-time.After(time.Second):
				return new(fetches)
			case <-ctx.Done():
				return nil
			}
		}}
		gone, cancel := context.WithCancel(t.Context())
		cancel()
		if f.Newer(gone, nil) != nil {
			t.Error("a caller that has gone waited")
		}
		var callers sync.WaitGroup
		for range 10 {
			callers.Go(func() {
				if value := f.Newer(t.Context(), nil); value == nil || *value != 1 {
					t.Error("a caller missed the first fetch")
				}
			})
		}
		callers.Wait()
		if f.Newer(t.Context(), f.Latest()) != nil || fetches != 1 {
			t.Errorf("%d fetches with no pause", fetches)
		}
	})
}
