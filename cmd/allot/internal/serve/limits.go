package serve

import (
	"fmt"
	"math"

	"github.com/spf13/pflag"

	"github.com/allot-ipam/allot/rpc/limit"
)

// limitOptions are the --limit-* flags.
type limitOptions struct {
	config    limit.Config
	memoryMiB int
}

type limitFlag struct {
	name          string
	value         *int
	initial, most int
	usage         string
}

func (o *limitOptions) flags(defaults limit.Config) []limitFlag {
	const most = 1_000_000_000
	return []limitFlag{
		{"limit-tenant-rate", &o.config.TenantRate, defaults.TenantRate, most,
			"how many `calls` a second one tenant may start on this node"},
		{"limit-calls", &o.config.Calls, defaults.Calls, most, "how many `calls` may be in progress, queued writes among them"},
		{"limit-streams", &o.config.Streams, defaults.Streams, most, "how many `streams` may be open"},
		{"limit-memory", &o.memoryMiB, defaults.Bytes >> 20, min(most, math.MaxInt>>22),
			"how many `MiB` the requests and replies in progress may take"},
		{"limit-connections", &o.config.Connections, defaults.Connections, most, "how many `connections` to the API may be open"},
	}
}

func (o *limitOptions) addFlags(flags *pflag.FlagSet) {
	for _, flag := range o.flags(limit.Defaults) {
		flags.IntVar(flag.value, flag.name, flag.initial, flag.usage)
	}
}

// limits lowers those that were not given to what suits the memory.
func (o *limitOptions) limits(given *pflag.FlagSet, memory int64) (limit.Config, error) {
	for _, flag := range o.flags(limit.Within(memory)) {
		if !given.Changed(flag.name) {
			*flag.value = max(1, flag.initial)
		}
		if *flag.value < 1 || *flag.value > flag.most {
			return limit.Config{}, fmt.Errorf("--%s %d is out of range: use 1 to %d", flag.name, *flag.value, flag.most)
		}
	}
	o.config.Bytes = o.memoryMiB << 20
	return o.config, nil
}
