package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"time"

	"connectrpc.com/connect"
	"github.com/spf13/cobra"

	"github.com/allot-ipam/allot/cmd/allot/internal/backups"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/bind"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/clierr"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/render"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/session"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

func snapshotCommands(s *session.Session) *cobra.Command {
	return session.Group("snapshot", "Back up all records, and restore them", saveCommand(s), inspectCommand(s), restoreCommand(s))
}

func oneFile(cmd *cobra.Command, args []string) error {
	if err := bind.Args("FILE")(cmd, args); err != nil {
		return err
	}
	if args[0] == "" || args[0] == "-" {
		return clierr.Usagef("FILE is %q: name a file, since a backup is checked as a whole and cannot be piped", args[0])
	}
	return nil
}

func saveCommand(s *session.Session) *cobra.Command {
	request := &allotv1.SaveSnapshotRequest{}
	cmd := s.Command(request, bind.Spec{
		Use: "save", File: "FILE",
		Short: "Write a backup of a running cluster",
		Long: `Write a backup of all records at one revision. Writes go on meanwhile.

FILE is replaced only by a whole backup whose checksum is right. If a server fails,
or is silent for --timeout, the next is tried.`,
		Help: bind.Help{"consistency": bind.LinearizableHelp},
	})
	cmd.Args = oneFile
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return s.Run(cmd, func(ctx context.Context, _ *client.Client) error {
			var saved backups.Backup
			var header *allotv1.ResponseHeader
			err := s.EachServer(ctx, s.Timeout, func(c *client.Client, server string) (again bool, err error) {
				saved, err = backups.Save(args[0], func(w io.Writer) (err error) {
					header, err = download(ctx, s, c, server, request, w)
					return err
				})
				_, local := errors.AsType[*fs.PathError](err)
				return err != nil && !local, err
			})
			if client.Reason(err) == allotv1.ReasonNoQuorum {
				return clierr.Reword(err, "%s (NO_QUORUM)\n"+
					"To save what one node has, which may lack the latest writes, add --consistency local", client.Message(err))
			}
			if err != nil {
				return err
			}
			render.WarnIfStale(cmd.ErrOrStderr(), header)
			return s.PrintValue(cmd, backupFields(saved, header.GetRevision()), render.Sentence(
				"Saved revision %d of cluster %s from %s in %s (%d bytes).",
				header.GetRevision(), saved.ClusterID, saved.Node, args[0], saved.Bytes))
		})
	}
	return session.NamedServersOnly(cmd)
}

// download limits the wait for each piece, since the whole may be of any size.
func download(
	ctx context.Context, s *session.Session, c *client.Client, server string, request *allotv1.SaveSnapshotRequest, w io.Writer,
) (header *allotv1.ResponseHeader, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(s.Timeout, func() { cancel(fmt.Errorf("it was silent for %s", s.Timeout)) })
	defer silence.Stop()

	stream, err := c.SaveSnapshot(ctx, request)
	if err == nil {
		defer func() {
			cancel(nil) // or Close would wait for the stream's end
			_ = stream.Close()
		}()
		for stream.Receive() {
			silence.Stop()
			header = stream.Msg().GetHeader()
			if _, err := w.Write(stream.Msg().GetData()); err != nil {
				return nil, err
			}
			silence.Reset(s.Timeout)
		}
		err = stream.Err()
	}
	switch {
	case err == nil || client.Detail(err) != nil:
		return header, err
	case ctx.Err() != nil:
		return nil, fmt.Errorf("no backup came from %s: %w", server, context.Cause(ctx))
	}
	return nil, connect.NewError(connect.CodeOf(err), fmt.Errorf("no backup came from %s: %s", server, client.Message(err)))
}

