package plan

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/allot-ipam/allot/cmd/allot/internal/cli/bind"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/clierr"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/render"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/session"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

// This file has the commands that change the shape of a plan while it is in use.

func splitCommand(s *session.Session) *cobra.Command {
	return session.RPC(s, (*client.Client).SplitSubnet, bind.Spec{
		Use: "split NAME", Short: "Cut a subnet into equal parts, which keep its holders", Names: "subnet",
		Example: `  allot subnet split campus --prefix-length 24 --dry-run
  allot subnet split campus --prefix-length 23 --names north,south --gateway 10.0.2.254`,
		Help: bind.Help{
			"names":    "a name for each part, in address order (default: NAME, NAME-2, NAME-3 and so on)",
			"gateways": `gateways, each for the part that it lies in, or "none" (default: placed as the subnet's own is)`,
		},
		NoVariable: []string{"prefix-length", "names", "gateways"},
	}, func(r *allotv1.SplitSubnetResponse) render.Table {
		return render.Columns("NAME CIDR GATEWAY", r.GetSubnets(), func(n *allotv1.Subnet) []any {
			return []any{n.GetName(), n.GetCidr(), n.GetGateway()}
		}).ForDryRunToo()
	})
}

func mergeCommand(s *session.Session) *cobra.Command {
	var cmd *cobra.Command
	merge := func(c *client.Client, ctx context.Context, request *allotv1.MergeSubnetsRequest) (*allotv1.MergeSubnetsResponse, error) {
		response, err := c.MergeSubnets(ctx, request)
		if client.Reason(err) == allotv1.ReasonSettingsDiffer {
			err = clierr.WithHint(err, settingsHint(cmd, client.Message(err)))
		}
		return response, err
	}
	help := subnetHelp("")
	help["name"] = "the name of the result (default: that of the first of SUBNETS)"
	help["gateway"] = "its gateway (default: that of the first of SUBNETS)"
	help["settings-from"] = "the one of SUBNETS whose settings hold wherever they differ and no flag chooses"
	help["if-revision"] = "refuse unless the highest of their revisions is still this one"
	cmd = session.RPC(s, merge, bind.Spec{
		Use: "merge SUBNETS...", Short: "Make one subnet of neighbours that form one prefix; it keeps their holders",
		Long: `Make one subnet of neighbours that form one prefix; it keeps their holders.

It takes the name and the gateway of the first. The other gateways stay reserved. Where
the subnets differ in a setting, choose it with its flag, --clear or --settings-from.`,
		Example: `  allot subnet merge north south --name campus
  allot subnet merge north south --mtu 9000 --settings-from south`,
		Help: help, Omit: strings.Fields("cidr prefix-length block assigned-to shared driver delegated-to"),
		Adapt: func(f *bind.Field) {
			if f.Name == "names" {
				f.Name = "subnets"
				f.CompleteAs("subnet")
			}
		},
		Selectors: []string{"name", "settings-from"}, NoVariable: []string{"name", "settings-from"}, EditsAreOptional: true,
	}, func(r *allotv1.MergeSubnetsResponse) render.Table {
		return render.Record(r).NoteIf(len(r.GetReservedGateways()) > 0, fmt.Sprintf(
			`Old gateways stay reserved: %s. Once no router has one, free it with "allot reservation delete".`,
			strings.Join(r.GetReservedGateways(), ", ")))
	})
	return cmd
}

var (
	differingFields = regexp.MustCompile(`differ in ([\w., ]+);`)
	capital         = regexp.MustCompile(`[A-Z]`)
)

// settingsHint names the flags for the fields that a refusal lists, or is "" if it lists none that has a flag.
func settingsHint(cmd *cobra.Command, refusal string) string {
	match := differingFields.FindStringSubmatch(refusal)
	if match == nil {
		return ""
	}
	var flags []string
	for field := range strings.SplitSeq(match[1], ", ") {
		name := strings.ToLower(capital.ReplaceAllString(strings.TrimPrefix(field, "options."), "-$0"))
		if cmd.Flags().Lookup(name) != nil {
			flags = append(flags, "--"+name)
		}
	}
	if flags == nil {
		return ""
	}
	return fmt.Sprintf("Choose with %s, or with --clear; or give --settings-from SUBNET.", strings.Join(flags, ", "))
}

func moveSubnetCommand(s *session.Session) *cobra.Command {
	return session.RPC(s, (*client.Client).MoveSubnet, bind.Spec{
		Use: "move NAME", Short: "Move a subnet to another network, block or space; its addresses stay what they are", Names: "subnet",
		Example: `  allot subnet move web --to-network dmz
  allot subnet move web --to-block ams --extend
  allot subnet move web --to-space lab`,
		Help:       bind.Help{"extend": "let --to-block gain the prefix, if that lies outside it"},
		NoVariable: []string{"to-network", "to-block", "to-space", "extend"},
	}, render.Record)
}

func moveBlockCommand(s *session.Session) *cobra.Command {
	return session.RPC(s, (*client.Client).MoveBlock, bind.Spec{
		Use: "move NAME", Short: "Move a block, with all that lies in it, to another parent or space", Names: "block",
		Example: `  allot block move ams --to-parent europe --extend
  allot block move ams --to-space lab`,
		Help:       bind.Help{"extend": "let --to-parent gain the prefixes, if those lie outside it"},
		NoVariable: []string{"to-parent", "to-space", "extend"},
	}, render.Record)
}

func addFamilyCommand(s *session.Session) *cobra.Command {
	return session.RPCWithRequest(s, (*client.Client).AddFamily, bind.Spec{
		Use: "add-family NAME", Short: "Give every holder on a network the family that it lacks; it can be run again",
		Example: `  allot subnet create prod-v6 2001:db8::/64 --network prod
  allot network add-family prod`,
		Adapt: func(f *bind.Field) {
			if f.Name == "network" {
				f.Name = "name"
			}
		},
	}, func(r *allotv1.AddFamilyResponse, request *allotv1.AddFamilyRequest) render.Table {
		skipped := render.Skipped(r.GetSkipped(), r.GetSkippedCount(), request.GetDryRun())
		if request.GetDryRun() {
			return skipped
		}
		return render.Columns("ADDRESS SUBNET OWNER INTERFACE", r.GetAllocations(), func(a *allotv1.Allocation) []any {
			return []any{a.GetAddress(), a.GetSubnet(), a.GetOwner(), a.GetInterface()}
		}).WithNote(render.Count("Addresses added", r.GetCount(), len(r.GetAllocations()))).Then(skipped)
	})
}
