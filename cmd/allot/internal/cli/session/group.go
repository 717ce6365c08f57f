package session

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/allot-ipam/allot/cmd/allot/internal/cli/clierr"
)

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
	RequireSubcommand(cmd)
	return cmd
}

// RequireSubcommand makes a command fail if it is run without one of its own, or with an unknown one.
func RequireSubcommand(cmd *cobra.Command) {
	Takes(cmd, "output") // for its errors
	cmd.SuggestionsMinimumDistance = 2
	// So that a misspelt command is blamed, and not the flags that follow it.
	cmd.FParseErrWhitelist.UnknownFlags = true
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return nil
		}
		if similar := cmd.SuggestionsFor(args[0]); len(similar) > 0 {
			return clierr.Usagef("unknown command %q: did you mean %q?", args[0], similar[0])
		}
		return clierr.Usagef("unknown command %q", args[0])
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		fmt.Fprintln(cmd.ErrOrStderr(), cmd.UsageString())
		return clierr.Usagef("a command is missing")
	}
}
