package address

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"connectrpc.com/connect"
	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/cmd/allot/internal/cli/bind"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/clierr"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/render"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/session"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

// This file has --all-regions: one question to the whole tree of clusters, and the answers as one.

func allRegionsFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("all-regions", false, "ask this space's regions too, and merge the answers; one that gives none is named")
}

// regionName is that of an answer, for people.
func regionName(a *allotv1.RegionAnswer) string {
	if a.GetRegion() == "." {
		return "(here)"
	}
	return a.GetRegion()
}

// noteSilence warns of each region that gave no answer, or a doubtful one. It returns an error if any gave none.
func noteSilence(cmd *cobra.Command, r *allotv1.AskRegionsResponse) error {
	var silent []string
	for _, a := range r.GetAnswers() {
		name := render.Cell(regionName(a))
		if _, failed := a.GetAnswer().(*allotv1.RegionAnswer_Failure); failed || a.GetAnswer() == nil {
			silent = append(silent, name)
			fmt.Fprintf(cmd.ErrOrStderr(), "warning: no answer from region %s: %s\n", name, render.Cell(a.GetFailure()))
		}
		if cmp.Or(a.GetLookup().GetHeader(), a.GetSearch().GetHeader(), a.GetChanges().GetHeader()).GetStale() && a.GetRegion() != "." {
			fmt.Fprintf(cmd.ErrOrStderr(), "warning: the node that answered for region %s may be behind\n", name)
		}
		if gaps := slices.Concat(a.GetSearch().GetGaps(), a.GetChanges().GetGaps()); len(gaps) > 0 {
			fmt.Fprintf(cmd.ErrOrStderr(), "In %s:\n", name)
			render.WarnOfGaps(cmd.ErrOrStderr(), gaps)
		}
	}
	if len(silent) == 0 {
		return nil
	}
	return fmt.Errorf("this is not the whole answer, which lacks: %s", strings.Join(silent, ", "))
}

func lookupCommand(s *session.Session) *cobra.Command {
	request := new(allotv1.LookupRequest)
	cmd := s.Command(request, bind.Spec{
		Use: "lookup ADDRESS", Short: "Show who holds an address, with its floating addresses; or else what it is",
	})
	allRegions := allRegionsFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := s.SplitSpaces(request.ProtoReflect()); err != nil {
			return err
		}
		return s.Run(cmd, func(ctx context.Context, c *client.Client) error {
			if *allRegions {
				return lookUpInRegions(ctx, s, cmd, c, request)
			}
			found, err := session.WithTimeout(s, c.Lookup)(ctx, request)
			if err != nil {
				return err
			}
			return s.Print(cmd, request, found, render.Record(found))
		})
	}
	return cmd
}

func lookUpInRegions(ctx context.Context, s *session.Session, cmd *cobra.Command, c *client.Client, request *allotv1.LookupRequest) error {
	all, err := session.WithTimeout(s, c.AskRegions)(ctx, &allotv1.AskRegionsRequest{
		Question: &allotv1.AskRegionsRequest_Lookup{Lookup: request}, Space: request.GetSpace(),
	})
	if err != nil {
		return err
	}
	var t render.Table
	silence := noteSilence(cmd, all)
	for _, a := range all.GetAnswers() {
		if a.GetLookup() == nil {
			continue
		}
		if t.Rows != nil { // Regions may each use an address that their parent does not manage.
			t.Rows = append(t.Rows, nil)
		}
		t.Rows = slices.Concat(t.Rows, render.Properties("Region", regionName(a)).Rows, render.Record(a.GetLookup()).Rows)
	}
	switch {
	case t.Rows != nil:
	case silence != nil:
		t.Failure = fmt.Errorf("no cluster that answered has a holder of %s, but %w", request.GetAddress(), silence)
	default:
		words := fmt.Sprintf("%s has no holder in any region%s", request.GetAddress(), whereabouts(all.GetAnswers()))
		t.Failure = clierr.Reword(connect.NewError(connect.CodeNotFound, errors.New(words)), "%s", words)
	}
	if t.Failure != nil && !s.JSON() {
		return t.Failure
	}
	return s.Print(cmd, request, all, t)
}

// whereabouts follows the delegations down, and says what the cluster that has an address takes it for.
func whereabouts(answers []*allotv1.RegionAnswer) string {
	at := answers[0]
	for _, a := range answers[1:] {
		if below := at.GetNotHeld().GetRegion(); below != "" && a.GetRegion() == strings.TrimPrefix(at.GetRegion()+"/"+below, "./") {
			at = a
		}
	}
	e, where := at.GetNotHeld(), "here"
	if at.GetRegion() != "." {
		where = "in " + render.Cell(at.GetRegion())
	}
	state := strings.ReplaceAll(render.Cell(e.GetState()), "-", " ")
	switch {
	case e.GetSubnet() != "":
		state += " (" + render.Cell(e.GetSubnet()) + ")"
	case e.GetBlock() != "":
		state = "in block " + render.Cell(e.GetBlock()) + ", but in no subnet"
	}
	return fmt.Sprintf(": %s it is %s", where, state)
}

