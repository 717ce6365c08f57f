package cli

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// Flags appear by themselves when the schema grows, and their help does not.
func TestEveryCommandAndFlagHasHelp(t *testing.T) {
	root := new(app).root("test")
	commands := []*cobra.Command{root}
	for i := 0; i < len(commands); i++ {
		cmd := commands[i]
		commands = append(commands, cmd.Commands()...)
		if cmd.Short == "" {
			t.Errorf("%q has no description", cmd.CommandPath())
		}
		cmd.LocalNonPersistentFlags().VisitAll(func(flag *pflag.Flag) {
			if help, _, _ := strings.Cut(flag.Usage, ";"); help == "" {
				t.Errorf("%q: --%s needs a line in the spec's help, or a place in its omit", cmd.CommandPath(), flag.Name)
			}
			if root.PersistentFlags().Lookup(flag.Name) != nil {
				t.Errorf("%q: --%s hides the global flag of that name", cmd.CommandPath(), flag.Name)
			}
		})
	}
}
