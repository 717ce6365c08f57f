// Package cmdline has what the command lines of allot's programs do alike: an ALLOT_ variable stands
// for each flag, and a misspelt command gets a suggestion.
package cmdline

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// NoVariable annotates a flag that only the command line can give.
const NoVariable = "allot_no_variable"

// ApplyVariables gives each flag that the command line left out the value of its variable.
// An empty variable counts as unset.
func ApplyVariables(flags *pflag.FlagSet) (failures error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		name := "ALLOT_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		value := os.Getenv(name)
		// Cobra's own flags are left out: install scripts tend to set ALLOT_VERSION.
		if value == "" || flag.Changed || flag.Annotations[NoVariable] != nil || flag.Annotations[cobra.FlagSetByCobraAnnotation] != nil {
			return
		}
		if err := flags.Set(flag.Name, value); err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s=%q is invalid: %w", name, value, cmp.Or(errors.Unwrap(err), err)))
		}
	})
	return failures
}

// Usage has the root report err as a mistake in the command line.
func Usage(cmd *cobra.Command, err error) error { return cmd.FlagErrorFunc()(cmd, err) }

// MissingCommand is the RunE of a command that only holds others.
func MissingCommand(cmd *cobra.Command, _ []string) error {
	fmt.Fprintln(cmd.ErrOrStderr(), cmd.UsageString())
	return Usage(cmd, errors.New("a command is missing"))
}

// RequireSubcommand makes a command fail if it is run without one of its own, or with an unknown one.
func RequireSubcommand(cmd *cobra.Command) *cobra.Command {
	cmd.RunE, cmd.SuggestionsMinimumDistance = MissingCommand, 2
	// So that a misspelt command is blamed, and not the flags that follow it.
	cmd.FParseErrWhitelist.UnknownFlags = true
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return nil
		}
		if similar := cmd.SuggestionsFor(args[0]); len(similar) > 0 {
			return Usage(cmd, fmt.Errorf("unknown command %q: did you mean %q?", args[0], similar[0]))
		}
		return Usage(cmd, fmt.Errorf("unknown command %q", args[0]))
	}
	return cmd
}
