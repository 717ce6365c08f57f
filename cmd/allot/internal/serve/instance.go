package serve

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/allot-ipam/allot/cluster"
	"github.com/allot-ipam/allot/cmd/allot/internal/backups"
	"github.com/allot-ipam/allot/cmd/allot/internal/credentials"
	"github.com/allot-ipam/allot/fsm"
	"github.com/allot-ipam/allot/rpc/limit"
	"github.com/allot-ipam/allot/rpc/metrics"
	"github.com/allot-ipam/allot/rpc/server"
)

// Together these stay under the 30 s that Kubernetes grants before SIGKILL.
const (
	// drainTimeout outlasts a call that waits in vain for a quorum.
	drainTimeout    = 10 * time.Second
	handoverTimeout = 10 * time.Second
	archiveTimeout  = 5 * time.Second
)

// instanceConfig is a node's configuration, and that of what runs beside it.
type instanceConfig struct {
	node cluster.Config
	// backups has no store if no archive is to be kept.
	backups        backups.Config
	metricsSubnets uint16
	security       security
	insecure       bool
	limits         limit.Config
}

// instance is a running node with its API server.
type instance struct {
	machine     *fsm.Machine
	node        *cluster.Node
	server      *server.Server
	url         string
	log         *slog.Logger
	served      chan error
	archiver    *backups.Archiver // or nil
	credentials *credentials.Set
}

// start runs a node whose API is on listener, which it takes over even when it
// fails. After a success the caller must call run.
func start(c instanceConfig, listener net.Listener) (*instance, error) {
	config, nodeMetrics := c.node, metrics.New()
	config.OnSync, config.OnBatch = nodeMetrics.ObserveSync, nodeMetrics.ObserveBatch
	config.Memory = allowedMemory()
	set := c.security.credentials
	config.ServerTLS, config.ClientTLS = set.PeerTLS()
	config.GossipKeys, config.Authenticates = c.security.gossipKeys, c.security.auth != nil
	if config.APIAddr == "" {
		address := advertisedAPI(listener.Addr().String(), config.AdvertiseRaft, config.AdvertiseGossip, config.RaftAddr, config.GossipAddr)
		config.APIAddr = c.security.apiScheme() + "://" + address
	}
	var archiver *backups.Archiver
	if c.backups.Store != nil {
		archiver = backups.NewArchiver(c.backups, config.Logger, nodeMetrics.Registerer())
		config.OnApplied = archiver.Add
	}
	machine := fsm.NewMachine()
	node, err := startNode(config, machine)
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	nodeMetrics.Attach(node, machine, int(c.metricsSubnets))
	set.Register(nodeMetrics.Registerer())
	in := &instance{
		machine: machine,
		node:    node,
		server: server.New(server.Config{
			Node: node, Machine: machine, Logger: config.Logger, Metrics: nodeMetrics,
			TLS: c.security.apiTLS(), Auth: c.security.auth, AnyHost: c.insecure, Limits: c.limits,
		}),
		archiver:    archiver,
		credentials: set,
		url:         config.APIAddr,
		log:         config.Logger,
		served:      make(chan error, 1),
	}
	if certificate := set.APICertificate(); certificate != nil {
		if err := certificate.Leaf.VerifyHostname(hostOfURL(in.url)); err != nil {
			in.log.Warn("clients will refuse the certificate at the advertised URL; add that host to it, or set --advertise-api",
				"url", in.url, "error", err)
		}
	}
	go func() { in.served <- in.server.Serve(listener) }()
	in.log.Info("serving", "name", config.Name, "version", config.Version, "dir", config.DataDir,
		"auth", c.security.auth != nil, "peer_tls", config.ServerTLS != nil, "gossip_keys", len(config.GossipKeys),
		"api", in.url, "raft", node.RaftAddr(), "gossip", node.GossipAddr())
	return in, nil
}

// run waits until ctx ends or the node fails, then stops everything. It
// returns nil only after an orderly stop that ctx asked for.
func (in *instance) run(ctx context.Context) error {
	var background sync.WaitGroup
	defer background.Wait()
	running, stopBackground := context.WithCancel(ctx)
	background.Go(func() { in.credentials.Follow(running) })
	background.Go(func() { releaseIdleMemory(running, in.machine) })
	if in.archiver != nil {
		in.archiver.Start(in.node, in.machine)
		defer func() { // once the node has applied its last entry
			last, cancel := context.WithTimeout(context.WithoutCancel(ctx), archiveTimeout)
			defer cancel()
			in.archiver.Close(last)
		}()
	}

	var failure error
	select {
	case <-ctx.Done():
		in.log.Info("shutting down")
	case <-in.node.Done():
	case err := <-in.served:
		failure = errors.Join(errors.New("the API server stopped"), err)
	}
	stopBackground()

	// Calls are drained first, because they need the node in order to finish.
	drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
	defer cancel()
	if err := in.server.Shutdown(drain); err != nil {
		in.log.Warn("cut off calls that did not finish", "error", err)
	}
	handover, cancel := context.WithTimeout(context.WithoutCancel(ctx), handoverTimeout)
	defer cancel()
	stopErr := in.node.Shutdown(handover)

	if err := in.node.Err(); err != nil {
		return fmt.Errorf("node %s stopped: %w", in.node.Name(), err)
	}
	return errors.Join(failure, stopErr)
}
