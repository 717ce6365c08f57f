package keystone

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/allot-ipam/allot/rpc/auth"
)

func TestCacheTimes(t *testing.T) {
	for name, c := range map[string]struct {
		answer error
		kept   time.Duration
	}{
		"good":    {kept: 30*time.Second - time.Second}, // less the time that the answer took
		"refused": {answer: errInvalid, kept: refusalTime},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var asked atomic.Int32
				cache := newCache(30*time.Second, time.Now, func(context.Context, string) (auth.Identity, error) {
					asked.Add(1)
					time.Sleep(time.Second)
					return auth.Identity{}, c.answer
				})
				want := func(questions int32) {
					var callers sync.WaitGroup
					for range 20 {
						callers.Go(func() {
							if _, err := cache.get(t.Context(), "token"); !errors.Is(err, c.answer) {
								t.Errorf("got %v, want %v", err, c.answer)
							}
						})
					}
					if callers.Wait(); asked.Load() != questions {
						t.Errorf("Keystone was asked %d times, want %d", asked.Load(), questions)
					}
				}
				want(1)
				time.Sleep(c.kept - time.Nanosecond)
				want(1)
				time.Sleep(time.Nanosecond)
				want(2)
			})
		})
	}
}

func TestAFloodOfMadeUpTokensSparesGoodOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var asked atomic.Int32
		release := make(chan struct{})
		c := newCache(time.Second, time.Now, func(_ context.Context, credential string) (auth.Identity, error) {
			if credential == "good" {
				return auth.Identity{}, nil
			}
			asked.Add(1)
			<-release
			return auth.Identity{}, errInvalid
		})
		want := func(ctx context.Context, credential string, want error) {
			t.Helper()
			if _, err := c.get(ctx, credential); !errors.Is(err, want) {
				t.Fatalf("%s: got %v, want %v", credential, err, want)
			}
		}
		want(t.Context(), "good", nil)
		gone, cancel := context.WithCancel(t.Context())
		cancel()
		for n := range maxPending {
			want(gone, "waiting"+strconv.Itoa(n), errDown)
		}
		want(t.Context(), "one more", errBusy)
		time.Sleep(2 * time.Second)
		if asked.Load() != maxRunning {
			t.Errorf("Keystone has %d questions at once, want %d", asked.Load(), maxRunning)
		}
		want(t.Context(), "good", nil)

		close(release)
		synctest.Wait()
		for n := range maxVerdicts {
			want(t.Context(), strconv.Itoa(n), errInvalid)
		}
		if good, others := c.good.verdicts.Len(), c.others.verdicts.Len(); good != 1 || others != maxVerdicts || len(c.lookups) != 0 {
			t.Errorf("it holds %d good tokens, %d others and %d lookups", good, others, len(c.lookups))
		}
	})
}
