// Package data has the commands that move records in bulk between a cluster and files.
package data

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"connectrpc.com/connect"
	"github.com/spf13/cobra"

	"github.com/allot-ipam/allot/cmd/allot/internal/cli/bind"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/clierr"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/render"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/session"
	"github.com/allot-ipam/allot/cmd/allot/internal/importfile"
	"github.com/allot-ipam/allot/cmd/allot/internal/transfer"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

const importGCPercent = 25

type importer struct {
	*session.Session
	cmd    *cobra.Command
	dryRun bool
	source transfer.Source
	target transfer.Target
}

func ImportCommand(s *session.Session) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import FILE...",
		Short: "Add the subnets and addresses of spreadsheets, lease files and exports",
		Long: `Add the subnets and addresses of spreadsheets, lease files and exports.

It reads CSV and .xlsx; exports of NetBox, Nautobot, phpIPAM, Infoblox, Windows DHCP and AWS;
ISC's and Kea's configuration and leases; dnsmasq's leases; hosts files; and DNS zones.
Files are recognised by their content, and may come in any order; - is standard input.
A directory stands for the subnets.csv and addresses.csv that "allot export" put there.
All are checked first. If there is a problem, each is listed and nothing is written.
What is there already is left alone, so running it again finishes an interrupted import.
Each call may take 30s, unless --timeout is given.`,
		Example: `  allot import subnets.xlsx addresses.csv --dry-run
  allot import /var/lib/kea/kea-leases4.csv
  allot --context old export | allot --context new import -`,
		Args: func(cmd *cobra.Command, args []string) error {
			switch first := slices.Index(args, "-"); {
			case len(args) == 0 || slices.Contains(args, ""):
				return clierr.Usagef("FILE is missing: the form is %q", cmd.UseLine())
			case slices.Contains(args[first+1:], "-"):
				return clierr.Usagef("- is given twice, but standard input can be read only once")
			}
			return nil
		},
	}
	im, flags := &importer{Session: s, cmd: cmd}, cmd.Flags()
	flags.BoolVar(&im.dryRun, "dry-run", false, "only check, and list what would change")
	flags.BoolVar(&im.target.Update, "update", false,
		"change what is there already to agree with the files; no address changes its holder")
	flags.BoolVar(&im.target.SkipDrivers, "skip-drivers", false,
		"for cluster admins: record what lies in a driver's ranges without asking the driver")
	im.source.Columns = new(importfile.ColumnMap)
	flags.Var(im.source.Columns, "map", "say what a column is, as in 'Used by=owner'; =label keeps it as text, and =ignore leaves it out; "+
		"repeat the flag")
	flags.Func("date-order", "`dmy|mdy`, for a sheet whose dates do not show whether day or month is first", func(order string) error {
		if im.source.DateOrder = order; order != "dmy" && order != "mdy" {
			return errors.New("use dmy or mdy")
		}
		return nil
	})
	flags.Func("time-zone", "the `zone` of times that have none, such as Europe/Berlin or UTC (default: UTC-12, where they come last)",
		func(name string) (err error) {
			im.source.Zone, err = time.LoadLocation(name)
			return err
		})
	bind.CompleteFlag(cmd, "date-order", bind.Choices("dmy", "mdy"))
	flags.StringVar(&im.source.Format, "format", "",
		"read every file as one of "+strings.Join(importfile.Formats, ", ")+" (default: by its content)")
	bind.Encoding(cmd, &im.source.Encoding)
	bind.Comment(cmd, &im.target.Comment)
	bind.RefuseVariables(cmd, "update", "skip-drivers", "map", "format")
	bind.CompleteFlag(cmd, "format", bind.Choices(importfile.Formats...))
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if cmd.Flags().Changed("format") && !slices.Contains(importfile.Formats, im.source.Format) {
			return clierr.Usagef("--format %q is unknown: use one of %s", im.source.Format, strings.Join(importfile.Formats, ", "))
		}
		s.Timeout = s.TimeoutOr(client.MaxRetry)
		paths, err := sheetsForDirectories(args)
		if err != nil {
			return err
		}
		im.source.Paths, im.source.Stdin = paths, cmd.InOrStdin()
		return s.Run(cmd, im.run)
	}
	return session.Calls(cmd, "tenant", "space")
}

