package cli

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// commonHelp describes the fields that many requests have.
var commonHelp = map[string]string{
	"request-id":   "makes a repeat safe: for 60 seconds it gets the first outcome (default: a random one)",
	"consistency":  "local answers from one node's memory; linearizable confirms with a quorum first (default local)",
	"min-revision": "refuse to answer from a state before this revision",
	"page-size":    "how many items to fetch in each call; all pages are shown (default 1000)",
	"page-token":   "start from this nextPageToken of an API response",
	"if-revision":  "refuse unless the revision is still this one",
	"labels":       "free-form notes",
	"dry-run":      "only say what would happen",
	"assigned-to":  "in the public space: the one tenant that it belongs to",
	"shared":       "in the public space: let every tenant use it",
}

// bindRequest makes every field of request an argument or a flag of cmd, and
// returns the arguments. cmd takes --tenant and --space if the request has them.
func bindRequest(cmd *cobra.Command, request protoreflect.Message, s spec) positions {
	calls(cmd, scopeOf(request)...)
	// The root command has the first two flags, and the client fills them in.
	omit := append([]string{"tenant", "space", "revision", "create-time", "changed-by"}, s.omit...)
	fields := leaves(func() protoreflect.Message { return request }, request.Descriptor(), "", omit)
	if s.adapt != nil {
		for _, f := range fields {
			s.adapt(f)
		}
	}

	var arguments positions
	for _, word := range strings.Fields(s.use)[1:] {
		name := strings.ToLower(strings.Trim(word, "[]"))
		i := slices.IndexFunc(fields, func(f *field) bool { return f.name == name })
		mustf(i >= 0, "%q: the request has no field %s", s.use, name)
		argument := position{field: fields[i], optional: word[0] == '['}
		arguments = append(arguments, argument)
		if !argument.optional {
			fields = slices.Delete(fields, i, i+1)
		}
	}

	flags := cmd.Flags()
	flags.SortFlags = false
	plurals := map[string]string{}
	for _, f := range fields {
		flag := flags.VarPF(f, f.name, "", cmp.Or(s.help[f.name], commonHelp[f.name]))
		complete := s.complete[f.name]
		switch {
		case f.repeats():
			flag.Usage += "; repeat the flag or separate with commas"
			plurals[strings.TrimSuffix(f.name, "s")] = f.name
		case f.descriptor.Kind() == protoreflect.BoolKind:
			flag.NoOptDefVal = "true"
		}
		if complete == nil {
			complete = cobra.FixedCompletions(choices(f.descriptor.Enum()), cobra.ShellCompDirectiveNoFileComp)
		}
		completeFlag(cmd, f.name, complete)
	}
	if mask := fieldOf(request.Interface(), updateMask); mask != nil {
		bindMask(cmd, request, mask, slices.DeleteFunc(fields, func(f *field) bool { return slices.Contains(s.selectors, f.name) }))
	}
	// --label reads better than --labels when it is given once.
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		return pflag.NormalizedName(cmp.Or(plurals[name], name))
	})
	return arguments
}

// leaves flattens a message into the fields that hold values. A nested message is
// created only when one of its fields is set.
func leaves(holder func() protoreflect.Message, message protoreflect.MessageDescriptor, prefix string, omit []string) []*field {
	var fields []*field
	for i := range message.Fields().Len() {
		descriptor := message.Fields().Get(i)
		name := strings.ReplaceAll(string(descriptor.Name()), "_", "-")
		path := prefix + string(descriptor.Name())
		_, parse := parserFor(descriptor)
		nests := descriptor.Message() != nil && !descriptor.IsMap() && !descriptor.IsList() && parse == nil
		// The resource itself is never omitted, though it be called "tenant" or "space".
		isResource := nests && prefix == ""
		switch {
		case descriptor.Name() == updateMask, slices.Contains(omit, name) && !isResource:
		case nests:
			nested := func() protoreflect.Message { return holder().Mutable(descriptor).Message() }
			fields = append(fields, leaves(nested, descriptor.Message(), path+".", omit)...)
		default:
			fields = append(fields, newField(name, path, holder, descriptor))
		}
	}
	return fields
}
