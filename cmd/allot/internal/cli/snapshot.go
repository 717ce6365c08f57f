package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"
	"strings"
	"time"

	"connectrpc.com/connect"
	"github.com/spf13/cobra"

	"github.com/allot-ipam/allot/cmd/allot/internal/rescue"
	"github.com/allot-ipam/allot/fsm"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

func (a *app) snapshotCommands() *cobra.Command {
	return group("snapshot", "Back up all records, and restore them", a.saveCommand(), a.inspectCommand(), a.restoreCommand())
}

func oneFile(cmd *cobra.Command, args []string) error {
	if err := (positions{{field: &field{name: "file"}}}).check(cmd, args); err != nil {
		return err
	}
	if args[0] == "" || args[0] == "-" {
		return usagef("FILE is %q: name a file, since a backup is checked as a whole and cannot be piped", args[0])
	}
	return nil
}

func (a *app) saveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "save FILE",
		Short: "Write a backup of a running cluster",
		Long: `Write a backup of all records at one revision. Writes go on meanwhile.

FILE is replaced only by a whole backup whose checksum is right. If a server fails,
or is silent for --timeout, the next is tried.`,
		Args: oneFile,
	}
	request := &allotv1.SaveSnapshotRequest{}
	bindRequest(cmd, request.ProtoReflect(), spec{use: "save", help: map[string]string{
		"consistency": "linearizable has every acknowledged write; local works without a quorum (default linearizable)",
	}})
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return a.session(cmd, func(ctx context.Context, _ *client.Client) error {
			var saved rescue.Backup
			var header *allotv1.ResponseHeader
			err := a.eachServer(ctx, a.timeout, func(c *client.Client, server string) (again bool, err error) {
				saved, err = rescue.Save(args[0], func(w io.Writer) (err error) {
					header, err = a.download(ctx, c, server, request, w)
					return err
				})
				_, local := errors.AsType[*fs.PathError](err)
				return err != nil && !local, err
			})
			if client.Reason(err) == "NO_QUORUM" {
				return reword(err, "%s (NO_QUORUM)\nTo save what one node has, which may lack the latest writes, add --consistency local",
					client.Message(err))
			}
			if err != nil {
				return err
			}
			warnIfStale(cmd.ErrOrStderr(), header)
			return a.printValue(cmd, backupFields(saved, header.GetRevision()), sentence("Saved revision %d of cluster %s from %s in %s (%d bytes).",
				header.GetRevision(), saved.ClusterID, saved.Node, args[0], saved.Bytes))
		})
	}
	return namedServersOnly(cmd)
}

// download limits the wait for each piece, since the whole may be of any size.
func (a *app) download(ctx context.Context, c *client.Client, server string, request *allotv1.SaveSnapshotRequest, w io.Writer) (header *allotv1.ResponseHeader, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(a.timeout, func() { cancel(fmt.Errorf("it was silent for %s", a.timeout)) })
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
			silence.Reset(a.timeout)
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

func (a *app) inspectCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "inspect FILE",
		Short: "Check every record of a backup, and say what it holds",
		Args:  oneFile,
		RunE: func(cmd *cobra.Command, args []string) error {
			b, err := a.openBackup(cmd, args[0])
			if err != nil {
				return err
			}
			lines := []property{
				{"Cluster", b.ClusterID}, {"Node", b.Node}, {"Version", b.Version}, {"Time", b.Time.UTC().Format(time.RFC3339)},
				{"Revision", b.State.Revision()}, {"Bytes", b.Bytes}, {"Paused", ifSet(b.State.Paused)},
			}
			fields, counts := backupFields(b, b.State.Revision()), map[string]any{}
			for _, p := range censusProperties(b.State.Census()) {
				lines, counts[strings.ToLower(p.name)] = append(lines, p), p.value
			}
			fields["paused"], fields["records"] = b.State.Paused, counts
			return a.printValue(cmd, fields, properties(lines))
		},
	}
	return takes(cmd, offlineFlags...)
}

func (a *app) openBackup(cmd *cobra.Command, path string) (rescue.Backup, error) {
	b, err := rescue.Open(path)
	if err != nil {
		return b, err
	}
	if b.Stale {
		fmt.Fprintf(cmd.ErrOrStderr(), "warning: node %s may have been behind its cluster when it made this backup\n", cell(b.Node))
	}
	return b, a.checkPin(path, b.ClusterID)
}

func backupFields(b rescue.Backup, revision uint64) map[string]any {
	return map[string]any{
		"clusterId": b.ClusterID, "node": b.Node, "version": b.Version, "time": b.Time.UTC(), "stale": b.Stale,
		"revision": strconv.FormatUint(revision, 10), "bytes": b.Bytes,
	}
}

func censusProperties(c fsm.Census) []property {
	return []property{
		{"Tenants", c.Tenants}, {"Spaces", c.Spaces}, {"Blocks", c.Blocks}, {"Networks", c.Networks}, {"Subnets", c.Subnets},
		{"Allocations", c.Allocations}, {"Reservations", c.Reservations}, {"Claims", c.Claims}, {"History", c.History},
	}
}
