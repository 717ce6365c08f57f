package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/backend"
)

type backendFunc func(backend.Env) error

func (f backendFunc) Run(_ context.Context, env backend.Env) error { return f(env) }

func (f backendFunc) command(run backend.Runner) *cobra.Command {
	return &cobra.Command{Use: "test", RunE: func(cmd *cobra.Command, _ []string) error { return run(cmd, f) }}
}

func TestAFlagWinsOverItsVariable(t *testing.T) {
	t.Setenv("ALLOT_SERVER", "a.invalid:1")
	var got string
	look := backendFunc(func(env backend.Env) error {
		got += fmt.Sprint(env.Client.Endpoints())
		return nil
	})
	status := Run("", []string{"test"}, look.command) + Run("", []string{"test", "--server", "b.invalid:2"}, look.command)
	if want := "[http://a.invalid:1][http://b.invalid:2]"; status != 0 || got != want {
		t.Errorf("got %s and status %d, want %s", got, status, want)
	}
}

func TestExitStatus(t *testing.T) {
	fail := backendFunc(func(backend.Env) error { return errors.New("broken") })
	for name, c := range map[string]struct {
		args []string
		want int
	}{
		"no back end":          {args: []string{}, want: 2},
		"an unknown flag":      {args: []string{"test", "--nope"}, want: 2},
		"a missing token file": {args: []string{"test", "--token-file", t.TempDir() + "/none"}, want: 2},
		"a back end's failure": {args: []string{"test"}, want: 1},
	} {
		if got := Run("", c.args, fail.command); got != c.want {
			t.Errorf("%s: the status is %d, want %d", name, got, c.want)
		}
	}
}

func TestItSpeaksAsAllotDoes(t *testing.T) {
	greet := backendFunc(func(env backend.Env) error {
		env.Logger.Info("hello")
		return nil
	})
	for args, want := range map[string]string{
		"version":                "allot-dhcp v1 (go",
		"tset --nope":            `unknown command "tset": did you mean "test"?`,
		"test --log-format json": `"msg":"hello"`,
		"test --log-format xml":  "use text or json",
		"test --log-level loud":  "use debug, info, warn or error",
		"test --token-file=":     "--token-file is empty",
		"test --ca-file=":        "--ca-file is empty",
	} {
		var got strings.Builder
		root := new(app).root("v1", []backend.Command{greet.command})
		root.SetArgs(strings.Fields(args))
		root.SetOut(&got)
		root.SetErr(&got)
		if err := root.Execute(); err != nil {
			got.WriteString(err.Error())
		}
		if !strings.Contains(got.String(), want) {
			t.Errorf("%q gave %q, want %q", args, &got, want)
		}
	}
}
