// Package backend is what allot-dhcp's command line and its back ends agree on.
// A back end is one way of telling machines the addresses that the cluster holds
// for them.
package backend

import (
	"context"
	"log/slog"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/cobra"

	"github.com/allot-ipam/allot/rpc/client"
)

// Backend keeps no state that it cannot get from the cluster again.
type Backend interface {
	// Run serves until ctx ends, and then returns nil. It outlasts an outage of
	// the cluster, so an error is one that waiting does not cure.
	Run(ctx context.Context, env Env) error
}

// Env is what a back end runs with. No field is nil.
type Env struct {
	// Client has the tenant and the space set.
	Client *client.Client
	// Tenant and Space are the client's, and empty for its defaults.
	Tenant, Space string

	Logger  *slog.Logger
	Metrics prometheus.Registerer
	// Ready makes /readyz answer 200. It may be called more than once.
	Ready func()
}

// Runner is called by a back end's command once its own flags are checked. It
// connects as the global flags say, and runs the back end until SIGINT or SIGTERM.
type Runner func(*cobra.Command, Backend) error

// Command makes a back end's subcommand.
type Command func(Runner) *cobra.Command