const defaultSearchLimit = 100

func searchRegions(ctx context.Context, s *session.Session, cmd *cobra.Command, c *client.Client, request *allotv1.SearchRequest) error {
	all, err := session.WithTimeout(s, c.AskRegions)(ctx, &allotv1.AskRegionsRequest{
		Question: &allotv1.AskRegionsRequest_Search{Search: request},
	})
	if err != nil {
		return err
	}
	// Each cluster has its best first, so they take turns, and those that fit as a whole go ahead.
	merged, regions, places := new(allotv1.SearchResponse), map[*allotv1.SearchResult]string{}, map[*allotv1.SearchResult]int{}
	for _, a := range all.GetAnswers() {
		for place, hit := range a.GetSearch().GetResults() {
			if merged.Results, regions[hit], places[hit] = append(merged.Results, hit), regionName(a), place; !hit.GetExact() {
				places[hit] += session.MaxPageSize
			}
		}
		merged.More, merged.Incomplete = merged.GetMore() || a.GetSearch().GetMore(), merged.GetIncomplete() ||
			a.GetSearch().GetIncomplete()
	}
	slices.SortStableFunc(merged.Results, func(a, b *allotv1.SearchResult) int { return places[a] - places[b] })
	if limit := int(cmp.Or(request.GetLimit(), defaultSearchLimit)); len(merged.GetResults()) > limit {
		merged.Results, merged.More = merged.GetResults()[:limit], true
	}
	t := searchTable(merged, request, regions)
	if t.Failure = noteSilence(cmd, all); t.Failure != nil && len(merged.GetResults()) == 0 {
		t.Note = "Nothing matches in the clusters that answered."
	}
	return s.Print(cmd, request, all, t)
}

// listRegions merges the logs by their clusters' clocks.
func (l *logReader) listRegions(ctx context.Context, c *client.Client) error {
	ask := func(region, token string) (*allotv1.AskRegionsResponse, error) {
		page := proto.CloneOf(l.request)
		page.PageToken, page.PageSize = token, uint32(min(session.MaxPageSize, cmp.Or(l.limit, session.MaxPageSize)))
		return session.WithTimeout(l.Session, c.AskRegions)(ctx, &allotv1.AskRegionsRequest{
			Question: &allotv1.AskRegionsRequest_Changes{Changes: page}, Region: region, Space: l.request.GetSpace(),
		})
	}
	all, err := ask("", "")
	if err != nil {
		return err
	}
	var lists [][]*allotv1.Change
	regions, more := map[*allotv1.Change]string{}, false
	for _, a := range all.GetAnswers() {
		for log := a.GetChanges(); log.GetNextPageToken() != "" && (l.limit == 0 || uint(len(log.GetChanges())) < l.limit); {
			next, err := ask(a.GetRegion(), log.GetNextPageToken())
			if err != nil {
				return err
			}
			page := next.GetAnswers()[0]
			if page.GetChanges() == nil {
				a.Answer = page.GetAnswer()
				break
			}
			log.Changes, log.NextPageToken = append(log.Changes, page.GetChanges().GetChanges()...), page.GetChanges().GetNextPageToken()
			log.Gaps = render.DistinctGaps(append(log.Gaps, page.GetChanges().GetGaps()...))
		}
		for _, change := range a.GetChanges().GetChanges() {
			regions[change] = regionName(a)
		}
		lists, more = append(lists, a.GetChanges().GetChanges()), more || a.GetChanges().GetNextPageToken() != ""
	}
	merged := mergeByTime(lists, l.request.GetOldestFirst())
	if l.limit > 0 && uint(len(merged)) > l.limit {
		merged, more = merged[:l.limit], true
	}
	t := logTable(merged, regions, more)
	if t.Failure = noteSilence(l.cmd, all); t.Failure != nil && len(merged) == 0 {
		t.Note = "No such change is on record in the clusters that answered."
	}
	return l.Print(l.cmd, l.request, all, t)
}

// mergeByTime keeps the order within each list, even where its cluster's clock went back.
func mergeByTime(lists [][]*allotv1.Change, oldestFirst bool) (merged []*allotv1.Change) {
	for {
		if lists = slices.DeleteFunc(lists, func(list []*allotv1.Change) bool { return len(list) == 0 }); len(lists) == 0 {
			return merged
		}
		next := 0
		for i, list := range lists {
			if order := list[0].GetTime().AsTime().Compare(lists[next][0].GetTime().AsTime()); order != 0 && (order < 0) == oldestFirst {
				next = i
			}
		}
		merged, lists[next] = append(merged, lists[next][0]), lists[next][1:]
	}
}
