// Package reference writes the pages of docs/reference that describe a command line,
// and checks that the committed ones are current. Only tests import it.
package reference

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/diff"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/allot-ipam/allot/cmd/internal/cmdline"
)

var update = flag.Bool("update", false, "rewrite the pages in docs/reference")

// Check fails unless the file at path holds page. With -update it writes the file.
func Check(t *testing.T, path, page string) {
	t.Helper()
	want := []byte("<!-- Generated from the commands' help by \"make generate\". Do not edit. -->\n\n" + page)
	if *update {
		if err := os.WriteFile(path, want, 0o644); err != nil { //nolint:gosec // The manual is public.
			t.Fatal(err)
		}
	}
	got, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if difference := diff.Diff("committed", got, "generated", want); difference != nil {
		t.Errorf("%s is out of date: run \"make generate\"\n%s", path, difference)
	}
}

// A flag that this many commands have alike is described once.
const sharedFrom = 8

// Commands describes a program.
type Commands struct {
	Root *cobra.Command
	// Preface follows the title.
	Preface string
	// Elsewhere has text to put in place of a command's flags, by the command's path.
	Elsewhere map[string]string
}

// Page returns the reference of every command.
func (c Commands) Page() string {
	commands := descendants(c.Root)
	shared := sharedRows(commands)

	var page strings.Builder
	fmt.Fprintf(&page, "# `%s` reference\n\n%s\n\n| Command | Does | Subcommands |\n|---|---|---|\n", c.Root.Name(), c.Preface)
	for _, cmd := range commands {
		if cmd.Parent() == c.Root {
			var links []string
			for _, child := range descendants(cmd) {
				links = append(links, link(child, cmd))
			}
			page.WriteString(row(link(cmd, c.Root), escape(cmd.Short), strings.Join(links, ", ")))
		}
	}
	page.WriteString("\n## Global flags\n" + flagHeadings)
	for _, f := range visible(c.Root.PersistentFlags()) {
		page.WriteString(flagRow(f))
	}
	if shared != nil {
		page.WriteString("\n## Shared flags\n\nEach command names those that it takes.\n" + flagHeadings + strings.Join(shared, ""))
	}
	for _, cmd := range commands {
		c.describe(&page, cmd, shared)
	}
	return page.String()
}

// sharedRows has at most one row for a name, since commands refer to them by name alone.
func sharedRows(commands []*cobra.Command) (rows []string) {
	uses, taken := map[string]int{}, map[string]bool{}
	for _, cmd := range commands {
		for _, f := range visible(cmd.LocalFlags()) {
			if uses[flagRow(f)]++; uses[flagRow(f)] == sharedFrom && !taken[f.Name] {
				rows, taken[f.Name] = append(rows, flagRow(f)), true
			}
		}
	}
	return rows
}

const flagHeadings = "\n| Flag | Default | Meaning |\n|---|---|---|\n"

func (c Commands) describe(page *strings.Builder, cmd *cobra.Command, shared []string) {
	level := "###"
	if cmd.Parent() == c.Root {
		level = "##"
	}
	fmt.Fprintf(page, "\n%s %s\n\n", level, cmd.CommandPath())
	// Help is laid out for a terminal, so anything longer than a line stays as it is.
	if cmd.Long == "" {
		fmt.Fprintf(page, "%s.\n", escape(cmd.Short))
	} else {
		fmt.Fprintf(page, "```text\n%s\n```\n", strings.TrimSpace(cmd.Long))
	}
	if !cmd.HasSubCommands() {
		fmt.Fprintf(page, "\nUsage: `%s`\n", strings.TrimSuffix(cmd.UseLine(), " [flags]"))
	}
	var rows, names []string
	for _, f := range visible(cmd.LocalFlags()) {
		if slices.Contains(shared, flagRow(f)) {
			names = append(names, "`--"+f.Name+"`")
		} else {
			rows = append(rows, flagRow(f))
		}
	}
	if text, ok := c.Elsewhere[cmd.CommandPath()]; ok {
		page.WriteString("\n" + text + "\n")
	} else if rows != nil {
		page.WriteString(flagHeadings + strings.Join(rows, ""))
	}
	if names != nil {
		fmt.Fprintf(page, "\n[Shared flags](#shared-flags): %s.\n", strings.Join(names, ", "))
	}
	if cmd.Example != "" {
		fmt.Fprintf(page, "\n```sh\n%s\n```\n", strings.ReplaceAll("\n"+cmd.Example, "\n  ", "\n")[1:])
	}
}

func flagRow(f *pflag.Flag) string {
	form, initial, meaning := parts(f)
	if f.Annotations[cmdline.NoVariable] != nil {
		form += " †"
	}
	return row(form, initial, meaning)
}

// Settings returns a table of a command's flags, each with its variable and, but for
// those in keyless, its key in a config file.
func Settings(cmd *cobra.Command, keyless ...string) string {
	table := "| Key | Flag | Variable | Default | Meaning |\n|---|---|---|---|---|\n"
	for _, f := range visible(cmd.LocalFlags()) {
		key := "`" + f.Name + "`"
		if slices.Contains(keyless, f.Name) {
			key = ""
		}
		form, initial, meaning := parts(f)
		table += row(key, form, "`ALLOT_"+strings.ToUpper(strings.ReplaceAll(f.Name, "-", "_"))+"`", initial, meaning)
	}
	return table
}

// statedDefault is how a flag's help gives a default that is not the flag's own value.
var statedDefault = regexp.MustCompile(` \(default:? ([^()]*)\)`)

func parts(f *pflag.Flag) (form, initial, meaning string) {
	value, meaning := pflag.UnquoteUsage(f)
	if f.NoOptDefVal == "true" {
		value = ""
	}
	form = strings.TrimSpace("--" + f.Name + " " + value)
	if f.Shorthand != "" {
		form = "-" + f.Shorthand + ", " + form
	}
	if !slices.Contains([]string{"", "false", "0", "0s", "[]"}, f.DefValue) {
		initial = "`" + strings.Trim(f.DefValue, "[]") + "`"
	}
	if stated := statedDefault.FindStringSubmatch(meaning); stated != nil {
		initial, meaning = cmp.Or(initial, escape(stated[1])), strings.Replace(meaning, stated[0], "", 1)
	}
	return "`" + form + "`", initial, escape(meaning)
}

func visible(flags *pflag.FlagSet) (list []*pflag.Flag) {
	flags.VisitAll(func(f *pflag.Flag) {
		if !f.Hidden && f.Annotations[cobra.FlagSetByCobraAnnotation] == nil {
			list = append(list, f)
		}
	})
	return list
}

func descendants(parent *cobra.Command) (list []*cobra.Command) {
	for _, cmd := range parent.Commands() {
		if cmd.IsAvailableCommand() {
			list = append(append(list, cmd), descendants(cmd)...)
		}
	}
	return list
}

// link names cmd as it is written after its ancestor.
func link(cmd, ancestor *cobra.Command) string {
	name := strings.TrimPrefix(cmd.CommandPath(), ancestor.CommandPath()+" ")
	return "[`" + name + "`](#" + strings.ReplaceAll(cmd.CommandPath(), " ", "-") + ")"
}

// escape keeps plain text from being read as Markdown.
var escape = strings.NewReplacer("<", "&lt;", "*", `\*`, "$", `\$`, "~", `\~`, "\n", " ").Replace

func row(cells ...string) string {
	var line string
	for _, cell := range cells {
		line += strings.TrimRight("| "+strings.ReplaceAll(cell, "|", `\|`), " ") + " "
	}
	return line + "|\n"
}
