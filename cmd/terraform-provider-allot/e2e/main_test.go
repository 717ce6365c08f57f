//go:build integration

// Package e2e drives the provider with OpenTofu, against nodes on loopback.
package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/allot-ipam/allot/cmd/terraform-provider-allot/internal/provider"
	"github.com/allot-ipam/allot/jepsen/rig"
)

const preamble = `terraform {
  required_providers {
    allot = { source = "` + provider.Source + `" }
  }
}
`

// built has the program allot, a mirror with the provider, and the configuration that points OpenTofu at that alone.
var built string

func TestMain(m *testing.M) {
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(m *testing.M) (err error) {
	if built, err = os.MkdirTemp("", "allot-provider-"); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(built) }()
	plugin := filepath.Join(built, "mirror", provider.Source, "1.0.0", runtime.GOOS+"_"+runtime.GOARCH, "terraform-provider-allot_v1.0.0")
	for dir, program := range map[string]string{"../../allot": filepath.Join(built, "allot"), "..": plugin} {
		build := exec.Command("go", "-C", dir, "build", "-buildvcs=false", "-ldflags=-w", "-o", program)
		if output, err := build.CombinedOutput(); err != nil {
			return fmt.Errorf("%w\n%s", err, output)
		}
	}
	config := fmt.Sprintf("provider_installation {\n  filesystem_mirror {\n    path = %q\n  }\n}\n", filepath.Join(built, "mirror"))
	if err := os.WriteFile(filepath.Join(built, "tofurc"), []byte(config), 0o600); err != nil {
		return err
	}
	m.Run()
	return nil
}

// A workspace is a folder with a configuration and its state.
type workspace struct {
	*testing.T
	ctx     context.Context
	cluster *rig.Cluster
	dir     string
	env     []string
}

func start(t *testing.T, nodes int) *workspace {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	t.Cleanup(cancel)
	w := &workspace{T: t, ctx: ctx, cluster: rig.New(rig.Config{Binary: filepath.Join(built, "allot"), Dir: t.TempDir()})}
	t.Cleanup(func() { w.must(w.cluster.Close()) })
	w.must(w.cluster.Secure(ctx, nodes))
	w.must(w.cluster.Grow(ctx, nodes))
	var servers []string
	for _, node := range w.cluster.Nodes() {
		servers = append(servers, node.URL)
	}
	authority, err := w.cluster.Authority()
	w.must(err)
	caFile := filepath.Join(t.TempDir(), "ca.pem")
	w.must(os.WriteFile(caFile, []byte(authority), 0o600))
	w.env = append(rig.Environ(), "CHECKPOINT_DISABLE=1", "TF_CLI_CONFIG_FILE="+filepath.Join(built, "tofurc"), "TF_INPUT=0", "GOGC=400",
		"TF_CLI_ARGS=-no-color", "TF_DISABLE_PLUGIN_TLS=1",
		"ALLOT_SERVER="+strings.Join(servers, ","), "ALLOT_CA_FILE="+caFile, "ALLOT_TOKEN="+w.cluster.Access().Token)
	return w.another("first")
}

// another returns an empty workspace on the same cluster.
func (w *workspace) another(name string) *workspace {
	other := *w
	other.dir, other.env = w.TempDir(), append(slices.Clone(w.env), "ALLOT_WORKSPACE="+name)
	other.configure("")
	other.tofu("init")
	return &other
}

func (w *workspace) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *workspace) file(path string) string {
	text, err := os.ReadFile(path)
	w.must(err)
	return string(text)
}

func (w *workspace) configure(config string) {
	if !strings.Contains(config, "required_providers") {
		config = preamble + config
	}
	w.must(os.WriteFile(filepath.Join(w.dir, "main.tf"), []byte(config), 0o600))
}

func (w *workspace) try(program string, args ...string) (string, error) {
	cmd := exec.CommandContext(w.ctx, program, args...)
	cmd.Dir, cmd.Env = w.dir, w.env
	output, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s %v: %w\n%s", program, args, err, output[max(0, len(output)-5000):])
	}
	return string(output), err
}

func (w *workspace) succeed(program string, args ...string) string {
	w.Helper()
	output, err := w.try(program, args...)
	w.must(err)
	return output
}

func (w *workspace) tofu(args ...string) string {
	w.Helper()
	return w.succeed("tofu", args...)
}

func (w *workspace) allot(args string) string {
	w.Helper()
	return w.succeed(filepath.Join(built, "allot"), strings.Fields(args)...)
}

func (w *workspace) want(output string, parts ...string) {
	w.Helper()
	for _, part := range parts {
		if !strings.Contains(strings.Join(strings.Fields(output), " "), part) {
			w.Fatalf("want %q in:\n%s", part, output)
		}
	}
}

// apply wants the summary to have these counts.
func (w *workspace) apply(added, changed, destroyed int, args ...string) string {
	w.Helper()
	output := w.tofu(append([]string{"apply", "-auto-approve"}, args...)...)
	w.want(output, fmt.Sprintf(" %d added, %d changed, %d destroyed", added, changed, destroyed))
	return output
}

func (w *workspace) refuse(verb string, parts ...string) {
	w.Helper()
	output, err := w.try("tofu", strings.Fields(verb)...)
	if err == nil {
		w.Fatalf("tofu %s succeeded:\n%s", verb, output)
	}
	w.want(output, parts...)
}

func (w *workspace) wantEmptyPlan(args ...string) {
	w.Helper()
	w.tofu(append([]string{"plan", "-detailed-exitcode"}, args...)...)
}

// loseState leaves things as a crash does that comes before the state is saved.
func (w *workspace) loseState() { w.must(os.Remove(filepath.Join(w.dir, "terraform.tfstate"))) }

// state returns the attributes of each instance, by its resource's address.
func (w *workspace) state() map[string][]map[string]any {
	var state struct {
		Resources []struct {
			Mode, Type, Name string
			Instances        []struct{ Attributes map[string]any }
		}
	}
	w.must(json.Unmarshal([]byte(w.file(filepath.Join(w.dir, "terraform.tfstate"))), &state))
	out := map[string][]map[string]any{}
	for _, resource := range state.Resources {
		for _, instance := range resource.Instances {
			if name := resource.Type + "." + resource.Name; resource.Mode == "managed" {
				out[name] = append(out[name], instance.Attributes)
			}
		}
	}
	return out
}

// wantHeld compares what the default space holds, each as ADDRESS=OWNER.
func (w *workspace) wantHeld(want ...string) {
	w.Helper()
	var got []string
	for line := range strings.Lines(w.allot("ip list")) {
		if fields := strings.Fields(line); len(fields) > 3 && strings.HasPrefix(line, "10.") {
			got = append(got, fields[0]+"="+fields[3])
		}
	}
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		w.Fatalf("the cluster has %v, want %v", got, want)
	}
}
