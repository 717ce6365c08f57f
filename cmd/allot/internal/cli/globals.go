package cli

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// globalsKey annotates a command with the global flags that it honours. It refuses all others,
// so a command that forgets to say which it takes fails loudly, and ignores nothing.
const globalsKey = "allot_global_flags"

var (
	// callFlags are for any command that calls a cluster.
	callFlags = []string{"context", "server", "discover", "ca-file", "token-file", "insecure-token", "cluster-id", "output", "timeout"}
	// offlineFlags are for a command that works on this machine's files, and on all records.
	offlineFlags = []string{"cluster-id", "output"}
)

func globalsOf(cmd *cobra.Command) []string { return strings.Fields(cmd.Annotations[globalsKey]) }

// takes sets the global flags that cmd honours.
func takes(cmd *cobra.Command, names ...string) *cobra.Command {
	cmd.Annotations = with(cmd.Annotations, globalsKey, strings.Join(names, " "))
	return cmd
}

// calls marks a command that calls a cluster. scope is those of "tenant" and "space" in which it acts.
func calls(cmd *cobra.Command, scope ...string) *cobra.Command {
	return takes(cmd, slices.Concat(callFlags, scope)...)
}

// scopeOf returns the scope of a command that sends request.
func scopeOf(request protoreflect.Message) []string {
	return slices.DeleteFunc([]string{"tenant", "space"}, func(name string) bool { return !hasScope(request, protoreflect.Name(name)) })
}

// namedServersOnly marks a command that calls no node but those of --server.
func namedServersOnly(cmd *cobra.Command) *cobra.Command {
	return takes(cmd, slices.DeleteFunc(globalsOf(cmd), func(name string) bool { return name == "discover" })...)
}

// guardGlobals makes cmd and all beneath it refuse a global flag that they do not honour. Arguments
// are checked before variables and the context are applied, so only what was typed counts.
func (a *app) guardGlobals(cmd *cobra.Command) {
	for _, child := range cmd.Commands() {
		a.guardGlobals(child)
	}
	if cmd.HasSubCommands() { // It fails anyway, for want of a command.
		return
	}
	checkArgs := cmd.Args
	cmd.Args = func(cmd *cobra.Command, args []string) (err error) {
		a.flags.VisitAll(func(flag *pflag.Flag) {
			if flag.Changed && !slices.Contains(globalsOf(cmd), flag.Name) {
				err = cmp.Or(err, refuseGlobal(cmd, flag.Name))
			}
			// An unset shell variable must not move a command to the default tenant. In a context, "" clears a setting.
			if flag.Changed && flag.Value.Type() == "string" && flag.Value.String() == "" && cmd.Parent().Name() != "context" {
				err = cmp.Or(err, usagef("--%s is empty: give it a value, or leave it out", flag.Name))
			}
			if flag.Changed {
				a.typed = append(a.typed, flag.Name)
			}
		})
		if err != nil || checkArgs == nil {
			return err
		}
		return checkArgs(cmd, args)
	}
	cmd.SetHelpFunc(func(cmd *cobra.Command, args []string) {
		// The flags are shared with every other command, so they are hidden only meanwhile.
		a.flags.VisitAll(func(flag *pflag.Flag) { flag.Hidden = !slices.Contains(globalsOf(cmd), flag.Name) })
		defer a.flags.VisitAll(func(flag *pflag.Flag) { flag.Hidden = false })
		cmd.Root().HelpFunc()(cmd, args)
	})
}

// wasTyped reports whether a global flag is on the command line itself.
func (a *app) wasTyped(name string) bool { return slices.Contains(a.typed, name) }

func refuseGlobal(cmd *cobra.Command, name string) error {
	why := "which calls no cluster"
	switch callsCluster := slices.Contains(globalsOf(cmd), "timeout"); {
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
	return usagef("--%s means nothing to %q, %s: %s", name, strings.TrimPrefix(cmd.CommandPath(), "allot "), why, remedy)
}
