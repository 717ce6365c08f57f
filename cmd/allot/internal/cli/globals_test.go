package cli

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/allot-ipam/allot/cmd/allot/internal/cli/clierr"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/session"
	"github.com/allot-ipam/allot/cmd/allot/internal/credentials"
	"github.com/allot-ipam/allot/cmd/allot/internal/serve"
)

func wholeTree() *cobra.Command {
	root, _ := newRoot("test", serve.Command(""), serve.DevCommand(""), credentials.Command())
	root.SetOut(io.Discard)
	root.SetErr(io.Discard)
	return root
}

func runnable(cmd *cobra.Command) (found []*cobra.Command) {
	for _, child := range cmd.Commands() {
		found = append(found, runnable(child)...)
	}
	if !cmd.HasSubCommands() {
		found = append(found, cmd)
	}
	return found
}

func pathOf(cmd *cobra.Command) []string { return strings.Fields(cmd.CommandPath())[1:] }

func TestEveryCommandRefusesTheGlobalFlagsThatItDoesNotTake(t *testing.T) {
	values := map[string]string{"discover": "true", "insecure-token": "true", "output": "json", "timeout": "1s"}
	for _, cmd := range runnable(wholeTree()) {
		cmd.Root().PersistentFlags().VisitAll(func(flag *pflag.Flag) {
			ownSpace := slices.Contains([]string{"allot export", "allot token create"}, cmd.CommandPath())
			if slices.Contains(session.GlobalsOf(cmd), flag.Name) || ownSpace && flag.Name == "space" {
				return
			}
			// The hooks run only after a flag was let through, and keep a server from starting then.
			root := wholeTree()
			root.PersistentPreRunE = func(*cobra.Command, []string) error { return errors.New("it was let through") }
			value, special := values[flag.Name]
			if !special {
				value = "x"
			}
			root.SetArgs(append(pathOf(cmd), "--"+flag.Name+"="+value))
			err := root.Execute()
			if !errors.As(err, new(clierr.UsageError)) || !strings.Contains(err.Error(), "--"+flag.Name+" means nothing") {
				t.Errorf("%s --%s: got %v", cmd.CommandPath(), flag.Name, err)
			}
		})
	}
}

// A recorder answers every call with an empty message, and every stream with a refusal.
type recorder struct {
	mu   sync.Mutex
	seen strings.Builder
}

func (r *recorder) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	_ = request.Header.Write(&r.seen)
	_, _ = io.Copy(&r.seen, request.Body)
	if w.Header().Set("Content-Type", "application/proto"); request.Header.Get("Content-Type") != "application/proto" {
		w.WriteHeader(http.StatusNotFound)
	}
}

// sampleLine returns a command line on which cmd gets as far as its calls.
func sampleLine(t *testing.T, cmd *cobra.Command) []string {
	line := pathOf(cmd)
	if own, ok := map[string][]string{
		"import":        {writeFile(t, "Name,CIDR\nweb,10.0.0.0/24\n")},
		"snapshot save": {filepath.Join(t.TempDir(), "backup")},
		"ip reconcile":  {"--label=a=b", "--live=vm"},
		"subnet split":  {"web", "--prefix-length=25"},
		"plan":          {"--file=" + writeFile(t, "{managedBy: a, networks: [{name: n}]}")},
		"apply":         {"--file=" + writeFile(t, "{managedBy: a, networks: [{name: n}]}"), "--yes"},
		"undo":          {"1"},
		"region join":   {"x", "--region-token-file=" + writeFile(t, "secret")},
		"token create":  {"ci", "--role=reader"},
		"bench":         {"--callers=1", "--max-held=1", "--duration=1ms"},

		"cluster settings update": {"--history-max-count=1"},
	}[strings.Join(line, " ")]; ok {
		return append(line, own...)
	}
	for _, word := range strings.Fields(cmd.Use)[1:] {
		if word[0] != '[' {
			line = append(line, "x")
		}
	}
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if strings.HasSuffix(flag.Usage, "(required)") {
			line = append(line, "--"+flag.Name+"=x")
		}
	})
	if cmd.Name() == "update" {
		line = append(line, "--label=a=b")
	}
	return line
}

func writeFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// What a command says that it takes must reach the server. What it does not take is harmless as a variable.
func TestEveryCommandSendsTheGlobalFlagsThatItTakes(t *testing.T) {
	t.Setenv("ALLOT_TENANT", "of-variable")
	t.Setenv("ALLOT_SPACE", "of-variable")
	t.Setenv("ALLOT_DISCOVER", "false")
	for _, cmd := range runnable(wholeTree()) {
		if !slices.Contains(session.GlobalsOf(cmd), "timeout") {
			continue
		}
		t.Run(cmd.CommandPath(), func(t *testing.T) {
			r := new(recorder)
			server := httptest.NewServer(r)
			line := append(sampleLine(t, cmd), "--context=none", "--server="+server.URL, "--token-file="+writeFile(t, "typed-token"))
			want := []string{"typed-token"}
			for _, name := range []string{"tenant", "space", "cluster-id"} {
				if slices.Contains(session.GlobalsOf(cmd), name) {
					line, want = append(line, "--"+name+"=typed-"+name), append(want, "typed-"+name)
				}
			}
			root := wholeTree()
			root.SetArgs(line)
			root.SetIn(strings.NewReader("{}"))
			err := root.Execute() // An empty answer may well be an error.
			server.Close()
			for _, value := range want {
				if !strings.Contains(r.seen.String(), value) {
					t.Errorf("%q did not send %s, and ended with %v", line, value, err)
				}
			}
		})
	}
}
