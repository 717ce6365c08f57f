package admin

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/allot-ipam/allot/cmd/allot/internal/backups"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/clierr"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/render"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/session"
)

// archiveSource is the flags of a command that reads archives.
type archiveSource struct {
	keysFile string
	until    backups.Until
}

func (a *archiveSource) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&a.keysFile, "backup-credentials-file", "",
		"an AWS credentials `file` for an archive at s3:// (default: the AWS_* variables, or else ~/.aws/credentials)")
}

func isArchive(place string) bool {
	info, err := os.Stat(place)
	return backups.IsURL(place) || err == nil && info.IsDir()
}

func fileOrArchives(cmd *cobra.Command, args []string) error {
	if len(args) < 2 {
		return oneFile(cmd, args)
	}
	for _, place := range args {
		if !isArchive(place) {
			return clierr.Usagef("unexpected argument %q: name one backup file, or directories and URLs of archives", place)
		}
	}
	return nil
}

func (a *archiveSource) open(s *session.Session, cmd *cobra.Command, places []string) (*backups.Archive, error) {
	var stores []backups.Store
	for _, place := range places {
		var store backups.Store = backups.Dir(place)
		if backups.IsURL(place) {
			var err error
			if store, err = backups.OpenS3(place, a.keysFile); err != nil {
				return nil, clierr.Usagef("%w", err)
			}
		}
		stores = append(stores, store)
	}
	return backups.OpenArchive(cmd.Context(), stores, s.Config.ClusterID)
}

// moment returns what is to be restored from a file or from archives.
func (a *archiveSource) moment(s *session.Session, cmd *cobra.Command, places []string) (m backups.Moment, err error) {
	if !isArchive(places[0]) {
		if _, err := os.Stat(places[0]); err == nil && a.until.String() != "" {
			return m, clierr.Usagef("%s is one backup, which has one moment: drop --until, or name the archive's directory", places[0])
		}
		m.Backup, err = openBackup(s, cmd, places[0])
		return m, err
	}
	archive, err := a.open(s, cmd, places)
	if err != nil {
		return m, err
	}
	m, err = archive.Replay(cmd.Context(), a.until)
	for _, warning := range m.Warnings {
		fmt.Fprintln(cmd.ErrOrStderr(), "warning:", render.Cell(warning))
	}
	return m, err
}

// finishRestore only warns, since the directory holds the restored state by now.
func finishRestore(cmd *cobra.Command, m backups.Moment, dir, place string) {
	if !isArchive(place) {
		return
	}
	if err := m.LogChanges(cmd.Context(), dir); err != nil {
		fmt.Fprintln(cmd.ErrOrStderr(), "warning: the records are restored, but not the change log:", err)
	}
	if !m.Time.IsZero() {
		fmt.Fprintf(cmd.ErrOrStderr(), "Restored the state of %s.\n", m.Time.UTC().Format(time.RFC3339Nano))
	}
	fmt.Fprintln(cmd.ErrOrStderr(),
		"The new cluster cannot write into this archive: move it aside, or give the nodes another --backup-dir or --backup-url.")
}

func (a *archiveSource) inspect(s *session.Session, cmd *cobra.Command, places []string) error {
	archive, err := a.open(s, cmd, places)
	if err != nil {
		return err
	}
	r, err := archive.Inspect(cmd.Context())
	if err != nil {
		return err
	}
	fields := struct {
		backups.Report
		Revision string         `json:"revision,omitempty"`
		Records  map[string]any `json:"records,omitempty"`
	}{Report: r}
	pairs := []any{
		"Cluster", r.ClusterID, "Nodes", strings.Join(r.Nodes, ", "), "Backups", r.Backups, "Backups of 1.0", render.IfSet(r.OldBackups),
		"Pieces", r.Pieces, "Bytes", r.Bytes,
	}
	for i, stretch := range r.Covers {
		if i > 0 && r.Covers[i-1].LastRevision+1 < stretch.FirstRevision {
			before := r.Covers[i-1]
			pairs = append(pairs, "Not covered", describeStretch(backups.Stretch{
				FirstRevision: before.LastRevision + 1, LastRevision: stretch.FirstRevision - 1,
				FirstTime: before.LastTime, LastTime: stretch.FirstTime,
			}))
		}
		pairs = append(pairs, "Covers", describeStretch(stretch))
	}
	if r.End != nil {
		var counts []any
		counts, fields.Records = recordCounts(r.End.RecordCounts())
		fields.Revision = strconv.FormatUint(r.End.Revision(), 10)
		pairs = append(append(pairs, "Revision", r.End.Revision()), counts...)
	}
	if err := s.PrintValue(cmd, fields, render.Properties(pairs...)); err != nil || len(r.Problems) == 0 {
		return err
	}
	return fmt.Errorf("the archive is not sound:\n%s", strings.Join(r.Problems, "\n"))
}

func describeStretch(s backups.Stretch) string {
	text := fmt.Sprintf("revisions %d to %d", s.FirstRevision, s.LastRevision)
	if s.FirstTime.IsZero() || s.LastTime.IsZero() {
		return text
	}
	return fmt.Sprintf("%s, from %s to %s", text, s.FirstTime.Format(time.RFC3339), s.LastTime.Format(time.RFC3339))
}
