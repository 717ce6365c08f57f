package serve

import (
	"fmt"
	"io"
	"log/slog"

	"github.com/spf13/pflag"
)

// logOptions are the flags that shape the log.
type logOptions struct {
	level  string
	format choice
}

func (o *logOptions) addFlags(flags *pflag.FlagSet, level string) {
	flags.StringVar(&o.level, "log-level", level, "the least severe `level` to log: debug, info, warn or error")
	o.format = newChoice("text", "json")
	flags.Var(&o.format, "log-format", "the log's `format`: text or json")
}

func (o *logOptions) logger(w io.Writer) (*slog.Logger, error) {
	var level slog.Level
	if level.UnmarshalText([]byte(o.level)) != nil {
		return nil, fmt.Errorf("--log-level %q is unknown: use debug, info, warn or error", o.level)
	}
	options := &slog.HandlerOptions{Level: level}
	if o.format.value == "json" {
		return slog.New(slog.NewJSONHandler(w, options)), nil
	}
	return slog.New(slog.NewTextHandler(w, options)), nil
}
