package sim

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"
)

// trace is all that happened in an episode, in order. A run cannot be repeated, so the trace
// has to explain a failure by itself. Lines are worded only if they are read.
type trace struct {
	began time.Time

	mu     sync.Mutex
	events []event
}

type event struct {
	at          time.Duration
	who, format string
	args        []any
}

func (t *trace) now() time.Duration { return time.Since(t.began) }

// note returns how many events there are then.
func (t *trace) note(who, format string, args ...any) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.events = append(t.events, event{t.now(), who, format, args})
	return len(t.events)
}

// text words the first so many events.
func (t *trace) text(count int) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	var text strings.Builder
	for _, e := range t.events[:count] {
		fmt.Fprintf(&text, "%11.6f %-7s %s\n", e.at.Seconds(), e.who, fmt.Sprintf(e.format, e.args...))
	}
	return text.String()
}

// nodeLog passes on all that a node and its libraries log.
type nodeLog struct {
	handle func(message string, attributes []slog.Attr)
}

func (nodeLog) Enabled(context.Context, slog.Level) bool { return true }
func (l nodeLog) WithAttrs([]slog.Attr) slog.Handler     { return l }
func (l nodeLog) WithGroup(string) slog.Handler          { return l }

func (l nodeLog) Handle(_ context.Context, record slog.Record) error {
	l.handle(record.Message, slices.Collect(record.Attrs))
	return nil
}
