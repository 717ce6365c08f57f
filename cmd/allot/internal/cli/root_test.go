package cli

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func TestEveryCommandAndFlagHasHelp(t *testing.T) {
	root, _ := newRoot("test")
	commands := []*cobra.Command{root}
	for i := 0; i < len(commands); i++ {
		cmd := commands[i]
		commands = append(commands, cmd.Commands()...)
		if cmd.Short == "" {
			t.Errorf("%q has no description", cmd.CommandPath())
		}
		cmd.LocalNonPersistentFlags().VisitAll(func(flag *pflag.Flag) {
			if help, _, _ := strings.Cut(flag.Usage, ";"); help == "" {
				t.Errorf("%q: --%s needs a comment on its field, or a place in the spec's Omit", cmd.CommandPath(), flag.Name)
			}
			if root.PersistentFlags().Lookup(flag.Name) != nil {
				t.Errorf("%q: --%s hides the global flag of that name", cmd.CommandPath(), flag.Name)
			}
		})
	}
}

func TestAVerbTakesTheSameFlagsEverywhere(t *testing.T) {
	wanted := map[string][]string{
		"create": {"request-id"},
		"get":    {"consistency", "min-revision"},
		"list":   {"consistency", "min-revision", "page-size", "page-token"},
		"update": {"request-id", "if-revision", "clear"},
		"delete": {"request-id", "if-revision"},
	}
	root, _ := newRoot("test")
	for _, resource := range root.Commands() {
		if resource.Name() == "context" { // It calls no server.
			continue
		}
		for _, cmd := range resource.Commands() {
			if slices.Contains([]string{"allot token create", "allot region create"}, cmd.CommandPath()) {
				// Each run draws another secret, so none is a repeat.
				continue
			}
			for _, name := range wanted[cmd.Name()] {
				if cmd.Flags().Lookup(name) == nil {
					t.Errorf("%q has no --%s", cmd.CommandPath(), name)
				}
			}
		}
	}
}

func TestExamplesNameCommandsAndFlagsThatExist(t *testing.T) {
	root, _ := newRoot("test")
	commands := []*cobra.Command{root}
	for i := 0; i < len(commands); i++ {
		commands = append(commands, commands[i].Commands()...)
		for _, example := range regexp.MustCompile(`\ballot ([^|>\n]*)`).FindAllStringSubmatch(commands[i].Example, -1) {
			cmd, args, err := root.Find(strings.Fields(example[1]))
			if err != nil || cmd.HasSubCommands() {
				t.Errorf("%q is no command", example[0])
				continue
			}
			for _, arg := range args {
				flag, _, _ := strings.Cut(arg, "=")
				if name, ok := strings.CutPrefix(flag, "--"); ok && cmd.Flag(name) == nil {
					t.Errorf("%q: there is no %s", example[0], flag)
				}
			}
		}
	}
}
