package address

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/allot-ipam/allot/cmd/allot/internal/cli/bind"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/clierr"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/session"
	"github.com/allot-ipam/allot/cmd/allot/internal/ownerlist"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
	"github.com/allot-ipam/allot/rpc/textfile"
)

// defaultGrace is the server's.
const defaultGrace = time.Minute

// liveFlags say who is alive.
type liveFlags struct {
	owners     []string
	files      []string
	column     string
	encoding   textfile.Encoding
	allowEmpty bool
}

func reconcileCommand(s *session.Session) *cobra.Command {
	request := &allotv1.ReconcileRequest{}
	cmd := s.Command(request, bind.Spec{
		Use:   "reconcile",
		Short: "Release the addresses of a scope whose owners are no longer alive",
		Example: `  allot ip reconcile --label node=n1 --live vm-1,vm-2 --dry-run
  virsh list --all --name | allot ip reconcile --label node=n1 --live-file -
  allot ip reconcile --label site=ams --live-file inventory.csv --column name
  allot ip reconcile --label node=n1 --live '' --allow-empty`,
		Omit: []string{"owners"},
	})
	var live liveFlags
	flags := cmd.Flags()
	flags.StringArrayVar(&live.owners, "live", nil, "the `owners` that are alive; repeat the flag or separate with commas")
	flags.StringArrayVar(&live.files, "live-file", nil,
		"a `file` of them, or - for stdin: one on each line, a JSON array, or a table with --column")
	flags.StringVar(&live.column, "column", "", "the `heading` of the table's column, or the key of the JSON objects, that has the owners")
	flags.BoolVar(&live.allowEmpty, "allow-empty", false,
		"go on even if nobody on the list holds an address in the scope, which releases all of it")
	bind.Encoding(cmd, &live.encoding)
	bind.RefuseVariables(cmd, "live", "live-file", "allow-empty")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if len(request.GetLabels()) == 0 {
			return clierr.Usagef("the scope is missing: give at least one --label")
		}
		owners, err := live.read(cmd)
		if err != nil {
			return err
		}
		request.Live = &allotv1.LiveOwners{Owners: owners}
		return s.Run(cmd, func(ctx context.Context, c *client.Client) error {
			if !live.allowEmpty {
				if err := checkAnyOwnerHolds(ctx, s, c, request); err != nil {
					return err
				}
			}
			total, err := reconcile(ctx, request, session.WithTimeout(s, c.Reconcile))
			if total == nil {
				return err
			}
			t := allocationTable(total.GetReleased()).WithNote(reconcileSummary(total, request.GetDryRun())).ForDryRunToo()
			return errors.Join(err, s.Print(cmd, request, total, t))
		})
	}
	return cmd
}

// read returns the owners of all sources, sorted.
func (l liveFlags) read(cmd *cobra.Command) ([]string, error) {
	if len(l.owners)+len(l.files) == 0 {
		return nil, clierr.Usagef("say who is alive with --live or --live-file; if nobody is, give --live '' --allow-empty")
	}
	if l.column != "" && len(l.files) == 0 {
		return nil, clierr.Usagef("--column needs a --live-file")
	}
	if cmd.Flags().Changed("encoding") && len(l.files) == 0 {
		return nil, clierr.Usagef("--encoding needs a --live-file")
	}
	var all []string
	// Each source must have someone: a full one must not cover for one that failed.
	add := func(source string, owners []string, err error) error {
		if err != nil {
			return clierr.Usagef("%s: %w", source, err)
		}
		if len(owners) == 0 && !l.allowEmpty {
			return clierr.Usagef("%s names no owner; if truly nobody is alive, add --allow-empty", source)
		}
		all = append(all, owners...)
		return nil
	}
	for _, list := range l.owners {
		owners, err := ownerlist.Read(strings.NewReader(list), nil, "")
		if err := add("--live", owners, err); err != nil {
			return nil, err
		}
	}
	for _, path := range l.files {
		owners, err := l.readFile(cmd, path)
		if err := add("--live-file "+path, owners, err); err != nil {
			return nil, err
		}
	}
	slices.Sort(all)
	return slices.Compact(all), nil
}

func (l liveFlags) readFile(cmd *cobra.Command, path string) ([]string, error) {
	if path == "-" {
		return ownerlist.Read(cmd.InOrStdin(), &l.encoding, l.column)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err) // without the path
	}
	defer file.Close()
	return ownerlist.Read(file, &l.encoding, l.column)
}

// checkAnyOwnerHolds refuses a list that has the effect of an empty one, as a lone
// heading, the wrong column or another machine's list would.
func checkAnyOwnerHolds(ctx context.Context, s *session.Session, c *client.Client, request *allotv1.ReconcileRequest) error {
	scope := &allotv1.ListAllocationsRequest{
		Labels: request.GetLabels(), Subnet: request.GetSubnet(), Network: request.GetNetwork(),
		PageSize: session.MaxPageSize, Consistency: allotv1.Consistency_CONSISTENCY_LINEARIZABLE,
	}
	owners := request.GetLive().GetOwners()
	var holder string
	list := session.WithTimeout(s, c.ListAllocations)
	for held, err := range client.Items(ctx, list, scope, (*allotv1.ListAllocationsResponse).GetAllocations) {
		if err != nil {
			return err
		}
		holder = held.GetOwner()
		if _, alive := slices.BinarySearch(owners, holder); alive {
			return nil
		}
	}
	if holder == "" {
		return nil
	}
	return fmt.Errorf("nobody on the list holds an address in the scope, so all of it would be released: "+
		"the list has names like %q, and the holders have names like %q; if that is right, add --allow-empty", owners[0], holder)
}

// reconcile calls until there is no more to release, and returns the sum. After a
// failure that is what the calls before it released, or nil if it was the first.
func reconcile(
	ctx context.Context, request *allotv1.ReconcileRequest,
	call func(context.Context, *allotv1.ReconcileRequest) (*allotv1.ReconcileResponse, error),
) (*allotv1.ReconcileResponse, error) {
	start, grace := time.Now(), defaultGrace
	if request.GetGrace() != nil {
		grace = request.GetGrace().AsDuration()
	}
	total, err := call(ctx, request)
	if err != nil {
		return nil, err
	}
	// A dry run would get the same answer for ever.
	for total.GetMore() && !request.GetDryRun() {
		next := proto.CloneOf(request)
		// The list ages meanwhile, and whoever is newer than it must stay spared.
		next.RequestId, next.Grace = "", durationpb.New(max(grace, grace+time.Since(start)))
		answer, err := call(ctx, next)
		if err != nil {
			return total, clierr.Partial(clierr.Reword(err, "stopped after releasing at least %d addresses: %s; "+
				"repeat the command to finish", len(total.GetReleased()), client.Message(err)))
		}
		answer.Released = append(total.Released, answer.Released...)
		total = answer
	}
	return total, nil
}

func reconcileSummary(total *allotv1.ReconcileResponse, dryRun bool) string {
	switch count := len(total.GetReleased()); {
	case !dryRun:
		return fmt.Sprintf("Released %d; spared %d as too recent.", count, total.GetSpared())
	case total.GetMore():
		return fmt.Sprintf("Would release these %d and more; a dry run shows only what one call takes.", count)
	default:
		return fmt.Sprintf("Would release %d, and spare %d as too recent.", count, total.GetSpared())
	}
}
