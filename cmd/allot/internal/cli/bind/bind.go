// Package bind makes a command's arguments and flags from the fields of a request. A field's
// comment in the schema is its help, and an update's mask lists the flags that were given,
// so a new field needs no change here or in any command.
package bind

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/allot-ipam/allot/cmd/allot/internal/cli/clierr"
	"github.com/allot-ipam/allot/cmd/internal/cmdline"
)

// A Spec says what the schema cannot about a command. It names a request's field
// as its flag does, "if-revision", at whatever depth the field lies.
type Spec struct {
	// Use is the command's name, then the fields that are given by position, in
	// upper case: "create NAME CIDR". One in brackets is optional and is a flag too. One that ends in "..." takes all the rest:
	// a list as its items, a text as its words.
	Use                  string
	Short, Long, Example string
	// File is an argument that is no field, "FILE" or "[PATH]", for a command that has no other.
	File string
	// Help describes the flags whose field's comment does not suit the command line.
	Help Help
	// Omit lists the fields that the command cannot set, besides those that are "Output only". Only, if set, lists all that it can.
	Omit, Only []string
	// Adapt may rename a field, or change how it is read. Only Omit and Only go by the old name.
	Adapt func(*Field)
	// Names is the kind of thing that the field "name" names, for completion.
	Names string
	// NoVariable lists the flags that only the command line can give.
	NoVariable []string
	// Selectors are the flags of an update that say what to change, not how.
	Selectors []string
	// EditsAreOptional is for a request with an update mask that has work to do even if no field is given.
	EditsAreOptional bool
	// OnePage is for a list that may be too long ever to end.
	OnePage bool
	// Untimed is for a method that decides itself how long it may take.
	Untimed bool
}

// neverFlags are set by the global flags or by the server.
var neverFlags = []string{"tenant", "space", "revision", "create-time", "changed-by"}

// Command returns a command, yet without RunE, whose arguments and flags fill request.
// suggest returns the completion for a field's name or for Spec.Names, or nil.
func Command(request proto.Message, spec Spec, suggest func(kind string) cobra.CompletionFunc) *cobra.Command {
	cmd := &cobra.Command{Use: spec.Use, Short: spec.Short, Long: spec.Long, Example: spec.Example}
	fields := spec.leaves(request.ProtoReflect, request.ProtoReflect().Descriptor(), "")
	for _, f := range fields {
		f.suggest = suggest
		if f.complete = suggest(f.Name); f.Name == "name" {
			f.complete = suggest(spec.Names)
		}
		if f.complete == nil {
			f.complete = Choices(enumWords(f.descriptor.Enum())...)
		}
		if spec.Adapt != nil {
			spec.Adapt(f)
		}
	}

	var arguments positions
	for _, word := range strings.Fields(spec.Use)[1:] {
		i := slices.IndexFunc(fields, func(f *Field) bool { return f.Name == argumentName(word) })
		mustf(i >= 0, "%q: the request has no field %s", spec.Use, word)
		arguments = append(arguments, position{fields[i], word[0] == '[', strings.HasSuffix(word, "...")})
		if word[0] != '[' {
			fields = slices.Delete(fields, i, i+1)
		}
	}
	required := addFlags(cmd, fields, spec.Help)
	setMask := func() error { return nil }
	if FieldOf(request, UpdateMask) != nil {
		fields = slices.DeleteFunc(fields, func(f *Field) bool { return slices.Contains(spec.Selectors, f.Name) })
		setMask = bindMask(cmd, request, fields, spec.EditsAreOptional)
	}
	RefuseVariables(cmd, spec.NoVariable...)

	cmd.Args, cmd.ValidArgsFunction = arguments.check, arguments.complete
	if spec.File != "" {
		cmd.Use, cmd.Args, cmd.ValidArgsFunction = spec.Use+" "+spec.File, Args(spec.File), nil
	}
	cmd.PreRunE = func(_ *cobra.Command, args []string) error {
		if err := cmp.Or(setMask(), arguments.set(args)); err != nil {
			return err
		}
		for _, f := range required {
			if !f.holder().Has(f.descriptor) {
				return clierr.Usagef("--%s is required", f.Name)
			}
		}
		return nil
	}
	return cmd
}

// addFlags returns the text fields that their help calls required, sorted by name.
func addFlags(cmd *cobra.Command, fields []*Field, help Help) (required []*Field) {
	flags := cmd.Flags()
	flags.SortFlags = false
	plurals := map[string]string{}
	for _, f := range fields {
		flag := flags.VarPF(f, f.Name, "", cmp.Or(help[f.Name], commonHelp[f.Name], helpOf(commentOf(f.descriptor))))
		switch {
		case f.repeats():
			flag.Usage += "; repeat the flag or separate with commas"
			plurals[strings.TrimSuffix(f.Name, "s")] = f.Name
		case f.descriptor.Kind() == protoreflect.BoolKind:
			flag.NoOptDefVal = "true"
		case f.descriptor.Kind() == protoreflect.StringKind && strings.HasSuffix(flag.Usage, requiredMark):
			required = append(required, f)
		}
		CompleteFlag(cmd, f.Name, f.complete)
	}
	// --label reads better than --labels when it is given once.
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		return pflag.NormalizedName(cmp.Or(plurals[name], name))
	})
	slices.SortFunc(required, func(a, b *Field) int { return cmp.Compare(a.Name, b.Name) })
	return required
}

