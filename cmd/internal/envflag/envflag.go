// Package envflag lets an ALLOT_ variable stand for each flag of allot's programs.
package envflag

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

// Apply gives each flag that the command line left out the value of its variable.
// An empty variable counts as unset.
func Apply(flags *pflag.FlagSet) (failures error) {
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
