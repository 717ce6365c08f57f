// Package cli is allot's command line: the root command, and a command for each
// RPC.
//
// Each resource has a file that declares its commands with [rpc]: a method of
// the client, a [spec], and a table to show. Flags are derived from the request's
// schema, so a new field needs only its line of help. Paging, JSON output, the
// stale warning, completion and ALLOT_* variables come with every command.
package cli

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/allot-ipam/allot/cmd/internal/envflag"
	"github.com/allot-ipam/allot/rpc/client"
)

const defaultServer = "127.0.0.1:7420"

// app holds the global flags.
type app struct {
	config  client.Config
	output  format
	timeout time.Duration

	context, caFile, tokenFile string

	flags         *pflag.FlagSet
	typed         []string // the global flags that are on the command line itself
	resolved      bool     // config has what the files and the context add
	tokenWithheld bool     // the context has a token, but for other servers
}

// Run executes the process's command line and returns its exit status. The
// commands in nodes, which run servers, are mounted beside the API's.
func Run(version string, nodes ...*cobra.Command) int {
	a := &app{output: formatTable}
	cmd, err := a.root(version, nodes...).ExecuteC()
	if err != nil {
		return a.report(cmd, os.Args[1:], err)
	}
	return 0
}

func (a *app) root(version string, nodes ...*cobra.Command) *cobra.Command {
	root := group("allot", "An IP address manager that runs as a Raft cluster",
		a.tenantCommands(), a.spaceCommands(), a.blockCommands(), a.networkCommands(), a.policyCommands(), a.hostCommands(),
		a.subnetCommands(), a.driverCommands(), a.ipCommands(), a.claimCommands(), a.reservationCommands(), a.watchCommand(),
		a.importCommand(), a.exportCommand(),
		a.treeCommand(), a.benchCommand(), a.clusterCommands(), a.snapshotCommands(), a.tokenCommands(), a.whoamiCommand(), a.contextCommands(),
		takes(a.versionCommand(version), "output"))
	root.Long = root.Short + `.

Run "allot dev" for a throwaway cluster to try it on. Every flag is also a
variable: --data-dir is ALLOT_DATA_DIR. A flag wins over its variable, and both
over the context. What an update changes is taken from flags alone.

An address or a name may carry its space, as in 203.0.113.7@public.`
	root.Version = version
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return usageError{err} })
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error { return applyEnvironment(cmd) }

	flags := root.PersistentFlags()
	a.flags = flags
	flags.StringVar(&a.context, "context", "", "the saved context to take defaults from, or none (default: the current one)")
	flags.StringSliceVar(&a.config.Endpoints, "server", []string{defaultServer}, "`URLs` or host:port of nodes, separated by commas and tried in order")
	flags.BoolVar(&a.config.Discover, "discover", false, "also use the members that those nodes advertise; suits a long watch")
	flags.StringVar(&a.caFile, "ca-file", "", "trust the authorities in this PEM `file`, and take host:port for https")
	flags.StringVar(&a.tokenFile, "token-file", "", "the `file` with your token (default: the variable "+tokenVariable+")")
	flags.BoolVar(&a.config.InsecureToken, "insecure-token", false, "send the token even over plain http to another machine")
	flags.StringVar(&a.config.Tenant, "tenant", "", "the tenant to act as (default: your own)")
	flags.StringVar(&a.config.Space, "space", "", `the address space (default: the tenant's "default")`)
	flags.StringVar(&a.config.ClusterID, "cluster-id", "", "refuse to talk to any cluster but this one")
	flags.VarP(&a.output, "output", "o", "table or json")
	flags.DurationVar(&a.timeout, "timeout", 15*time.Second, "how long one call may take, at most "+client.MaxRetry.String())
	completeFlag(root, "output", cobra.FixedCompletions([]string{formatTable, formatJSON}, cobra.ShellCompDirectiveNoFileComp))
	completeFlag(root, "context", contextNames)
	completeFlag(root, "tenant", a.tenantNames())
	completeFlag(root, "space", a.spaceNames())

	root.AddCommand(nodes...)
	// Cobra's own group would answer an unknown shell with help and success.
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		if cmd.Name() == "completion" {
			requireSubcommand(cmd)
		}
	}
	a.guardGlobals(root)
	return root
}

// synonyms are verbs that someone who knows one resource, or another program, may try for each other.
var synonyms = [][]string{
	{"create", "add", "new", "put", "set", "alloc", "allocate"},
	{"get", "show", "describe", "lookup", "inspect", "status"},
	{"list", "ls"},
	{"update", "edit", "put", "set"},
	{"delete", "remove", "rm", "release", "revoke"},
}

// group returns a command that only holds others.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short}
	cmd.AddCommand(commands...)
	for _, command := range commands {
		for _, verbs := range synonyms {
			if slices.Contains(verbs, command.Name()) {
				command.SuggestFor = append(command.SuggestFor, verbs...)
			}
		}
	}
	requireSubcommand(cmd)
	return cmd
}

func requireSubcommand(cmd *cobra.Command) {
	takes(cmd, "output") // for its errors
	cmd.SuggestionsMinimumDistance = 2
	// So that a misspelt command is blamed, and not the flags that follow it.
	cmd.FParseErrWhitelist.UnknownFlags = true
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return nil
		}
		if similar := cmd.SuggestionsFor(args[0]); len(similar) > 0 {
			return usagef("unknown command %q: did you mean %q?", args[0], similar[0])
		}
		return usagef("unknown command %q", args[0])
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		fmt.Fprintln(cmd.ErrOrStderr(), cmd.UsageString())
		return usagef("a command is missing")
	}
}

func refuseVariables(cmd *cobra.Command, flags ...string) {
	for _, name := range flags {
		cmd.Flags().Lookup(name).Annotations = map[string][]string{envflag.NoVariable: {"true"}}
	}
}

func applyEnvironment(cmd *cobra.Command) error {
	if err := envflag.Apply(cmd.Flags()); err != nil {
		return usageError{err}
	}
	return nil
}

func (a *app) versionCommand(version string) *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print this program's version",
		Args:  positions{}.check,
		RunE: func(cmd *cobra.Command, _ []string) error {
			platform := runtime.GOOS + "/" + runtime.GOARCH
			if a.output == formatJSON {
				return writeJSON(cmd.OutOrStdout(), map[string]string{"version": version, "go": runtime.Version(), "platform": platform})
			}
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "allot %s (%s, %s)\n", version, runtime.Version(), platform)
			return err
		},
	}
}
