package bind

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/allot-ipam/allot/cmd/allot/internal/cli/clierr"
)

// positions are the fields that a command takes as arguments, in order.
type positions []position

type position struct {
	*Field
	optional bool
}

// Args checks the count of arguments that are no fields. Each is written as in a usage line: "FILE", or "[PATH]" if it is optional.
func Args(words ...string) cobra.PositionalArgs {
	var p positions
	for _, word := range words {
		p = append(p, position{&Field{Name: argumentName(word)}, word[0] == '['})
	}
	return p.check
}

func argumentName(word string) string { return strings.ToLower(strings.Trim(word, "[]")) }

// check runs before variables are applied, so an argument may override one.
func (p positions) check(cmd *cobra.Command, args []string) error {
	if len(args) > len(p) {
		return clierr.Usagef("unexpected argument %q: the form is %q", args[len(p)], cmd.UseLine())
	}
	for i, position := range p {
		label := strings.ToUpper(position.Name)
		if i >= len(args) && !position.optional {
			return clierr.Usagef("%s is missing: the form is %q", label, cmd.UseLine())
		}
		if i < len(args) && cmd.Flags().Changed(position.Name) {
			return clierr.Usagef("%s is given twice: drop the argument or --%s", label, position.Name)
		}
	}
	return nil
}

func (p positions) set(args []string) error {
	for i, arg := range args[:min(len(args), len(p))] {
		if err := p[i].Set(arg); err != nil {
			return clierr.Usagef("invalid %s %q: %w", strings.ToUpper(p[i].Name), arg, err)
		}
	}
	return nil
}

func (p positions) complete(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	if len(args) < len(p) {
		return p[len(args)].complete(cmd, args, prefix)
	}
	return nil, cobra.ShellCompDirectiveNoFileComp
}