func inspectCommand(s *session.Session) *cobra.Command {
	var source archiveSource
	cmd := &cobra.Command{
		Use:   "inspect FILE [ARCHIVE...]",
		Short: "Check a backup or an archive, and say what it holds",
		Long: `Check a backup or an archive, and say what it holds.

FILE is a backup, or an archive: a node's --backup-dir or --backup-url. If each node
had its own, name them all. Every file in an archive is checked, and the revisions
that can be restored are shown. The status is 1 if a file is damaged, or if a
restore to the end would fail.`,
		Example: "  allot snapshot inspect /var/backups/allot",
		Args:    fileOrArchives,
		RunE: func(cmd *cobra.Command, args []string) error {
			if isArchive(args[0]) {
				return source.inspect(s, cmd, args)
			}
			b, err := openBackup(s, cmd, args[0])
			if err != nil {
				return err
			}
			fields := backupFields(b, b.State.Revision())
			counts, records := recordCounts(b.State.RecordCounts())
			fields["paused"], fields["records"] = b.State.Paused, records
			return s.PrintValue(cmd, fields, render.Properties(append([]any{
				"Cluster", b.ClusterID, "Node", b.Node, "Version", b.Version, "Time", b.Time.UTC().Format(time.RFC3339),
				"Revision", b.State.Revision(), "Bytes", b.Bytes, "Paused", render.IfSet(b.State.Paused),
			}, counts...)...))
		},
	}
	source.addFlags(cmd)
	return session.Takes(cmd, session.OfflineFlags...)
}

// recordCounts returns them as captions and values, and as JSON.
func recordCounts(c map[string]int) (counts []any, records map[string]any) {
	counts, records = []any{
		"Tenants", c["tenant"], "Spaces", c["space"], "Blocks", c["block"], "Networks", c["network"], "Subnets", c["subnet"],
		"Allocations", c["allocation"], "Reservations", c["reservation"], "Claims", c["claim"], "History", c["history"],
	}, map[string]any{}
	for pair := range slices.Chunk(counts, 2) {
		records[strings.ToLower(fmt.Sprint(pair[0]))] = pair[1]
	}
	return counts, records
}

func openBackup(s *session.Session, cmd *cobra.Command, path string) (backups.Backup, error) {
	b, err := backups.Open(path)
	if err != nil {
		return b, err
	}
	if b.Stale {
		fmt.Fprintf(cmd.ErrOrStderr(), "warning: node %s may have been behind its cluster when it made this backup\n", render.Cell(b.Node))
	}
	return b, checkPin(s, path, b.ClusterID)
}

func backupFields(b backups.Backup, revision uint64) map[string]any {
	return map[string]any{
		"clusterId": b.ClusterID, "node": b.Node, "version": b.Version, "time": b.Time.UTC(), "stale": b.Stale,
		"revision": strconv.FormatUint(revision, 10), "bytes": b.Bytes,
	}
}

// checkPin applies --cluster-id to a file or a directory.
func checkPin(s *session.Session, path, clusterID string) error {
	if pinned := s.Config.ClusterID; pinned != "" && pinned != clusterID {
		return fmt.Errorf("%s is of cluster %s, but --cluster-id is %s", path, render.Cell(clusterID), pinned)
	}
	return nil
}

