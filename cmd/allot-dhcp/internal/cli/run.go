package cli

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/spf13/cobra"

	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/backend"
	"github.com/allot-ipam/allot/rpc/client"
)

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
