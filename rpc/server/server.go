// Package server serves allot's API on one port: Connect (JSON and binary), gRPC
// and gRPC-Web, with reflection and health checks.
//
// A request passes the guard (guard.go), which finds out who calls and checks the role and the limits before the body is read;
// then strict decoding (codec.go) and the interceptor (intercept.go). Its handler parses text to binary, and either proposes an
// operation or queries this node's state. It decides nothing that depends on the state. Errors reach the wire in intercept.go.
//
// The handlers build on the packages under internal, top first: importer, region, grower, call, convert and apierr.
package server

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"log"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"connectrpc.com/connect"
	"connectrpc.com/grpchealth"
	"connectrpc.com/grpcreflect"

	"github.com/allot-ipam/allot/cluster"
	"github.com/allot-ipam/allot/fsm"
	"github.com/allot-ipam/allot/fsm/record"
	"github.com/allot-ipam/allot/rpc/allotv1/allotv1connect"
	"github.com/allot-ipam/allot/rpc/auth"
	"github.com/allot-ipam/allot/rpc/capacity"
	"github.com/allot-ipam/allot/rpc/console"
	"github.com/allot-ipam/allot/rpc/driver"
	"github.com/allot-ipam/allot/rpc/limit"
	"github.com/allot-ipam/allot/rpc/metrics"
	"github.com/allot-ipam/allot/rpc/server/internal/call"
	"github.com/allot-ipam/allot/rpc/server/internal/grower"
	"github.com/allot-ipam/allot/rpc/server/internal/importer"
	"github.com/allot-ipam/allot/rpc/server/internal/region"
)

type Config struct {
	Node *cluster.Node
	// Machine is the state machine that Node drives.
	Machine *fsm.Machine
	// Logger defaults to one that discards.
	Logger *slog.Logger
	// Metrics records calls and is served at /metrics. It defaults to a new set,
	// which reports nothing of the node.
	Metrics *metrics.Set
	// TLS, if set, is required of every caller.
	TLS *tls.Config
	// Auth, if set, makes every call need a credential. Without it, every caller is a
	// cluster admin.
	Auth *Auth
	// AnyHost lets a server without Auth be called by any name, not just as localhost.
	AnyHost bool
	Limits  limit.Config
}

// Auth says which credentials are accepted besides the tokens in the cluster's records.
type Auth struct {
	// Setup is as in [auth.Tokens], and may be nil.
	Setup func() (digest [sha256.Size]byte, ok bool)
	// Sources are asked in order.
	Sources []auth.Source
}

type Server struct {
	calls   *call.Backend
	log     *slog.Logger
	metrics *metrics.Set
	tokens  *auth.Tokens
	parents region.Parents
	auth    auth.Sources // nil without authentication
	anyHost bool
	limiter *limit.Limiter
	// operators is the room that cluster admins have for controlling the cluster.
	operators *limit.Limiter
	// policyEdits lets one policy edit of a tenant through at a time.
	policyEdits call.TenantLocks
	// publicLimiter shares out the work for callers who are not known, so that it takes nothing from
	// tenants: public calls, and the credentials being checked, as if those were connections.
	publicLimiter *limit.Limiter
	http          *http.Server
	imports       importer.Importer
	growth        *capacity.Tracker
	agent         *region.Agent
	// stopping ends when Shutdown begins, and with it every watch and wait.
	stopping context.Context
	stop     context.CancelFunc
}

// handlers implements the five services. The names of their methods do not clash.
type handlers struct {
	*Server
	*call.Backend
}

// New returns a server that is not listening yet.
func New(c Config) *Server {
	s := &Server{log: cmp.Or(c.Logger, slog.New(slog.DiscardHandler)), metrics: c.Metrics, anyHost: c.AnyHost}
	s.tokens = &auth.Tokens{Node: c.Node, Machine: c.Machine}
	s.parents = region.Parents{Node: c.Node, Machine: c.Machine}
	publicLimits := c.Limits
	publicLimits.Bytes = publicBytes
	c.Limits.Reserve = true
	s.limiter, s.publicLimiter = limit.New(c.Limits), limit.New(publicLimits)
	s.operators = limit.New(limit.Config{Calls: 1024, Streams: 16, Bytes: 32 << 20})
	if c.Auth != nil {
		s.tokens.Setup, s.auth = c.Auth.Setup, append(auth.Sources{s.tokens, s.parents}, c.Auth.Sources...)
	}
	s.stopping, s.stop = context.WithCancel(context.Background())
	if s.metrics == nil {
		s.metrics = metrics.New()
	}
	s.growth = cmp.Or(s.metrics.Growth(), capacity.NewTracker(c.Node.Changes))
	s.calls = &call.Backend{Node: c.Node, Machine: c.Machine, Drivers: driver.NewWorker(c.Node, c.Machine, s.log)}
	s.agent = region.NewAgent(c.Machine, s.calls.Drivers, s.log)
	protocols := new(http.Protocols)
	protocols.SetHTTP1(true)
	protocols.SetHTTP2(true)
	protocols.SetUnencryptedHTTP2(c.TLS == nil)
	s.http = &http.Server{
		Handler:           s.routes(),
		TLSConfig:         c.TLS.Clone(),
		Protocols:         protocols,
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       bodyTimeout,
		WriteTimeout:      replyTimeout,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    maxHeaderBytes,
		HTTP2:             &http.HTTP2Config{MaxReadFrameSize: maxFrameBytes},
		ErrorLog:          log.New(writerFunc(s.logHTTP), "", 0),
	}
	return s
}