// sheetsForDirectories replaces each directory by the sheets of an export. It takes no
// other file there, which might be an old copy or no input at all.
func sheetsForDirectories(args []string) (paths []string, _ error) {
	for _, arg := range args {
		if info, err := os.Stat(arg); arg == "-" || err != nil || !info.IsDir() {
			paths = append(paths, arg)
			continue
		}
		before := len(paths)
		for _, name := range sheetOrder {
			path := filepath.Join(arg, name+".csv")
			if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
				paths = append(paths, path)
			}
		}
		if len(paths) == before {
			return nil, clierr.Usagef("%s is a directory with neither subnets.csv nor addresses.csv: name its files, such as %s",
				arg, filepath.Join(arg, "*"))
		}
	}
	return paths, nil
}

func (im *importer) run(ctx context.Context, c *client.Client) error {
	// Before a long read, learn whether there is a cluster to import into, and as whom.
	identity, err := session.WithTimeout(im.Session, c.GetIdentity)(ctx, &allotv1.GetIdentityRequest{})
	if err != nil {
		return err
	}
	progress := render.NewMeter(im.cmd.ErrOrStderr())
	defer progress.Clear()
	im.source.Space, im.source.Progress, im.target.Progress = cmp.Or(im.Config.Space, "default"), progress.Show, progress.Show
	im.source.Cluster, im.source.Update = im.listers(ctx, c), im.target.Update
	im.target.Import = session.WithTimeout(im.Session, c.Import)

	// The records are most of the heap, stay to the end and have few pointers, so collecting often costs little.
	if os.Getenv("GOGC") == "" {
		defer debug.SetGCPercent(debug.SetGCPercent(importGCPercent))
	}
	plan, err := transfer.Load(ctx, im.source)
	if err != nil {
		return err
	}
	progress.Clear()
	if im.WasTyped("space") && plan.AllOutside(im.source.Space) {
		return clierr.Usagef("--space is for records that name no space, and all of these name another: " +
			"leave it out, or change the files")
	}
	tenant := cmp.Or(im.Config.Tenant, identity.GetTenant(), "default")
	im.describeFiles(plan, tenant)
	// A node checks against what it has, so have it catch up first.
	catchUp := &allotv1.ListSpacesRequest{PageSize: 1, Consistency: allotv1.Consistency_CONSISTENCY_LINEARIZABLE}
	if _, err := session.WithTimeout(im.Session, c.ListSpaces)(ctx, catchUp); err != nil {
		return err
	}
	if !im.dryRun {
		im.target.RequestID = rand.Text()
	}
	if err := plan.Check(ctx, im.target); client.Reason(err) == allotv1.ReasonUnknownField {
		return clierr.Reword(err, "%s\nUpgrade the node, or import with the CLI of its own release", client.Message(err))
	} else if err != nil {
		return err
	}
	written := 0
	if len(plan.Problems()) == 0 && !im.dryRun {
		written, err = plan.Write(ctx, im.target)
	}
	if errors.Is(err, transfer.ErrClusterChanged) && written > 0 && im.takeBack(ctx, c) {
		written = 0
	}
	progress.Clear()
	if err == nil || errors.Is(err, transfer.ErrClusterChanged) {
		err = cmp.Or(err, im.summarize(plan, tenant, written))
	}
	if written > 0 && err != nil || client.MaybeApplied(err) {
		wayOn := "Run it again to finish it."
		if errors.Is(err, transfer.ErrClusterChanged) {
			wayOn = "Settle the problem above, and run it again to finish it."
		}
		return clierr.Partial(clierr.Reword(err,
			"%s\nThe import stopped after writing at least %s. %s\nTo take it back: allot undo --request-id %s",
			client.Message(err), render.Plural(written, "record"), wayOn, im.target.RequestID))
	}
	return err
}

