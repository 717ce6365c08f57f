// Package cli is allot's command line. It only mounts the commands of plan, address, admin and
// data, which never import each other. Those are made with session, which rests on bind (flags
// from the schema), clierr (errors and exit statuses) and render (tables and JSON).
package cli

import (
	"os"
	"runtime"
	"slices"

	"github.com/spf13/cobra"

	"github.com/allot-ipam/allot/cmd/allot/internal/cli/address"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/admin"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/bind"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/clierr"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/data"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/plan"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/render"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/session"
	"github.com/allot-ipam/allot/cmd/internal/cmdline"
)

// Run executes the process's command line and returns its exit status. The
// commands in nodes, which run servers, are mounted beside the API's.
func Run(version string, nodes ...*cobra.Command) int {
	root, s := newRoot(version, nodes...)
	cmd, err := root.ExecuteC()
	if err != nil {
		return s.Report(cmd, os.Args[1:], err)
	}
	return 0
}

func newRoot(version string, nodes ...*cobra.Command) (*cobra.Command, *session.Session) {
	root := session.Group("allot", "An IP address manager that runs as a Raft cluster")
	root.Long = root.Short + `.

Run "allot dev" for a throwaway cluster to try it on. Every flag is also a
variable: --data-dir is ALLOT_DATA_DIR. A flag wins over its variable, and both
over the context. What an update changes is taken from flags alone.

An address or a name may carry its space, as in 203.0.113.7@public.`
	root.Version = version
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return clierr.Usage(err) })

	s := session.New(root)
	root.AddCommand(slices.Concat(plan.Commands(s), address.Commands(s), admin.Commands(s), nodes)...)
	root.AddCommand(data.ImportCommand(s), data.ExportCommand(s), s.ContextCommands(), session.Takes(versionCommand(s, version), "output"))
	root.AddCommand(data.UndoCommand(s), data.PlanCommand(s), data.ApplyCommand(s))
	// Cobra's own group would answer an unknown shell with help and success.
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		if cmd.Name() == "completion" {
			session.Takes(cmdline.RequireSubcommand(cmd), "output")
		}
	}
	s.GuardGlobals(root)
	return root, s
}

func versionCommand(s *session.Session, version string) *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print this program's version",
		Args:  bind.Args(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			platform := runtime.GOOS + "/" + runtime.GOARCH
			return s.PrintValue(cmd, map[string]string{"version": version, "go": runtime.Version(), "platform": platform},
				render.Sentence("allot %s (%s, %s)", version, runtime.Version(), platform))
		},
	}
}
