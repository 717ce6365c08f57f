package server_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/allot-ipam/allot/cluster/clustertest"
	"github.com/allot-ipam/allot/fsm"
	"github.com/allot-ipam/allot/rpc/metrics"
	"github.com/allot-ipam/allot/rpc/server"
)

type testCluster = clustertest.Cluster[*fsm.Machine]

// api calls one node as curl would.
type api struct {
	tb    testing.TB
	url   string
	token string
}

func serve(tb testing.TB, node *clustertest.Node[*fsm.Machine], options ...func(*server.Config)) api {
	tb.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		tb.Fatal(err)
	}
	config := server.Config{Node: node.Node, Machine: node.Machine, Metrics: metrics.New()}
	config.Logger = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))
	config.Metrics.Attach(node.Node, node.Machine, metrics.DefaultSubnets)
	for _, option := range options {
		option(&config)
	}
	s := server.New(config)
	served := make(chan error, 1)
	go func() { served <- s.Serve(listener) }()
	tb.Cleanup(func() {
		http.DefaultClient.CloseIdleConnections()
		if err := s.Shutdown(context.Background()); err != nil || <-served != nil {
			tb.Errorf("shutdown: %v", err)
		}
	})
	return api{tb: tb, url: "http://" + listener.Addr().String()}
}

func startCluster(tb testing.TB, size int) *testCluster {
	return clustertest.Start(tb, size, fsm.NewMachine)
}

// startNode returns a one-node cluster.
func startNode(tb testing.TB) api { return serve(tb, startCluster(tb, 1).Leader()) }

// reply is a decoded JSON body.
type reply struct {
	tb   testing.TB
	body any
}

func (a api) do(method, path string, body io.Reader, headers ...string) reply {
	a.tb.Helper()
	req, err := http.NewRequest(method, a.url+path, body)
	if err != nil {
		a.tb.Fatal(err)
	}
	req.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	if a.token != "" {
		req.Header.Set("Authorization", "Bearer "+a.token)
	}
	req.Host = req.Header.Get("Host")
	response, err := http.DefaultClient.Do(req)
	if err != nil {
		a.tb.Fatal(err)
	}
	defer response.Body.Close()
	r := reply{tb: a.tb}
	if err := json.NewDecoder(response.Body).Decode(&r.body); err != nil {
		a.tb.Fatalf("%s: %s: %v", path, response.Status, err)
	}
	return r
}

// call posts to a method of IpamService, or to "Service/Method".
func (a api) call(method, format string, args ...any) reply {
	a.tb.Helper()
	if !strings.Contains(method, "/") {
		method = "IpamService/" + method
	}
	return a.do(http.MethodPost, "/allot.v1."+method, strings.NewReader(fmt.Sprintf(format, args...)))
}

func (a api) ok(method, format string, args ...any) reply {
	a.tb.Helper()
	return a.call(method, format, args...).has("message", "<nil>")
}

// get follows a path such as "allocations.0.address". A step "*" maps the rest over a list.
func (r reply) get(path string) string {
	return fmt.Sprint(follow(r.body, strings.Split(path, ".")))
}

func follow(value any, steps []string) any {
	if len(steps) == 0 {
		return value
	}
	switch value := value.(type) {
	case map[string]any:
		return follow(value[steps[0]], steps[1:])
	case []any:
		if steps[0] == "*" {
			var all []any
			for _, item := range value {
				all = append(all, follow(item, steps[1:]))
			}
			return all
		}
		if i, err := strconv.Atoi(steps[0]); err == nil && i < len(value) {
			return follow(value[i], steps[1:])
		}
	}
	return nil
}

// has checks pairs of a path and its value.
func (r reply) has(pairs ...string) reply {
	r.tb.Helper()
	for i := 0; i < len(pairs); i += 2 {
		if got := r.get(pairs[i]); got != pairs[i+1] {
			r.tb.Fatalf("%s is %s, want %s, in %.2000v", pairs[i], got, pairs[i+1], fmt.Sprint(r.body))
		}
	}
	return r
}

// fails checks an error's code and reason, and that its message mentions something.
func (r reply) fails(code, reason, mention string) reply {
	r.tb.Helper()
	if !strings.Contains(r.get("message"), mention) {
		r.tb.Fatalf("no %q in %.2000v", mention, fmt.Sprint(r.body))
	}
	return r.has("code", code, "details.0.debug.reason", reason)
}

func jsonOf(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(text)
}