// leaves flattens a message into the fields that hold values. A nested message is
// created only when one of its fields is set.
func (spec Spec) leaves(holder func() protoreflect.Message, message protoreflect.MessageDescriptor, prefix string) (fields []*Field) {
	for i := range message.Fields().Len() {
		descriptor := message.Fields().Get(i)
		name := strings.ReplaceAll(string(descriptor.Name()), "_", "-")
		path := prefix + string(descriptor.Name())
		_, parse := parserFor(descriptor)
		nests := descriptor.Message() != nil && !descriptor.IsMap() && !descriptor.IsList() && parse == nil
		// The resource itself is never omitted, though it be called "tenant" or "space".
		isResource := nests && prefix == ""
		omitted := slices.Contains(neverFlags, name) || slices.Contains(spec.Omit, name) ||
			spec.Only != nil && !slices.Contains(spec.Only, name) || strings.HasPrefix(commentOf(descriptor), "Output only.")
		switch {
		case descriptor.Name() == UpdateMask, omitted && !isResource:
		case nests:
			nested := func() protoreflect.Message { return holder().Mutable(descriptor).Message() }
			fields = append(fields, spec.leaves(nested, descriptor.Message(), path+".")...)
		default:
			fields = append(fields, newField(name, path, holder, descriptor))
		}
	}
	return fields
}

// FieldOf returns the descriptor of a message's field, or nil.
func FieldOf(message proto.Message, name protoreflect.Name) protoreflect.FieldDescriptor {
	return message.ProtoReflect().Descriptor().Fields().ByName(name)
}

// Comment adds --comment to a command whose flags are not made from its request.
func Comment(cmd *cobra.Command, comment *string) {
	cmd.Flags().Func("comment", "a `string` that says why, for the change log", func(text string) error {
		if *comment = text; text == "" {
			return errEmpty
		}
		return nil
	})
}

// RefuseVariables makes flags that only the command line can give.
func RefuseVariables(cmd *cobra.Command, flags ...string) {
	for _, name := range flags {
		cmd.Flags().Lookup(name).Annotations = map[string][]string{cmdline.NoVariable: {"true"}}
	}
}

// Choices completes with a few words, and no file names.
func Choices(words ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)
}

func CompleteFlag(cmd *cobra.Command, name string, complete cobra.CompletionFunc) {
	err := cmd.RegisterFlagCompletionFunc(name, complete)
	mustf(err == nil, "%q: %v", cmd.Use, err)
}

// mustf stops the program if a command is declared wrongly, which any run shows.
func mustf(ok bool, format string, args ...any) {
	if !ok {
		panic(fmt.Sprintf(format, args...))
	}
}

// positions are the fields that a command takes as arguments, in order.
type positions []position

type position struct {
	*Field
	optional, takesRest bool
}

// Args checks the count of arguments that are no fields. Each is written as in a usage line: "FILE", or "[PATH]" if it is optional.
func Args(words ...string) cobra.PositionalArgs {
	var p positions
	for _, word := range words {
		p = append(p, position{&Field{Name: argumentName(word)}, word[0] == '[', false})
	}
	return p.check
}

func argumentName(word string) string { return strings.ToLower(strings.Trim(word, "[].")) }

// at returns the position of an argument, or nil if there is none for it.
func (p positions) at(index int) *position {
	if last := len(p) - 1; index <= last || last >= 0 && p[last].takesRest {
		return &p[min(index, last)]
	}
	return nil
}

// check runs before variables are applied, so an argument may override one.
func (p positions) check(cmd *cobra.Command, args []string) error {
	if len(args) > len(p) && p.at(len(p)) == nil {
		return clierr.Usagef("unexpected argument %q: the form is %q", args[len(p)], cmd.UseLine())
	}
	for i, position := range p {
		label := strings.ToUpper(position.Name)
		if i >= len(args) && !position.optional {
			return clierr.Usagef("%s is missing: the form is %q", label, cmd.UseLine())
		}
		if i < len(args) && position.optional && cmd.Flags().Changed(position.Name) {
			return clierr.Usagef("%s is given twice: drop the argument or --%s", label, position.Name)
		}
	}
	return nil
}

func (p positions) set(args []string) error {
	if last := len(p) - 1; last >= 0 && len(args) > last && p[last].takesRest && !p[last].repeats() {
		args = append(slices.Clone(args[:last]), strings.Join(args[last:], " "))
	}
	for i, arg := range args {
		position := p.at(i)
		if position == nil { // It is no field.
			break
		}
		if err := position.Set(arg); err != nil {
			return clierr.Usagef("invalid %s %q: %w", strings.ToUpper(position.Name), arg, err)
		}
	}
	return nil
}

func (p positions) complete(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	if position := p.at(len(args)); position != nil {
		return position.complete(cmd, args, prefix)
	}
	return nil, cobra.ShellCompDirectiveNoFileComp
}
