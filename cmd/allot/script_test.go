package main

import (
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"allot": main})
}

// TestScripts runs the files in testdata, each with real servers of its own.
func TestScripts(t *testing.T) { runScripts(t, "testdata") }

func runScripts(t *testing.T, dir string) {
	closed := closedPort(t)
	hangUp := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		panic(http.ErrAbortHandler)
	}))
	t.Cleanup(hangUp.Close)
	website := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(website.Close)

	testscript.Run(t, testscript.Params{
		Dir:                 dir,
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("HOME", env.WorkDir) // where contexts go
			env.Setenv("CLOSED", closed)
			env.Setenv("HANGUP", hangUp.URL)
			env.Setenv("WEBSITE", website.URL)
			env.Setenv("ALLOT_SERVER", closed) // never the default, where a real node may be
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			env.Values[nodesKey{}] = map[string]*exec.Cmd{}
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"node": startNode, "crash": crashNode, "until": until, "exits": exits, "fails": fails, "capture": capture, "follow": follow,
			"unescape": unescape,
		},
	})
}

// unescape turns each %XX in a file into its byte, so that a script need not hold text that is not UTF-8.
func unescape(ts *testscript.TestScript, _ bool, args []string) {
	data, err := url.PathUnescape(ts.ReadFile(args[0]))
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(data), 0o600))
}

// closedPort returns an address that refuses connections, and that no other
// program is given while the test holds this end of a connection.
func closedPort(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	conn, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn.LocalAddr().String()
}

type nodesKey struct{}

var serving = regexp.MustCompile(`msg=serving .*api=(\S+) .*gossip=(\S+)\n`)

// "node NAME [FLAG...]" starts a server on free ports. It sets $NAME and
// $ALLOT_SERVER to its URL, and $NAME_gossip. The server is configured by
// variables, which tests that they reach it.
func startNode(ts *testscript.TestScript, _ bool, args []string) {
	name := args[0]
	log, err := os.Create(ts.MkAbs(name + ".log"))
	ts.Check(err)
	defer log.Close()
	cmd := exec.Command("allot", append([]string{"serve"}, args[1:]...)...)
	cmd.Env = []string{
		"ALLOT_NAME=" + name, "ALLOT_DATA_DIR=" + ts.MkAbs(name),
		"ALLOT_API=127.0.0.1:0", "ALLOT_RAFT=127.0.0.1:0", "ALLOT_GOSSIP=127.0.0.1:0",
	}
	cmd.Stderr = log
	ts.Check(cmd.Start())
	ts.Value(nodesKey{}).(map[string]*exec.Cmd)[name] = cmd
	ts.Defer(func() { kill(cmd) })

	var match []string
	await(ts, func() (string, bool) {
		text := ts.ReadFile(log.Name())
		match = serving.FindStringSubmatch(text)
		return text, match != nil
	})
	ts.Setenv(name, match[1])
	ts.Setenv(name+"_gossip", match[2])
	ts.Setenv("ALLOT_SERVER", match[1])
}

// "crash NAME" kills a server.
func crashNode(ts *testscript.TestScript, _ bool, args []string) {
	kill(ts.Value(nodesKey{}).(map[string]*exec.Cmd)[args[0]])
}

func kill(cmd *exec.Cmd) {
	_ = cmd.Process.Kill() // it may be gone already
	_ = cmd.Wait()
}

// "until PATTERN PROGRAM..." repeats a program until it succeeds with output, on
// either stream, that matches.
func until(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile(args[0])
	await(ts, func() (string, bool) {
		err := ts.Exec(args[1], args[2:]...)
		output := ts.ReadFile("stdout") + ts.ReadFile("stderr")
		return output, err == nil && pattern.MatchString(output)
	})
}

func await(ts *testscript.TestScript, poll func() (output string, done bool)) {
	deadline := time.After(time.Minute)
	for {
		output, done := poll()
		if done {
			return
		}
		select {
		case <-deadline:
			ts.Fatalf("gave up waiting; the last output was:\n%s", output)
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// "fails STATUS PROGRAM..." expects that failure.
func fails(ts *testscript.TestScript, _ bool, args []string) {
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || strconv.Itoa(exit.ExitCode()) != args[0] {
		ts.Fatalf("got %v, want exit status %s", err, args[0])
	}
}

// "exits STATUS PROGRAM..." expects that failure, and nothing on stdout.
func exits(ts *testscript.TestScript, negated bool, args []string) {
	fails(ts, negated, args)
	if output := strings.TrimSpace(ts.ReadFile("stdout")); output != "" {
		ts.Fatalf("a failure wrote to stdout: %s", output)
	}
}

// "capture VARIABLE PATTERN" saves the first group that matches the last stdout.
func capture(ts *testscript.TestScript, _ bool, args []string) {
	match := regexp.MustCompile(args[1]).FindStringSubmatch(ts.ReadFile("stdout"))
	if match == nil {
		ts.Fatalf("stdout does not match %s", args[1])
	}
	ts.Setenv(args[0], match[1])
}
