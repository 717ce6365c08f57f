package bind

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	"github.com/allot-ipam/allot/cmd/allot/internal/cli/clierr"
)

// UpdateMask is the field that makes a request an update.
const UpdateMask = "update_mask"

// A subnet or a block cannot be without a prefix, nor a driver without a URL, and an empty limit on the history
// would erase it instead of restoring the default.
var unclearable = []string{"cidr", "cidrs", "prefix-length", "urls", "history-max-age", "history-max-count"}

// bindMask makes an update change exactly the fields whose flags are given, and
// those that --clear names. fields are the command's flags. What it returns sets the mask, once those are parsed.
func bindMask(cmd *cobra.Command, request proto.Message, fields []*Field, optional bool) func() error {
	edits := slices.DeleteFunc(slices.Clone(fields), func(f *Field) bool {
		return slices.Contains([]string{"if-revision", "request-id", "comment", "dry-run"}, f.Name)
	})
	var clearable []string
	for _, f := range edits {
		if f.maskPath() != "" && !slices.Contains(unclearable, f.Name) {
			clearable = append(clearable, f.Name)
		}
	}
	flags := cmd.Flags()
	var toClear []string
	remedy := "give a field's flag"
	if len(clearable) > 0 {
		flags.StringArrayVar(&toClear, "clear", nil,
			"put these `fields`, named as their flags, back to their defaults; repeat the flag or separate with commas")
		CompleteFlag(cmd, "clear", Choices(clearable...))
		RefuseVariables(cmd, "clear")
		remedy += ", or --clear"
	}

	// ALLOT_NETWORK, exported for allocating, must not move every subnet that is updated.
	for _, f := range edits {
		RefuseVariables(cmd, f.Name)
	}

	return func() error {
		cleared := map[string]bool{}
		for _, list := range toClear {
			for name := range strings.SplitSeq(list, ",") {
				flag := flags.Lookup(strings.TrimSpace(name)) // which knows the singular forms
				if flag == nil || !slices.Contains(clearable, flag.Name) {
					return clierr.Usagef("--clear cannot clear %q: name one of %s", name, strings.Join(clearable, ", "))
				}
				if flag.Changed {
					return clierr.Usagef("--%s is both given and cleared: drop one of the two", flag.Name)
				}
				cleared[flag.Name] = true
			}
		}
		given := slices.DeleteFunc(slices.Clone(edits), func(f *Field) bool { return !cleared[f.Name] && !flags.Changed(f.Name) })
		if len(given) == 0 && !optional {
			return clierr.Usagef("nothing to change: %s", remedy)
		}
		paths := &fieldmaskpb.FieldMask{}
		for _, f := range given {
			if path := f.maskPath(); path != "" {
				paths.Paths = append(paths.Paths, path)
			}
		}
		request.ProtoReflect().Set(FieldOf(request, UpdateMask), protoreflect.ValueOfMessage(paths.ProtoReflect()))
		return nil
	}
}

// maskPath is the field's path within the resource, or "" if it lies beside the resource.
func (f *Field) maskPath() string {
	_, path, _ := strings.Cut(f.path, ".")
	return path
}
