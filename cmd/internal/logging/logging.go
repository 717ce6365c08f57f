// Package logging gives allot's servers the same flags for their logs, and keeps repeats out of those.
package logging

import (
	"fmt"
	"io"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/spf13/pflag"
)

// Options are the flags that shape the log.
type Options struct{ level, format string }

// AddFlags declares them, with a default level.
func (o *Options) AddFlags(flags *pflag.FlagSet, level string) {
	flags.StringVar(&o.level, "log-level", level, "the least severe `level` to log: debug, info, warn or error")
	flags.StringVar(&o.format, "log-format", "text", "the log's `format`: text or json")
}

// Logger returns the log that the flags describe.
func (o *Options) Logger(w io.Writer) (*slog.Logger, error) {
	var level slog.Level
	if level.UnmarshalText([]byte(o.level)) != nil {
		return nil, fmt.Errorf("--log-level %q is unknown: use debug, info, warn or error", o.level)
	}
	switch options := (&slog.HandlerOptions{Level: level}); strings.ToLower(o.format) {
	case "text":
		return slog.New(slog.NewTextHandler(w, options)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(w, options)), nil
	}
	return nil, fmt.Errorf("--log-format %q is unknown: use text or json", o.format)
}

// A Throttle spaces the messages that anyone can cause. Its zero value is ready for concurrent use.
type Throttle struct {
	mu   sync.Mutex
	last map[string]time.Time
}

// Allow reports true for a key at most once in each interval.
func (t *Throttle) Allow(key string, interval time.Duration) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Since(t.last[key]) < interval {
		return false
	}
	if t.last == nil {
		t.last = map[string]time.Time{}
	}
	t.last[key] = time.Now()
	return true
}
