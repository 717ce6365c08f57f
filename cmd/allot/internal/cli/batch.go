package cli

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/apitext"
	"github.com/allot-ipam/allot/rpc/client"
)

// maxBatchInput is more than a node takes in one request.
const maxBatchInput = 8 << 20

func (a *app) batchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "batch",
		Short: "Allocate, release, renew and look up many addresses in one call",
		Long: `Allocate, release, renew and look up many addresses in one call.

Standard input is the request of the API's Batch, in JSON. Each operation has its
own result, and the command fails if any of them does.`,
		Example: `  echo '{"operations": [{"allocate": {"subnet": "web", "owner": "vm-1"}},
                        {"release": {"owner": "vm-0"}}]}' | allot ip batch`,
		Args: positions{}.check,
		RunE: func(cmd *cobra.Command, _ []string) error {
			text, err := io.ReadAll(io.LimitReader(cmd.InOrStdin(), maxBatchInput))
			if err != nil {
				return err
			}
			request := new(allotv1.BatchRequest)
			if err := protojson.Unmarshal(bytes.TrimPrefix(text, []byte("\ufeff")), request); err != nil {
				return usagef("standard input is no Batch request in UTF-8 JSON, so nothing was sent: %s", apitext.ExplainJSON(err.Error()))
			}
			return a.session(cmd, func(ctx context.Context, c *client.Client) error {
				answer, err := bound(a, c, (*client.Client).Batch)(ctx, request)
				if err != nil {
					return err
				}
				t, failed := batchTable(answer)
				if err := a.print(cmd, request, answer, t); err != nil || failed == 0 {
					return err
				}
				return fmt.Errorf("%d of %d operations failed; the others were carried out", failed, len(answer.GetResults()))
			})
		},
	}
	return calls(cmd, "tenant", "space")
}

func batchTable(answer *allotv1.BatchResponse) (t table, failed int) {
	number := 0
	t = columns("OPERATION ADDRESSES NOT-APPLIED ERROR", answer.GetResults(), func(r *allotv1.OperationResult) []any {
		held := slices.Concat(r.GetAllocate().GetAllocations(), r.GetRelease().GetReleased(), r.GetRenew().GetAllocations())
		if found := r.GetLookup().GetAllocation(); found != nil {
			held = append(held, found)
		}
		var addresses []string
		for _, allocation := range held {
			addresses = append(addresses, allocation.GetAddress())
		}
		if number++; r.GetError() != nil {
			failed++
		}
		return []any{number, strings.Join(addresses, ","), strings.Join(r.GetAllocate().GetNotApplied(), ","), r.GetError().GetMessage()}
	})
	return t.dropEmpty("NOT-APPLIED", "ERROR"), failed
}