func (im *importer) listers(ctx context.Context, c *client.Client) transfer.Cluster {
	const fresh = allotv1.Consistency_CONSISTENCY_LINEARIZABLE
	// A file may make the space, or else the check says what is wrong with it. A node of the first release has no pools.
	unlessAbsent := func(err error) error {
		if code := connect.CodeOf(err); code == connect.CodeNotFound || code == connect.CodeInvalidArgument ||
			code == connect.CodeUnimplemented {
			return nil
		}
		return err
	}
	return transfer.Cluster{
		Subnets: func(space string) ([]*allotv1.Subnet, error) {
			request := &allotv1.ListSubnetsRequest{Space: space, Consistency: fresh}
			found, err := session.AllPages(ctx, request, session.WithTimeout(im.Session, c.ListSubnets))
			return found.GetSubnets(), unlessAbsent(err)
		},
		Blocks: func(space string) ([]*allotv1.Block, error) {
			request := &allotv1.ListBlocksRequest{Space: space, Consistency: fresh}
			found, err := session.AllPages(ctx, request, session.WithTimeout(im.Session, c.ListBlocks))
			return found.GetBlocks(), unlessAbsent(err)
		},
		Networks: func(space string) ([]*allotv1.Network, error) {
			request := &allotv1.ListNetworksRequest{Space: space, Consistency: fresh}
			found, err := session.AllPages(ctx, request, session.WithTimeout(im.Session, c.ListNetworks))
			return found.GetNetworks(), unlessAbsent(err)
		},
		Pools: func(space string) ([]*allotv1.Pool, error) {
			request := &allotv1.ListPoolsRequest{Space: space, Consistency: fresh}
			found, err := session.AllPages(ctx, request, session.WithTimeout(im.Session, c.ListPools))
			return found.GetPools(), unlessAbsent(err)
		},
	}
}

// takeBack undoes what the import has written, and reports whether it could.
func (im *importer) takeBack(ctx context.Context, c *client.Client) bool {
	request := &allotv1.UndoRequest{OfRequestId: im.target.RequestID, Comment: "the import was refused part way"}
	total, err := undo(ctx, request, session.WithTimeout(im.Session, c.Undo))
	return err == nil && len(total.GetGaps()) == 0
}

func (im *importer) describeFiles(plan *transfer.Plan, tenant string) {
	say := func(format string, args ...any) {
		fmt.Fprintln(im.cmd.ErrOrStderr(), render.Cell(fmt.Sprintf(format, args...)))
	}
	for _, file := range plan.Files {
		if file.Format != "" {
			say("%s: %s, %s", file.Name, file.Format, render.Plural(file.Records, "record"))
		}
		for _, note := range file.Notes {
			say("%s: note: %s", file.Name, note)
		}
		if file.Tenant != "" && file.Tenant != tenant {
			say("%s: note: this is an export of tenant %s, and it goes to tenant %s", file.Name, file.Tenant, tenant)
		}
	}
	if plan.Duplicates > 0 {
		say("note: left out %s that an earlier line has too", render.Plural(plan.Duplicates, "record"))
	}
}

// importSummary is the result of an import in JSON.
type importSummary struct {
	Tenant     string               `json:"tenant"`
	DryRun     bool                 `json:"dryRun"`
	Written    int                  `json:"written"`
	RequestID  string               `json:"requestId,omitempty"`
	Duplicates int                  `json:"duplicates"`
	Files      []transfer.File      `json:"files"`
	Kinds      []transfer.Counts    `json:"kinds"`
	Skipped    map[string]int       `json:"skipped"`
	Problems   []importfile.Problem `json:"problems"`
	Warnings   []string             `json:"warnings,omitempty"`
	Changes    []transfer.Change    `json:"changes,omitzero"`
}

