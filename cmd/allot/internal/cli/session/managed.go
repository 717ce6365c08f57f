package session

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/allot-ipam/allot/cmd/allot/internal/cli/render"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/apitext"
	"github.com/allot-ipam/allot/rpc/client"
)

// lookAhead is all the time that a warning may cost a write.
const lookAhead = time.Second

// edit matches the requests that change a record, and its kind unless that is an address or the command says.
var edit = regexp.MustCompile(`^(?:(?:Update|Delete|Split|Merge|Move)(Space|Policy|Pool|Network|Block|Subnet|Reservation|Allocation)s?|` +
	`Rename|Release|TransferAddresses|Renumber)Request$`)

// WarnIfManaged says so before a request changes a record that a plan's files or Terraform own. It is silent if it cannot tell.
// named is the kind of record that the command names, if any.
func (s *Session) WarnIfManaged(ctx context.Context, cmd *cobra.Command, c *client.Client, request proto.Message, named string) {
	m := request.ProtoReflect()
	match := edit.FindStringSubmatch(string(m.Descriptor().Name()))
	if match == nil {
		return
	}
	kind := cmp.Or(strings.ToLower(match[1]), named, "allocation")
	names := []string{cmp.Or(textOf(m, "name"), textOf(m, "address"))}
	if field := m.Descriptor().Fields().ByName(protoreflect.Name(kind)); field != nil && field.Message() != nil {
		names[0] = cmp.Or(textOf(m.Get(field).Message(), "name"), textOf(m.Get(field).Message(), "address"))
	} else if merge, ok := request.(*allotv1.MergeSubnetsRequest); ok {
		names = merge.GetNames()
	}
	ctx, cancel := context.WithTimeout(ctx, min(lookAhead, s.Timeout))
	defer cancel()
	space := ""
	if kind != "space" {
		space = textOf(m, "space")
	}
	for _, name := range names {
		if manager := labelsOf(ctx, c, kind, space, name)[apitext.ManagedByLabel]; manager != "" {
			fmt.Fprintf(cmd.ErrOrStderr(), "warning: %s %s is managed by %s, whose next apply takes this back. Change it there too.\n",
				kind, render.Cell(name), render.Cell(manager))
		}
	}
}

func labelsOf(ctx context.Context, c *client.Client, kind, space, name string) map[string]string {
	if name == "" {
		return nil
	}
	switch kind {
	case "space":
		found, _ := c.GetSpace(ctx, &allotv1.GetSpaceRequest{Name: name})
		return found.GetSpace().GetLabels()
	case "policy":
		found, _ := c.GetPolicy(ctx, &allotv1.GetPolicyRequest{Space: space, Name: name})
		return found.GetPolicy().GetLabels()
	case "pool":
		found, _ := c.GetPool(ctx, &allotv1.GetPoolRequest{Space: space, Name: name})
		return found.GetPool().GetLabels()
	case "network":
		found, _ := c.GetNetwork(ctx, &allotv1.GetNetworkRequest{Space: space, Name: name})
		return found.GetNetwork().GetLabels()
	case "block":
		found, _ := c.GetBlock(ctx, &allotv1.GetBlockRequest{Space: space, Name: name})
		return found.GetBlock().GetLabels()
	case "subnet":
		found, _ := c.GetSubnet(ctx, &allotv1.GetSubnetRequest{Space: space, Name: name})
		return found.GetSubnet().GetLabels()
	case "reservation":
		found, _ := c.GetReservation(ctx, &allotv1.GetReservationRequest{Space: space, Address: name})
		return found.GetReservation().GetLabels()
	case "allocation":
		found, _ := c.Lookup(ctx, &allotv1.LookupRequest{Space: space, Address: name})
		return found.GetAllocation().GetLabels()
	}
	return nil
}
