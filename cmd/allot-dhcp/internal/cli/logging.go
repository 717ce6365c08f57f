package cli

import (
	"fmt"
	"io"
	"log/slog"
	"strings"

	"github.com/spf13/pflag"
)

// logOptions are the flags that shape the log. They are those of "allot serve".
type logOptions struct{ level, format string }

func (o *logOptions) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.level, "log-level", "info", "the least severe `level` to log: debug, info, warn or error")
	flags.StringVar(&o.format, "log-format", "text", "the log's `format`: text or json")
}

func (o *logOptions) logger(w io.Writer) (*slog.Logger, error) {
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
