// Package cli is allot-dhcp's root command: the flags, the connection and the
// metrics that all back ends share.
package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/spf13/cobra"

	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/backend"
	"github.com/allot-ipam/allot/cmd/internal/cmdline"
	"github.com/allot-ipam/allot/cmd/internal/logging"
	"github.com/allot-ipam/allot/rpc/client"
)

// tokenVariable has no flag, since a command line is there for any user to read.
const tokenVariable = "ALLOT_TOKEN"

type app struct {
	config                     client.Config
	caFile, tokenFile, metrics string
	log                        logging.Options

	started bool // the command line was accepted
}

// Run executes a command line and returns its exit status: 2 if the command line
// is wrong, and 1 for any other failure.
func Run(version string, args []string, backends ...backend.Command) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	a := new(app)
	root := a.root(version, backends)
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	fmt.Fprintln(os.Stderr, "allot-dhcp:", err)
	if a.started {
		return 1
	}
	fmt.Fprintf(os.Stderr, "See %q.\n", cmd.CommandPath()+" --help")
	return 2
}

func (a *app) root(version string, backends []backend.Command) *cobra.Command {
	root := cmdline.RequireSubcommand(&cobra.Command{
		Use:   "allot-dhcp",
		Short: "Tell machines the addresses that an allot cluster holds for them",
		Long: `Tell machines the addresses that an allot cluster holds for them.

Every flag is also a variable: --ca-file is ALLOT_CA_FILE. A flag wins over its variable.`,
		Version:           version,
		SilenceErrors:     true,
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return cmdline.ApplyVariables(cmd.Flags()) },
	})
	flags := root.PersistentFlags()
	flags.StringSliceVar(&a.config.Endpoints, "server", []string{"127.0.0.1:7420"},
		"`URLs` or host:port of nodes, separated by commas and tried in order")
	flags.BoolVar(&a.config.Discover, "discover", false, "also use the members that those nodes advertise")
	flags.StringVar(&a.caFile, "ca-file", "", "trust the authorities in this PEM `file`, and take host:port for https")
	flags.StringVar(&a.tokenFile, "token-file", "", "the `file` with the token (default: the variable "+tokenVariable+")")
	flags.BoolVar(&a.config.InsecureToken, "insecure-token", false, "send the token even over plain http to another machine")
	flags.StringVar(&a.config.Tenant, "tenant", "", "the tenant to act as (default: the token's own)")
	flags.StringVar(&a.config.Space, "space", "", `the address space (default: the tenant's "default")`)
	flags.StringVar(&a.config.ClusterID, "cluster-id", "", "refuse to talk to any cluster but this one")
	flags.StringVar(&a.metrics, "metrics", "", "serve /metrics, /healthz and /readyz on this `host:port`")
	a.log.AddFlags(flags, "info")

	for _, command := range backends {
		root.AddCommand(command(a.run))
	}
	root.AddCommand(&cobra.Command{
		Use:   "version",
		Short: "Print this program's version",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			a.started = true
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "allot-dhcp %s (%s, %s/%s)\n",
				version, runtime.Version(), runtime.GOOS, runtime.GOARCH)
			return err
		},
	})
	return root
}

// run is the [backend.Runner].
func (a *app) run(cmd *cobra.Command, b backend.Backend) error {
	// An unset shell variable must not fall back on other credentials.
	for _, name := range []string{"ca-file", "token-file"} {
		if flag := cmd.Flag(name); flag.Changed && flag.Value.String() == "" {
			return fmt.Errorf("--%s is empty; give a value or leave it out", name)
		}
	}
	logger, err := a.log.Logger(cmd.ErrOrStderr())
	if err != nil {
		return err
	}
	c, err := a.connect(logger)
	if err != nil {
		return err
	}
	defer c.Close()
	a.started = true

	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	var ready atomic.Bool
	if a.metrics != "" {
		listener, err := net.Listen("tcp", a.metrics)
		if err != nil {
			return fmt.Errorf("--metrics: %w", err)
		}
		server := &http.Server{Handler: monitor(registry, &ready), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
		defer server.Close()
		go func() {
			if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
				logger.Error("metrics are no longer served", "error", err)
			}
		}()
		logger.Info("serving metrics", "address", listener.Addr().String())
	}
	return b.Run(cmd.Context(), backend.Env{
		Client: c, Tenant: a.config.Tenant, Space: a.config.Space, Logger: logger, Metrics: registry, Ready: func() { ready.Store(true) },
	})
}

func (a *app) connect(logger *slog.Logger) (*client.Client, error) {
	config := a.config
	config.Logger = logger
	// A DHCP client asks again after about four seconds. By then the next node should have the calls.
	config.AttemptTimeout = 3 * time.Second
	config.Token = strings.TrimSpace(os.Getenv(tokenVariable))
	if err := config.LoadCredentials(a.caFile, a.tokenFile); err != nil {
		return nil, err
	}
	c, err := client.New(config)
	if errors.Is(err, client.ErrPlainToken) {
		return nil, fmt.Errorf("%w with --ca-file, or allow it with --insecure-token", err)
	}
	return c, err
}

func monitor(metrics prometheus.Gatherer, ready *atomic.Bool) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(metrics, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !ready.Load() {
			http.Error(w, "waiting for the cluster", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	return mux
}
