package address

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/cmd/allot/internal/cli/bind"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/clierr"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/render"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/session"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

const defaultLogLimit = 50

// logStarts are the flags that tell --follow where to begin.
var logStarts = []string{"since", "after-revision", "page-token", "oldest-first"}

type logReader struct {
	*session.Session
	cmd        *cobra.Command
	request    *allotv1.ListChangesRequest
	limit      uint
	follow     bool
	allRegions *bool
	// written says that changes have been printed.
	written bool
}

func logCommand(s *session.Session) *cobra.Command {
	l := &logReader{Session: s, request: new(allotv1.ListChangesRequest)}
	l.cmd = s.Command(l.request, bind.Spec{
		Use:   "log [ADDRESS]",
		Short: "Show who changed what, field by field, newest first",
		Long: `Show who changed what, field by field, newest first.

It covers all spaces, unless --space is on the command line. A tenant sees the changes
to its own records, and a cluster admin who names no tenant sees all.`,
		Example: `  allot log --kind subnet --name web
  allot log 10.0.0.0/24 --since '2h ago' --limit 0
  allot log --subject token:red/ci --follow`,
		Help: bind.Help{
			"kind":       `only this kind of record, such as subnet, allocation, token or member (default: all but cooldown)`,
			"subject":    `only what this subject did, as "allot whoami" names it`,
			"since":      `only from this moment on, such as 2026-03-01T14:30:00Z or "2h ago"`,
			"request-id": "only the changes of the call that had this id",
			"page-token": "go on from this nextPageToken, or with --follow from this followToken",
		},
		Omit: []string{"page-size"},
		Adapt: func(f *bind.Field) {
			if f.Name == "of-request-id" {
				f.Name = "request-id"
			}
		},
	})
	flags := l.cmd.Flags()
	flags.Uint64Var(&l.request.Revision, "revision", 0, "only the changes of this `revision`")
	flags.UintVar(&l.limit, "limit", defaultLogLimit, "show at most this `number` of changes, or with 0 all")
	flags.BoolVarP(&l.follow, "follow", "f", false, "show the latest, oldest first, and then each new change until interrupted")
	l.allRegions = allRegionsFlag(l.cmd)
	// A variable that was exported for another command, such as ALLOT_NAME, must hide nothing.
	bind.RefuseVariables(l.cmd, logStarts...)
	bind.RefuseVariables(l.cmd, "address", "kind", "name", "owner", "subject", "until", "revision", "request-id", "limit", "follow")
	l.cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := cmp.Or(l.checkFlags(), s.SplitSpaces(l.request.ProtoReflect())); err != nil {
			return err
		}
		s.Config.Logger = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
		return s.Run(cmd, l.run)
	}
	return l.cmd
}

func (l *logReader) hasStart() bool { return slices.ContainsFunc(logStarts, l.cmd.Flags().Changed) }

func (l *logReader) checkFlags() error {
	given, r := l.cmd.Flags().Changed, l.request
	switch {
	case given("revision") && r.GetRevision() == 0:
		return clierr.Usagef("--revision is zero; give 1 or more, or leave it out")
	case given("since") && given("until") && r.GetUntil().AsTime().Before(r.GetSince().AsTime()):
		return clierr.Usagef("--until is before --since, so nothing would pass: swap them")
	case *l.allRegions && slices.ContainsFunc([]string{"follow", "revision", "after-revision", "page-token", "min-revision"}, given):
		return clierr.Usagef("each region has revisions of its own, so --all-regions takes none, no page token and no --follow: " +
			"choose by --since and --until")
	case l.follow && (given("until") || given("revision")):
		return clierr.Usagef("--follow has no end, so it takes neither --until nor --revision")
	case l.follow && given("limit") && l.hasStart():
		return clierr.Usagef("--follow shows all from where it is told to start: leave --limit out")
	}
	return nil
}

func (l *logReader) run(ctx context.Context, c *client.Client) error {
	if l.follow {
		if err := l.followLog(ctx, c); ctx.Err() == nil { // An interrupt is how it is meant to end.
			return err
		}
		return nil
	}
	if *l.allRegions {
		return l.listRegions(ctx, c)
	}
	found, err := l.list(ctx, c)
	if err != nil {
		return err
	}
	return l.Print(l.cmd, l.request, found, logTable(found.GetChanges(), nil, found.GetNextPageToken() != ""))
}

func logTable(changes []*allotv1.Change, regions map[*allotv1.Change]string, more bool) render.Table {
	return render.ChangesOfRegions(changes, regions).
		NoteIf(len(changes) == 0, `No such change is on record. "allot cluster settings get" shows how long they are kept.`).
		NoteIf(more, fmt.Sprintf("Stopped after %s; --limit 0 shows all.", render.Plural(len(changes), "change")))
}

// list merges pages up to the limit. Its nextPageToken and followToken go on from exactly what it has.
func (l *logReader) list(ctx context.Context, c *client.Client) (*allotv1.ListChangesResponse, error) {
	all := new(allotv1.ListChangesResponse)
	nextPage := func(ctx context.Context, request *allotv1.ListChangesRequest) (*allotv1.ListChangesResponse, error) {
		if request.PageSize = session.MaxPageSize; l.limit > 0 {
			request.PageSize = uint32(min(session.MaxPageSize, l.limit-uint(len(all.GetChanges()))))
		}
		return session.WithTimeout(l.Session, c.ListChanges)(ctx, request)
	}
	for page, err := range client.Pages(ctx, nextPage, l.request) {
		if err != nil {
			return nil, err
		}
		if all.GetHeader() == nil || l.request.GetOldestFirst() {
			all.FollowToken = page.GetFollowToken()
		}
		if all.Header = cmp.Or(all.GetHeader(), page.GetHeader()); page.GetHeader().GetStale() {
			all.Header.Stale = true
		}
		all.Changes, all.NextPageToken = append(all.Changes, page.GetChanges()...), page.GetNextPageToken()
		if all.Gaps = render.DistinctGaps(append(all.Gaps, page.GetGaps()...)); l.limit > 0 && uint(len(all.GetChanges())) >= l.limit {
			break
		}
	}
	return all, nil
}

func (l *logReader) followLog(ctx context.Context, c *client.Client) error {
	request := proto.CloneOf(l.request)
	if request.PageSize = session.MaxPageSize; l.limit > 0 && !l.hasStart() {
		latest, err := l.list(ctx, c)
		if err != nil {
			return err
		}
		slices.Reverse(latest.GetChanges())
		if err := l.write(latest); err != nil {
			return err
		}
		request.PageToken = latest.GetFollowToken()
	}
	for page, err := range c.FollowChanges(ctx, request) {
		if err == nil {
			err = l.write(page)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// write prints a page of a stream in one write: in JSON, a line for each change.
func (l *logReader) write(page *allotv1.ListChangesResponse) (err error) {
	render.WarnOfGaps(l.cmd.ErrOrStderr(), page.GetGaps())
	var text bytes.Buffer
	if l.JSON() {
		for _, change := range page.GetChanges() {
			err = cmp.Or(err, render.WriteJSONLine(&text, render.APIJSON(change)))
		}
	} else if len(page.GetChanges()) > 0 {
		if l.written {
			text.WriteByte('\n')
		}
		l.written, err = true, render.Changes(page.GetChanges()).Write(&text, l.cmd.ErrOrStderr())
	}
	if err == nil {
		_, err = text.WriteTo(l.cmd.OutOrStdout())
	}
	return err
}
