// Package logging gives allot's servers the same flags for their logs.
package logging

import (
	"fmt"
	"io"
	"log/slog"
	"strings"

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
