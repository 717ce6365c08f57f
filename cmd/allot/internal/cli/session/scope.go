package session

import (
	"cmp"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/allot-ipam/allot/cmd/allot/internal/cli/bind"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/clierr"
)

// textField finds a string field in a request, or else in the resource that it carries.
// The descriptor is nil if there is none.
func textField(request protoreflect.Message, name protoreflect.Name) (protoreflect.Message, protoreflect.FieldDescriptor) {
	fields := request.Descriptor().Fields()
	if f := fields.ByName(name); f != nil && f.Kind() == protoreflect.StringKind && !f.IsList() {
		return request, f
	}
	if f := fields.ByNumber(1); f != nil && f.Message() != nil && f.Cardinality() != protoreflect.Repeated && request.Has(f) {
		return textField(request.Mutable(f).Message(), name)
	}
	return nil, nil
}

func textOf(request protoreflect.Message, name protoreflect.Name) string {
	if holder, f := textField(request, name); f != nil {
		return holder.Get(f).String()
	}
	return ""
}

// hasScope reports whether a request has "tenant" or "space" as the place where it acts.
func hasScope(request protoreflect.Message, name protoreflect.Name) bool {
	f := request.Descriptor().Fields().ByName(name)
	return f != nil && f.Kind() == protoreflect.StringKind
}

// cutSpace reads THING or THING@SPACE. within is the space that the command has named so far, or "".
func cutSpace(text, within string) (thing, space string, _ error) {
	thing, space, found := strings.Cut(text, "@")
	switch {
	case !found:
		return text, within, nil
	case thing == "" || space == "":
		return "", "", clierr.Usagef("%q is incomplete: give an address or a name, then @, then its space", text)
	case within != "" && within != space:
		return "", "", clierr.Usagef("%q names one space, and the rest of the command another, %q: name the same in both", text, within)
	}
	return thing, space, nil
}

// SplitSpaces reads THING@SPACE, which is how tables and imports print a thing of another
// space. No address or name has an @ of its own. Like any argument, it wins over a variable.
// Only what the command acts on can move it to another space: what that refers to must be there too.
func (s *Session) SplitSpaces(request protoreflect.Message) error {
	if !hasScope(request, "space") {
		return nil
	}
	if err := s.Resolve(); err != nil { // The context may name a space.
		return err
	}
	set := func(name protoreflect.Name, value string) {
		holder, f := textField(request, name)
		holder.Set(f, protoreflect.ValueOfString(value))
	}
	split := func(name protoreflect.Name, within string) (space string, err error) {
		text := textOf(request, name)
		thing, space, err := cutSpace(text, within)
		if err == nil && thing != text {
			set(name, thing)
		}
		return space, err
	}

	usual, space := cmp.Or(s.Config.Space, "default"), ""
	if s.WasTyped("space") {
		space = usual
	}
	if f := bind.FieldOf(request.Interface(), "names"); f != nil && request.Has(f) {
		for i, names := 0, request.Mutable(f).List(); i < names.Len(); i++ {
			thing, named, err := cutSpace(names.Get(i).String(), space)
			if space = named; err != nil {
				return err
			}
			names.Set(i, protoreflect.ValueOfString(thing))
		}
	}
	for i, name := range []protoreflect.Name{
		"address", "name", "subnet", "network", "block", "parent", "policy", "within", "contains", "from", "to", "settings_from",
	} {
		// An update's subject is a record that exists, perhaps under one name in several spaces.
		if i == 2 && bind.FieldOf(request.Interface(), bind.UpdateMask) != nil {
			space = cmp.Or(space, usual)
		}
		var err error
		if space, err = split(name, space); err != nil {
			return err
		}
	}
	if space != "" {
		set("space", space)
	}
	if !hasScope(request, "fixed_space") {
		return nil
	}
	fixed, err := split("fixed_address", textOf(request, "fixed_space"))
	if fixed == "" && cmp.Or(space, usual) != usual {
		fixed = usual // A bare address beside one with a space is in the usual one.
	}
	set("fixed_space", fixed)
	return err
}