// logHTTP takes net/http's complaints. Any caller can cause most of them, but a panic is a bug.
func (s *Server) logHTTP(line []byte) (int, error) {
	level, text := slog.LevelDebug, strings.TrimSpace(string(line))
	if strings.HasPrefix(text, "http: panic") || strings.HasPrefix(text, "http2: panic") {
		level = slog.LevelError
	}
	s.log.Log(context.Background(), level, text)
	return len(line), nil
}

func (s *Server) routes() http.Handler {
	mux := http.NewServeMux()
	// The guard and the decompressor bound every message. Connect's own limit would come
	// first for a gRPC message that announces a large size, and invite a retry.
	bounded := boundedMessages()
	options := append(strictDecoding(), bounded...)
	mount := func(path string, handler http.Handler) { mux.Handle(path, s.guard(handler, options, false)) }
	mountPublic := func(path string, handler http.Handler) { mux.Handle(path, s.guard(handler, options, true)) }

	h := handlers{s, s.calls}
	api := connect.WithHandlerOptions(connect.WithHandlerOptions(options...), connect.WithInterceptors(s.interceptor()))
	mount(allotv1connect.NewIpamServiceHandler(h, api))
	mount(allotv1connect.NewClusterServiceHandler(h, api))
	mount(allotv1connect.NewAuthServiceHandler(h, api))
	mount(allotv1connect.NewDriverServiceHandler(h, api))
	mount(allotv1connect.NewRegionServiceHandler(h, api))

	services := []string{allotv1connect.IpamServiceName, allotv1connect.ClusterServiceName, allotv1connect.AuthServiceName,
		allotv1connect.DriverServiceName, allotv1connect.RegionServiceName}
	reflector := grpcreflect.NewStaticReflector(services...)
	mountPublic(grpcreflect.NewHandlerV1(reflector, bounded...))
	mountPublic(grpcreflect.NewHandlerV1Alpha(reflector, bounded...))
	mountPublic(grpchealth.NewHandler(healthChecker{s, services}, bounded...))
	console.Mount(mux)
	mux.HandleFunc("GET /healthz", s.serveHealthz)
	mux.HandleFunc("GET /readyz", s.serveReadyz)
	mux.Handle("GET /metrics", s.protect(s.metrics.Handler(s.log, seesAllTenants)))
	return mux
}

// seesAllTenants reports whether a scrape may learn tenants' names and subnets.
func seesAllTenants(r *http.Request) bool {
	return call.OriginOf(r.Context()).Identity.Role == record.ClusterAdmin
}

// Serve answers calls on listener, and returns nil after Shutdown. It also starts the leader's work for growth rules and for
// a parent cluster, and that with drivers, which lasts until the node stops, since the calls that are drained need it.
func (s *Server) Serve(listener net.Listener) error {
	go s.calls.Drivers.Run(context.Background())
	go s.calls.Node.WhileLeading(s.stopping, s.agent.Lead)
	go s.calls.Node.WhileLeading(s.stopping, grower.New(s.calls.Machine, s.calls.Drivers, s.log).Lead)
	serve := s.http.Serve
	if s.http.TLSConfig != nil {
		serve = func(l net.Listener) error { return s.http.ServeTLS(l, "", "") }
	}
	if err := serve(s.limiter.Listener(listener)); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// Shutdown stops taking calls and waits for those under way, or for ctx.
func (s *Server) Shutdown(ctx context.Context) error {
	s.stop()
	if err := s.http.Shutdown(ctx); err != nil {
		return errors.Join(err, s.http.Close())
	}
	return nil
}
