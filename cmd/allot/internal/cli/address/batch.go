package address

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/allot-ipam/allot/cmd/allot/internal/cli/bind"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/clierr"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/render"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/session"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/apitext"
	"github.com/allot-ipam/allot/rpc/client"
	"github.com/allot-ipam/allot/rpc/textfile"
)

// maxBatchInput is more than a node takes in one request.
const maxBatchInput = 8 << 20

func batchCommand(s *session.Session) *cobra.Command {
	var encoding textfile.Encoding
	var comment string
	cmd := &cobra.Command{
		Use:   "batch",
		Short: "Allocate, release, renew and look up many addresses in one call",
		Long: `Allocate, release, renew and look up many addresses in one call.

Standard input is the request of the API's Batch, in JSON. Each operation has its
own result, and the command fails if any of them does.`,
		Example: `  echo '{"operations": [{"allocate": {"subnet": "web", "owner": "vm-1"}},
                        {"release": {"owner": "vm-0"}}]}' | allot ip batch`,
		Args: bind.Args(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			text, err := textfile.Read(io.LimitReader(cmd.InOrStdin(), maxBatchInput), &encoding)
			if err != nil {
				return clierr.Usagef("standard input: %w", err)
			}
			request := new(allotv1.BatchRequest)
			if err := protojson.Unmarshal([]byte(text), request); err != nil {
				return clierr.Usagef("standard input is no Batch request in UTF-8 JSON, so nothing was sent: %s",
					apitext.ExplainJSON(err.Error()))
			}
			request.Comment = cmp.Or(request.GetComment(), comment)
			return s.Run(cmd, func(ctx context.Context, c *client.Client) error {
				answer, err := session.WithTimeout(s, c.Batch)(ctx, request)
				if err != nil {
					return err
				}
				return s.Print(cmd, request, answer, batchTable(answer))
			})
		},
	}
	bind.Encoding(cmd, &encoding)
	bind.Comment(cmd, &comment)
	return session.Calls(cmd, "tenant", "space")
}

func batchTable(answer *allotv1.BatchResponse) render.Table {
	number, failed := 0, 0
	t := render.Columns("OPERATION ADDRESSES NOT-APPLIED ERROR", answer.GetResults(), func(r *allotv1.OperationResult) []any {
		held := slices.Concat(r.GetAllocate().GetAllocations(), r.GetRelease().GetReleased(), r.GetRenew().GetAllocations())
		if found := r.GetLookup().GetAllocation(); found != nil {
			held = append(held, found)
		}
		if number++; r.GetError() != nil {
			failed++
		}
		return []any{number, render.Addresses(held), r.GetAllocate().GetNotApplied(), r.GetError().GetMessage()}
	})
	if failed > 0 {
		t.Failure = fmt.Errorf("%d of %d operations failed; the others were carried out", failed, number)
	}
	return t.DropEmpty("NOT-APPLIED", "ERROR")
}
