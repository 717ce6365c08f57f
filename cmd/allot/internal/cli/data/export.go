package data

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/allot-ipam/allot/cmd/allot/internal/cli/bind"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/clierr"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/render"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/session"
	"github.com/allot-ipam/allot/cmd/allot/internal/importfile"
	"github.com/allot-ipam/allot/cmd/allot/internal/planfile"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

const formatCSV, formatYAML = "csv", "yaml"

// sheetOrder names the files of an export to a directory.
var sheetOrder = []string{"subnets", "addresses"}

var sheets = map[string]func(io.Writer) *importfile.SheetWriter{"subnets": importfile.WriteSubnets, "addresses": importfile.WriteAddresses}

type exporter struct {
	*session.Session
	cmd                 *cobra.Command
	request             *allotv1.ExportRequest
	path, format, sheet string // path is empty for stdout

	plan    planfile.Writer
	writers []recordWriter
	files   []*renameio.PendingFile
	paths   []string
}

type recordWriter interface {
	Write(*allotv1.Record) error
	Close() error
}

func ExportCommand(s *session.Session) *cobra.Command {
	request := &allotv1.ExportRequest{}
	cmd := s.Command(request, bind.Spec{
		Use: "export", File: "[PATH]",
		Short: "Write a tenant's plan and holdings as JSON Lines, CSV or YAML",
		Long: `Write a tenant's plan and holdings, all from one revision, to PATH or standard output.

JSON Lines carries every record. CSV is for people: one --sheet, or without that flag
subnets.csv and addresses.csv in the directory PATH. YAML is the plan, for
"allot plan" and "allot apply". A file is replaced only by a whole export. History,
tokens and drivers' settings are left out; "allot snapshot save" has those too.`,
		Example: `  allot export plan.jsonl
  allot export --format csv sheets/
  allot export --sheet addresses --space lab > lab.csv`,
		// Here --space is short for --spaces, so that no context or variable narrows an export unseen.
		Help: bind.Help{"consistency": bind.LinearizableHelp},
	})
	ex := &exporter{Session: s, cmd: cmd, request: request, paths: []string{}}
	cmd.Flags().StringVar(&ex.format, "format", "",
		"jsonl, csv or yaml (default: what PATH ends in; csv with --sheet or a PATH that ends in /; or else jsonl)")
	cmd.Flags().BoolVar(&ex.plan.Addresses, "addresses", false, "in YAML, also write the addresses that are no leases")
	cmd.Flags().StringVar(&ex.plan.ManagedBy, "managed-by", "",
		"in YAML, the plan's `name`; what other names manage is then left out (default: export-REVISION)")
	cmd.Flags().StringVar(&ex.sheet, "sheet", "", "write only this CSV sheet: subnets or addresses")
	bind.RefuseVariables(cmd, "format", "sheet", "addresses", "managed-by")
	bind.CompleteFlag(cmd, "format", bind.Choices(importfile.FormatJSONL, formatCSV, formatYAML))
	bind.CompleteFlag(cmd, "sheet", bind.Choices(slices.Sorted(maps.Keys(sheets))...))
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := ex.chooseOutput(args); err != nil {
			return err
		}
		return s.Run(cmd, ex.run)
	}
	return cmd
}

// chooseOutput decides where the export goes, and in which format.
func (ex *exporter) chooseOutput(args []string) error {
	if len(args) > 0 && args[0] != "-" {
		if ex.path = args[0]; ex.path == "" {
			return clierr.Usagef("PATH is empty; name a file or leave it out")
		}
	}
	namedCSV := strings.EqualFold(filepath.Ext(ex.path), ".csv")
	if ex.format == "" {
		if ex.format = importfile.FormatJSONL; namedCSV || ex.sheet != "" || strings.HasSuffix(ex.path, "/") {
			ex.format = formatCSV
		} else if isYAML(ex.path) {
			ex.format = formatYAML
		}
	}
	switch extension := strings.ToLower(filepath.Ext(ex.path)); {
	case extension == ".xlsx" || extension == ".xls":
		return clierr.Usagef("allot writes no workbooks: use --format csv, which spreadsheets open")
	case ex.format != formatCSV && ex.format != importfile.FormatJSONL && ex.format != formatYAML:
		return clierr.Usagef("--format %q is unknown: use jsonl, csv or yaml", ex.format)
	case ex.format != formatYAML && (ex.plan.Addresses || ex.plan.ManagedBy != ""):
		return clierr.Usagef("--addresses and --managed-by are for --format yaml")
	case ex.sheet != "" && sheets[ex.sheet] == nil:
		return clierr.Usagef("--sheet %q is unknown: use subnets or addresses", ex.sheet)
	case ex.sheet != "" && ex.format != formatCSV:
		return clierr.Usagef("--sheet is for --format csv")
	case ex.sheet == "" && ex.format == formatCSV && (ex.path == "" || namedCSV):
		return clierr.Usagef("CSV has two sheets: choose --sheet subnets or --sheet addresses, or name a directory for both")
	case ex.path == "" && ex.WasTyped("output") && (ex.JSON()) != (ex.format == importfile.FormatJSONL):
		return clierr.Usagef("--output %s does not fit an export in %s on standard output: choose with --format, or name a PATH",
			ex.cmd.Flag("output").Value, ex.format)
	}
	if ex.cmd.Flags().Changed("timeout") {
		ex.Config.AttemptTimeout = ex.Timeout // The whole may be of any size, so it limits each silence.
	}
	return nil
}

