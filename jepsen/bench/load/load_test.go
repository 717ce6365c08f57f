package load

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestDuringCountsOnlyTheWindow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const each = 10 * time.Millisecond
		latencies, elapsed, err := During(t.Context(), 4, time.Second+each/2,
			func(ctx context.Context) error { return Sleep(ctx, each) },
			func(ctx context.Context) error { return Sleep(ctx, 3*time.Second) })
		if err != nil {
			t.Fatal(err)
		}
		if len(latencies) != 1200 || elapsed != 3*time.Second || latencies.Quantile(1) != each {
			t.Errorf("got %d calls of up to %s in %s, want 1200 of 10ms in 3s", len(latencies), latencies.Quantile(1), elapsed)
		}
	})
}

func TestAFailedCallEndsTheLoad(t *testing.T) {
	refused := errors.New("refused")
	_, _, err := During(t.Context(), 4, 0,
		func(context.Context) error { return refused },
		func(ctx context.Context) error { return Sleep(ctx, time.Hour) })
	if !errors.Is(err, refused) {
		t.Errorf("During: got %v", err)
	}
	if err := Each(t.Context(), 4, 100, func(context.Context, int) error { return refused }); !errors.Is(err, refused) {
		t.Errorf("Each: got %v", err)
	}
}
