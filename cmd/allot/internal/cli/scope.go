package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

// These bound the search for what was not found, since it is only for a hint.
const (
	searchTimeout  = 2 * time.Second
	searchedSpaces = 32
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

// splitSpaces reads THING@SPACE, which is how tables and imports print a thing of another
// space. No address or name has an @ of its own. Like any argument, it wins over a variable.
// Only what the command acts on can move it to another space: what that refers to must be there too.
func (a *app) splitSpaces(request protoreflect.Message) error {
	if !hasScope(request, "space") {
		return nil
	}
	if err := a.resolve(); err != nil { // The context may name a space.
		return err
	}
	set := func(name protoreflect.Name, value string) {
		holder, f := textField(request, name)
		holder.Set(f, protoreflect.ValueOfString(value))
	}
	split := func(name protoreflect.Name, within string) (space string, err error) {
		text := textOf(request, name)
		thing, space, found := strings.Cut(text, "@")
		switch {
		case !found:
			return within, nil
		case thing == "" || space == "":
			return "", usagef("%q is incomplete: give an address or a name, then @, then its space", text)
		case within != "" && within != space:
			return "", usagef("%q names one space, and the rest of the command another, %q: name the same in both", text, within)
		}
		set(name, thing)
		return space, nil
	}

	usual, space := cmp.Or(a.config.Space, "default"), ""
	if a.wasTyped("space") {
		space = usual
	}
	for i, name := range []protoreflect.Name{"address", "name", "subnet", "network", "block", "parent", "policy", "within", "contains"} {
		// An update's subject is a record that exists, perhaps under one name in several spaces.
		if i == 2 && fieldOf(request.Interface(), updateMask) != nil {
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

// A missError is a not_found that the wrong tenant or space may explain.
type missError struct {
	error
	hint string
}

func (e missError) Unwrap() error { return e.error }

// explainMiss adds a hint to a not_found. A server's own advice is about the place that it
// was asked for, which a context or a variable may have chosen unseen.
func (a *app) explainMiss(ctx context.Context, c *client.Client, request protoreflect.Message, err error) error {
	if connect.CodeOf(err) != connect.CodeNotFound || !hasScope(request, "tenant") || client.Reason(err) == "HOST_NOT_FOUND" || client.Reason(err) == "DRIVER_NOT_FOUND" {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, min(searchTimeout, a.timeout))
	defer cancel()
	here := cmp.Or(textOf(request, "space"), a.config.Space, "default")
	if hasScope(request, "space") {
		if found := otherSpaces(ctx, c, here, finder(c, request, client.Reason(err))); len(found) > 0 {
			return missError{err, fmt.Sprintf("This looked in space %q. Try --space %s, which has it.", here, strings.Join(found, " or --space "))}
		}
	}
	tenant := a.config.Tenant
	if tenant == "" {
		return err
	}
	if _, missing := c.GetTenant(ctx, &allotv1.GetTenantRequest{Name: tenant}); connect.CodeOf(missing) == connect.CodeNotFound {
		return missError{err, fmt.Sprintf("Tenant %q has nothing yet. Check --tenant, ALLOT_TENANT and the context against \"allot tenant list\".", tenant)}
	}
	return missError{err, fmt.Sprintf("This looked only at what tenant %q can see.", tenant)}
}

// otherSpaces returns the spaces in which find succeeds, unless it does so here too.
func otherSpaces(ctx context.Context, c *client.Client, here string, find func(context.Context, string) error) (found []string) {
	if find == nil || find(ctx, here) == nil {
		return nil
	}
	spaces, _ := c.ListSpaces(ctx, &allotv1.ListSpacesRequest{PageSize: searchedSpaces}) // A failure leaves no hint.
	for _, space := range spaces.GetSpaces() {
		if name := space.GetName(); name != here && find(ctx, name) == nil {
			found = append(found, name)
		}
	}
	return found
}

// finder returns a read of what a request did not find, or nil if it knows of none.
func finder(c *client.Client, request protoreflect.Message, reason string) func(ctx context.Context, space string) error {
	text := func(name protoreflect.Name) string { return textOf(request, name) }
	named := func(kind protoreflect.Name) string { return cmp.Or(text(kind), text("parent"), text("name")) }
	switch reason {
	case "SUBNET_NOT_FOUND":
		return reading(c.GetSubnet, &allotv1.GetSubnetRequest{Name: named("subnet")})
	case "BLOCK_NOT_FOUND":
		return reading(c.GetBlock, &allotv1.GetBlockRequest{Name: named("block")})
	case "NETWORK_NOT_FOUND":
		return reading(c.GetNetwork, &allotv1.GetNetworkRequest{Name: named("network")})
	case "POLICY_NOT_FOUND":
		return reading(c.GetPolicy, &allotv1.GetPolicyRequest{Name: named("policy")})
	case "RESERVATION_NOT_FOUND":
		return reading(c.GetReservation, &allotv1.GetReservationRequest{Address: text("address")})
	case "CLAIM_NOT_FOUND":
		return reading(c.GetClaim, &allotv1.GetClaimRequest{Owner: text("owner"), Interface: text("interface")})
	case "ADDRESS_NOT_HELD":
		if text("owner") == "" {
			return reading(c.Lookup, &allotv1.LookupRequest{Address: text("address")})
		}
		// Spaces overlap, so the same address of another owner would be a false lead.
		return func(ctx context.Context, space string) error {
			held, err := c.ListAllocations(ctx, &allotv1.ListAllocationsRequest{Owner: text("owner"), Space: space, PageSize: 1})
			if err == nil && len(held.GetAllocations()) == 0 {
				return errors.New("the owner holds nothing there")
			}
			return err
		}
	}
	return nil
}

// reading returns a function that sends request to a given space.
func reading[Request proto.Message, Response any](
	read func(context.Context, Request) (Response, error), request Request,
) func(context.Context, string) error {
	return func(ctx context.Context, space string) error {
		request.ProtoReflect().Set(fieldOf(request, "space"), protoreflect.ValueOfString(space))
		_, err := read(ctx, request)
		return err
	}
}
