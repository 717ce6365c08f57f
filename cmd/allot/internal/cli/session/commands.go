package session

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/allot-ipam/allot/cmd/allot/internal/cli/clierr"
	"github.com/allot-ipam/allot/cmd/internal/cmdline"
)

// globalsKey annotates a command with the global flags that it honours. It refuses all others,
// so a command that forgets to say which it takes fails loudly, and ignores nothing.
const globalsKey = "allot_global_flags"

var (
	// callFlags are for any command that calls a cluster.
	callFlags = []string{"context", "server", "discover", "ca-file", "token-file", "insecure-token", "cluster-id", "output", "timeout"}
	// OfflineFlags are for a command that works on this machine's files, and on all records.
	OfflineFlags = []string{"cluster-id", "output"}
)

// GlobalsOf returns the global flags that cmd honours.
func GlobalsOf(cmd *cobra.Command) []string { return strings.Fields(cmd.Annotations[globalsKey]) }

// Takes sets the global flags that cmd honours.
func Takes(cmd *cobra.Command, names ...string) *cobra.Command {
	cmd.Annotations = map[string]string{globalsKey: strings.Join(names, " ")}
	return cmd
}

// Calls marks a command that calls a cluster. scope is those of "tenant" and "space" in which it acts.
func Calls(cmd *cobra.Command, scope ...string) *cobra.Command {
	return Takes(cmd, slices.Concat(callFlags, scope)...)
}

// NamedServersOnly marks a command that calls no node but those of --server.
func NamedServersOnly(cmd *cobra.Command) *cobra.Command {
	return Takes(cmd, slices.DeleteFunc(GlobalsOf(cmd), func(name string) bool { return name == "discover" })...)
}

// GuardGlobals makes cmd and all beneath it refuse a global flag that they do not honour. Arguments
// are checked before variables and the context are applied, so only what was typed counts.
func (s *Session) GuardGlobals(cmd *cobra.Command) {
	for _, child := range cmd.Commands() {
		s.GuardGlobals(child)
	}
	if cmd.HasSubCommands() { // It fails anyway, for want of a command.
		return
	}
	checkArgs := cmd.Args
	cmd.Args = func(cmd *cobra.Command, args []string) (err error) {
		s.flags.VisitAll(func(flag *pflag.Flag) {
			if flag.Changed && !slices.Contains(GlobalsOf(cmd), flag.Name) {
				err = cmp.Or(err, refuseGlobal(cmd, flag.Name))
			}
			// An unset shell variable must not fall back on the default tenant or a context's token. In a context, "" clears a setting.
			if flag.Changed && flag.Value.Type() == "string" && flag.Value.String() == "" && cmd.Parent().Name() != "context" {
				err = cmp.Or(err, clierr.Usagef("--%s is empty: give it a value, or leave it out", flag.Name))
			}
			if flag.Changed {
				s.typed = append(s.typed, flag.Name)
			}
		})
		if err != nil || checkArgs == nil {
			return err
		}
		return checkArgs(cmd, args)
	}
	cmd.SetHelpFunc(func(cmd *cobra.Command, args []string) {
		// The flags are shared with every other command, so they are hidden only meanwhile.
		s.flags.VisitAll(func(flag *pflag.Flag) { flag.Hidden = !slices.Contains(GlobalsOf(cmd), flag.Name) })
		defer s.flags.VisitAll(func(flag *pflag.Flag) { flag.Hidden = false })
		cmd.Root().HelpFunc()(cmd, args)
	})
}

// WasTyped reports whether a global flag is on the command line itself.
func (s *Session) WasTyped(name string) bool { return slices.Contains(s.typed, name) }

func refuseGlobal(cmd *cobra.Command, name string) error {
	why := "which calls no cluster"
	switch callsCluster := slices.Contains(GlobalsOf(cmd), "timeout"); {
	case name == "output":
		why = "which has one form of output"
	case callsCluster && name == "discover":
		why = "which calls only the nodes of --server"
	case callsCluster:
		why = "which is not confined to a " + name
	}
	remedy := "leave it out"
	// Keeps --token-file and its like from being mistaken for a driver's.
	if own := cmp.Or(cmd.Flags().Lookup("driver-"+name), cmd.Flags().Lookup("remote-"+name)); own != nil {
		remedy = "use --" + own.Name
	}
	return clierr.Usagef("--%s means nothing to %q, %s: %s", name, strings.TrimPrefix(cmd.CommandPath(), "allot "), why, remedy)
}

// synonyms are verbs that someone who knows one resource, or another program, may try for each other.
var synonyms = [][]string{
	{"create", "add", "new", "put", "set", "alloc", "allocate"},
	{"get", "show", "describe", "lookup", "inspect", "status"},
	{"list", "ls"},
	{"update", "edit", "put", "set"},
	{"delete", "remove", "rm", "release", "revoke"},
}

// Group returns a command that only holds others.
func Group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short}
	cmd.AddCommand(commands...)
	for _, command := range commands {
		for _, verbs := range synonyms {
			if slices.Contains(verbs, command.Name()) {
				command.SuggestFor = append(command.SuggestFor, verbs...)
			}
		}
	}
	return Takes(cmdline.RequireSubcommand(cmd), "output") // for its errors
}