func (ex *exporter) run(ctx context.Context, c *client.Client) (err error) {
	defer func() {
		for _, file := range ex.files {
			err = errors.Join(err, file.Cleanup())
		}
	}()
	// A mistyped tenant would otherwise replace a good export with an empty one.
	if name := ex.Config.Tenant; name != "" && name != "default" {
		consistency := cmp.Or(ex.request.GetConsistency(), allotv1.Consistency_CONSISTENCY_LINEARIZABLE)
		request := &allotv1.GetTenantRequest{Name: name, Consistency: consistency}
		_, err := session.WithTimeout(ex.Session, c.GetTenant)(ctx, request)
		if client.Reason(err) == allotv1.ReasonTenantNotFound {
			return err
		}
	}
	progress := render.NewMeter(ex.cmd.ErrOrStderr())
	defer progress.Clear()
	var first *allotv1.ExportResponse
	records, lost := 0, importfile.Omitted{}
	for piece, err := range c.Exported(ctx, ex.request) {
		if err == nil && first == nil {
			first, err = piece, ex.open(piece)
		}
		if err != nil {
			return err
		}
		for _, record := range piece.GetRecords() {
			for _, w := range ex.writers {
				if err := w.Write(record); err != nil {
					return err
				}
			}
			if ex.format != formatCSV || lost.Note(record, ex.sheet) {
				records++
			}
		}
		if ex.path != "" || !render.IsTerminal(ex.cmd.OutOrStdout()) {
			progress.Show("Exporting", records, 0)
		}
	}
	if err := ex.commit(); err != nil {
		return err
	}
	progress.Clear()
	render.WarnIfStale(ex.cmd.ErrOrStderr(), first.GetHeader())
	if len(lost) > 0 {
		fmt.Fprintf(ex.cmd.ErrOrStderr(), "note: CSV cannot carry these, which --format jsonl does: %s\n", lost)
	}
	if ex.path == "" {
		return nil
	}
	if ex.format == formatYAML {
		records = ex.plan.Records
	}
	revision := first.GetHeader().GetRevision()
	return ex.PrintValue(ex.cmd,
		map[string]any{"tenant": first.GetTenant(), "revision": strconv.FormatUint(revision, 10), "records": records, "files": ex.paths},
		render.Sentence("Exported %s of tenant %s at revision %d to %s.",
			render.Plural(records, "record"), first.GetTenant(), revision, strings.Join(ex.paths, " and ")))
}

func (ex *exporter) open(first *allotv1.ExportResponse) error {
	if ex.format == formatCSV && ex.sheet == "" {
		if err := os.MkdirAll(ex.path, 0o700); err != nil {
			return err
		}
		for _, name := range sheetOrder {
			w, err := ex.create(filepath.Join(ex.path, name+".csv"))
			if err != nil {
				return err
			}
			ex.writers = append(ex.writers, sheets[name](w))
		}
		return nil
	}
	w, err := ex.create(ex.path)
	switch {
	case err != nil:
	case ex.format == formatYAML:
		ex.plan.To, ex.plan.OnlyOwn, ex.plan.Public = w, ex.plan.ManagedBy != "", len(ex.request.GetSpaces()) > 0
		// Files that began as an export must not come to own, and prune, what other files do.
		ex.plan.ManagedBy = cmp.Or(ex.plan.ManagedBy, fmt.Sprint("export-", first.GetHeader().GetRevision()))
		ex.writers = append(ex.writers, &ex.plan)
	case ex.format == formatCSV:
		ex.writers = append(ex.writers, sheets[ex.sheet](w))
	default:
		ex.writers = append(ex.writers, importfile.NewJSONLWriter(w, first.GetTenant(), first.GetHeader().GetRevision()))
	}
	return err
}

// create returns stdout, or a file that takes the place of path on commit.
func (ex *exporter) create(path string) (io.Writer, error) {
	if path == "" {
		return ex.cmd.OutOrStdout(), nil
	}
	ex.paths = append(ex.paths, path)
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is a directory, a pipe or a device: name a plain file, or none for standard output", path)
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	file, err := renameio.NewPendingFile(path,
		renameio.WithTempDir(filepath.Dir(path)), renameio.WithPermissions(0o600), renameio.WithExistingPermissions())
	if err != nil {
		return nil, fmt.Errorf("cannot write %s: %w", path, err)
	}
	ex.files = append(ex.files, file)
	return file, nil
}

func (ex *exporter) commit() error {
	for _, w := range ex.writers {
		if err := w.Close(); err != nil {
			return err
		}
	}
	for _, file := range ex.files {
		if err := file.CloseAtomicallyReplace(); err != nil {
			return err
		}
	}
	return nil
}

func isYAML(path string) bool {
	return slices.Contains([]string{".yaml", ".yml"}, strings.ToLower(filepath.Ext(path)))
}