// summarize prints the outcome, and returns an error if it has problems.
func (im *importer) summarize(plan *transfer.Plan, tenant string, written int) error {
	s := importSummary{Tenant: tenant, DryRun: im.dryRun, Written: written, Duplicates: plan.Duplicates, Files: plan.Files}
	if s.Problems = plan.Problems(); written > 0 {
		s.RequestID = im.target.RequestID
	}
	s.Kinds, s.Skipped = plan.Counts()
	stdout, stderr := bufio.NewWriter(im.cmd.OutOrStdout()), bufio.NewWriter(im.cmd.ErrOrStderr())
	s.Warnings = plan.Warnings()
	for _, warning := range s.Warnings {
		fmt.Fprintln(stderr, render.Cell("warning: "+warning))
	}
	var err error
	switch {
	case im.JSON():
		if im.dryRun {
			s.Changes = slices.AppendSeq([]transfer.Change{}, plan.Changes())
		}
		err = render.WriteJSON(stdout, s)
	case len(s.Problems) > 0:
		listProblems(stderr, s.Problems)
	default:
		if im.dryRun {
			err = listChanges(stdout, stderr, plan)
		}
		err = cmp.Or(err, render.Columns("KIND CREATED UPDATED UNCHANGED SKIPPED", s.Kinds, func(t transfer.Counts) []any {
			return []any{t.Kind, t.Created, t.Updated, t.Unchanged, t.Skipped}
		}).Write(stdout, stderr))
		for _, why := range slices.Sorted(maps.Keys(s.Skipped)) {
			fmt.Fprintf(stderr, "Skipped %s: %s.\n", render.Plural(s.Skipped[why], "record"), render.Cell(why))
		}
	}
	switch {
	case len(s.Problems) > 0:
		err = fmt.Errorf("found %s; nothing was written", render.Plural(len(s.Problems), "problem"))
	case im.dryRun:
		fmt.Fprintln(stderr, "Dry run: nothing was changed.")
	case written == 0:
		fmt.Fprintln(stderr, "Nothing to change.")
	case im.target.SkipDrivers:
		fmt.Fprintln(stderr, `No driver was asked. Tell each with "allot driver sync NAME --repair".`)
	}
	if written > 0 && len(s.Problems) == 0 && !im.JSON() {
		fmt.Fprintf(stderr, "To take it back: allot undo --request-id %s\n", s.RequestID)
	}
	return errors.Join(err, stdout.Flush(), stderr.Flush())
}

// listChanges prints a line for each record that would be written or skipped, and then the first changes field by field.
func listChanges(stdout, stderr *bufio.Writer, plan *transfer.Plan) error {
	for change := range plan.Changes() {
		fmt.Fprintln(stdout, render.Cell(change))
	}
	changes, err := plan.Foreseen()
	return cmp.Or(err, render.Changes(changes).Write(stdout, stderr))
}

// importHints say what to do at the command line about a reason. Each is given once.
var importHints = map[string]string{
	allotv1.ReasonSubnetNotFound: `An address needs its subnet. Check --tenant and --space, ` +
		`add a sheet of subnets to this command, mend the subnet's own line, or use "allot subnet create".`,
	allotv1.ReasonSpaceNotFound: `A sheet does not make a space. Check --tenant and --space, or create it with "allot space create".`,
	allotv1.ReasonPoolNotFound:  `A sheet does not make a pool. Create it with "allot pool create", or import an export in JSON Lines.`,
	allotv1.ReasonDiffers: "To let the files change what is there already, add --update. " +
		"A reservation or claim must be deleted first.",
	allotv1.ReasonDriverNotAsked: "To record these without asking their driver, a cluster admin can add --skip-drivers.",
}

func listProblems(w *bufio.Writer, problems []importfile.Problem) {
	hints := map[string]bool{}
	for _, problem := range problems {
		fmt.Fprintln(w, render.Cell(problem))
		if hint := importHints[problem.Reason]; hint != "" {
			hints[hint] = true
		}
	}
	for _, hint := range slices.Sorted(maps.Keys(hints)) {
		fmt.Fprintln(w, "hint:", hint)
	}
}
