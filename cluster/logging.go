package cluster

import (
	"context"
	"fmt"
	"io"
	"log"
	"log/slog"
	"strings"

	"github.com/hashicorp/go-hclog"
)

// Both libraries log at Debug, whatever level they ask for. They report every
// failed heartbeat as an error, several times a second; the node itself logs
// the events that an operator needs, once.

func raftLogger(logger *slog.Logger) hclog.Logger {
	if !logger.Enabled(context.Background(), slog.LevelDebug) {
		return hclog.NewNullLogger()
	}
	intercept := hclog.NewInterceptLogger(&hclog.LoggerOptions{Output: io.Discard, Level: hclog.Off})
	intercept.RegisterSink(libraryLog{logger.With("library", "raft")})
	return intercept
}

func gossipLogger(logger *slog.Logger) *log.Logger {
	return log.New(libraryLog{logger.With("library", "memberlist")}, "", 0)
}

type libraryLog struct{ logger *slog.Logger }

func (l libraryLog) Accept(_ string, level hclog.Level, message string, args ...any) {
	attributes := []any{"severity", level.String()}
	for _, arg := range args {
		if format, ok := arg.(hclog.Format); ok && len(format) > 0 {
			arg = fmt.Sprintf(fmt.Sprint(format[0]), format[1:]...)
		}
		// As text, since a handler that reflects on a *raft.Raft would race with it.
		attributes = append(attributes, fmt.Sprint(arg))
	}
	l.logger.Debug(message, attributes...)
}

func (l libraryLog) Write(line []byte) (int, error) {
	l.logger.Debug(strings.TrimSpace(string(line)))
	return len(line), nil
}