func restoreCommand(s *session.Session) *cobra.Command {
	var dir, name string
	var source archiveSource
	var options backups.Options
	cmd := &cobra.Command{
		Use:   "restore FILE [ARCHIVE...]",
		Short: "Make a backup or an archive the data directory of a new cluster's first node",
		Long: `Make a backup or an archive the data directory of a new cluster's first node.

FILE is a backup, or an archive: a node's --backup-dir or --backup-url. If each node
had its own, name them all. An archive is restored to its end, or --until a revision
or a time.

All that is used is checked first. No node is called, and the directory must be
missing or empty. What happened later is lost, so the new cluster has another id,
and chooses no address until "allot cluster resume".`,
		Example: `  allot snapshot restore allot.backup --data-dir /var/lib/allot --name n1
  allot snapshot restore /var/backups/allot --data-dir /var/lib/allot --name n1 --until 2026-01-31T12:00:00Z`,
		Args: fileOrArchives,
		RunE: func(cmd *cobra.Command, args []string) error {
			if dir == "" || name == "" {
				return clierr.Usagef("--data-dir and --name are required: give those that the node will be started with")
			}
			m, err := source.moment(s, cmd, args)
			if err != nil {
				return err
			}
			m.Options.Clone = options.Clone
			o, err := backups.Restore(m.Backup, dir, name, time.Now(), m.Options)
			if err != nil {
				return err
			}
			finishRestore(cmd, m, dir, args[0])
			return printOutcome(s, cmd, dir, o)
		},
	}
	cmd.Flags().StringVar(&dir, "data-dir", "", "the new node's `directory`, missing or empty")
	cmd.Flags().StringVar(&name, "name", "", "the new node's name")
	cmd.Flags().Var(&source.until, "until", "the last `revision or time` (RFC 3339) to restore from an archive (default: its end)")
	bind.RefuseVariables(cmd, "until")
	source.addFlags(cmd)
	addCloneFlag(cmd, &options)
	return session.Takes(cmd, session.OfflineFlags...)
}

func recoverCommand(s *session.Session) *cobra.Command {
	var dir string
	var dryRun, confirmed bool
	var options backups.Options
	cmd := &cobra.Command{
		Use:   "recover",
		Short: "Make a stopped survivor a new cluster, after the quorum is lost for good",
		Long: `Make a stopped survivor the only member of a new cluster, after the quorum is
lost for good. It cannot be undone.

Stop all survivors and run --dry-run on each. Recover the one with the highest last
term, and among those the highest last index. Acknowledged writes that it never got
are lost, so the new cluster has another id, and chooses no address until
"allot cluster resume".`,
		Example: `  allot cluster recover --data-dir /var/lib/allot --dry-run
  allot cluster recover --data-dir /var/lib/allot --yes`,
		Args: bind.Args(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if dir == "" {
				return clierr.Usagef("--data-dir is required: give that of a stopped survivor")
			}
			if !dryRun && !confirmed {
				return clierr.Usagef("a recovery can lose acknowledged writes, and cannot be undone: " +
					"compare the survivors with --dry-run, then confirm with --yes")
			}
			pinned := s.Config.ClusterID != "" // Only a dry run tells whose directory it is before that is changed.
			o, err := backups.Recover(dir, time.Now(), dryRun || pinned, options)
			if err = cmp.Or(err, checkPin(s, dir, o.OldClusterID)); err == nil && pinned && !dryRun {
				o, err = backups.Recover(dir, time.Now(), false, options)
			}
			if err != nil {
				return err
			}
			return printOutcome(s, cmd, dir, o)
		},
	}
	cmd.Flags().StringVar(&dir, "data-dir", "", "the stopped survivor's `directory`")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "only say how far its log goes")
	cmd.Flags().BoolVar(&confirmed, "yes", false, "confirm that the other voters are gone for good")
	addCloneFlag(cmd, &options)
	bind.RefuseVariables(cmd, "yes")
	return session.Takes(cmd, session.OfflineFlags...)
}

func printOutcome(s *session.Session, cmd *cobra.Command, dir string, o backups.Outcome) error {
	t := render.Properties(
		"Node", o.Node, "Old cluster", o.OldClusterID, "Old revision", o.OldRevision, "Allocations", o.Allocations,
		"Last term", render.IfSet(o.LastTerm), "Last index", render.IfSet(o.LastIndex),
		"New cluster", o.ClusterID, "New revision", render.IfSet(o.Revision),
	)
	if err := s.PrintValue(cmd, o, t); err != nil {
		return err
	}
	if o.ClusterID == "" {
		fmt.Fprintln(cmd.ErrOrStderr(), "Dry run: nothing was changed. The best survivor has the highest last term, then index.")
	} else {
		printNextSteps(cmd.ErrOrStderr(), dir, o)
	}
	return nil
}
