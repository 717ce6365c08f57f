package address

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"connectrpc.com/connect"
	"github.com/spf13/cobra"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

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

type batchRunner struct {
	*session.Session
	cmd *cobra.Command
	// flags has what the command line adds to the input.
	flags  *allotv1.TransactRequest
	atomic bool
}

func batchCommand(s *session.Session) *cobra.Command {
	b := &batchRunner{Session: s, flags: new(allotv1.TransactRequest)}
	b.cmd = s.Command(b.flags, bind.Spec{
		Use:   "batch",
		Short: "Carry out many operations in one call, each by itself or all or nothing",
		Long: `Carry out many operations in one call, each by itself or all or nothing.

Standard input is the request of the API's Batch, in JSON: allocate, release, renew and
lookup. Each operation has its own result, and the command fails if any of them does.

With --atomic it is the request of Transact, which also takes every create, update and
delete. Later steps see earlier ones, and if one is refused, nothing is changed.`,
		Example: `  echo '{"operations": [{"allocate": {"subnet": "web", "owner": "vm-1"}},
                        {"release": {"owner": "vm-0"}}]}' | allot ip batch
  allot ip batch --atomic --dry-run < change.json`,
		Omit: []string{"operations"}, NoVariable: []string{"request-id"},
		Help: bind.Help{"request-id": "with --atomic: for 60 seconds a repeat gets the first outcome (default: a random one)"},
	})
	var encoding textfile.Encoding
	bind.Encoding(b.cmd, &encoding)
	b.cmd.Flags().BoolVar(&b.atomic, "atomic", false, "carry out all operations as one write, or none")
	b.cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		text, err := textfile.Read(io.LimitReader(cmd.InOrStdin(), maxBatchInput), &encoding)
		switch {
		case err != nil:
			return clierr.Usagef("standard input: %w", err)
		case b.atomic:
			return b.transact(text)
		}
		return b.batch(text)
	}
	return b.cmd
}

func parseInput(text, call string, request proto.Message) error {
	if err := protojson.Unmarshal([]byte(text), request); err != nil {
		return clierr.Usagef("standard input is no %s request in UTF-8 JSON, so nothing was sent: %s",
			call, apitext.ExplainJSON(err.Error()))
	}
	return nil
}

func (b *batchRunner) transact(text string) error {
	request := new(allotv1.TransactRequest)
	if err := parseInput(text, "Transact", request); err != nil {
		batch := new(allotv1.BatchRequest) // It has skipDriverWaits too, which means nothing where no step waits.
		if parseInput(text, "Batch", batch) != nil {
			return err
		}
		request = asTransaction(batch)
	}
	request.Comment = cmp.Or(request.GetComment(), b.flags.GetComment())
	request.RequestId = cmp.Or(request.GetRequestId(), b.flags.GetRequestId())
	request.DryRun = request.GetDryRun() || b.flags.GetDryRun()
	return b.Run(b.cmd, func(ctx context.Context, c *client.Client) error {
		answer, err := session.WithTimeout(b.Session, c.Transact)(ctx, request)
		if line := lineOfStep(text, client.Step(err)); line > 0 {
			return clierr.WithHint(err, fmt.Sprintf("That step begins on line %d of the input.", line))
		} else if err != nil {
			return err
		}
		return b.Print(b.cmd, request, answer, transactionTable(answer))
	})
}

func asTransaction(batch *allotv1.BatchRequest) *allotv1.TransactRequest {
	return &allotv1.TransactRequest{
		Operations: batch.GetOperations(), Tenant: batch.GetTenant(), Space: batch.GetSpace(), Comment: batch.GetComment(),
	}
}

// lineOfStep returns where an operation begins in a request's JSON, or 0. Both are counted from 1.
func lineOfStep(text string, step int) int {
	decoder, skipped := json.NewDecoder(strings.NewReader(text)), new(json.RawMessage)
	for key, err := decoder.Token(); err == nil && step > 0; key, err = decoder.Token() {
		if key != "operations" {
			if _, isKey := key.(string); isKey {
				_ = decoder.Decode(skipped) // A failure ends the loop.
			}
			continue
		}
		for _, err = decoder.Token(); err == nil && step > 0; step-- {
			err = decoder.Decode(skipped)
		}
		if err == nil {
			return 1 + strings.Count(text[:int(decoder.InputOffset())-len(*skipped)], "\n")
		}
	}
	return 0
}

func (b *batchRunner) batch(text string) error {
	if b.flags.GetRequestId() != "" {
		return clierr.Usagef("--request-id needs --atomic; otherwise give each operation its own requestId")
	}
	request := new(allotv1.BatchRequest)
	if err := parseInput(text, "Batch", request); err != nil {
		return err
	}
	for i, o := range request.GetOperations() {
		if kind := kindOf(o); !slices.Contains([]string{"", "allocate", "release", "renew", "lookup"}, kind) {
			return clierr.Usagef("operation %d, on line %d, is %s, which needs --atomic; nothing was sent",
				i+1, lineOfStep(text, i+1), kind)
		}
	}
	request.Comment = cmp.Or(request.GetComment(), b.flags.GetComment())
	return b.Run(b.cmd, func(ctx context.Context, c *client.Client) (err error) {
		var answer *allotv1.BatchResponse
		if b.flags.GetDryRun() {
			answer, err = tryBatch(ctx, request, session.WithTimeout(b.Session, c.Transact))
		} else {
			answer, err = session.WithTimeout(b.Session, c.Batch)(ctx, request)
		}
		if err != nil {
			return err
		}
		return b.Print(b.cmd, b.flags, answer, batchTable(answer, b.flags.GetDryRun()))
	})
}

// tryBatch stands in for the dry run that Batch lacks: it tries a transaction, and again without each step that is refused.
func tryBatch(
	ctx context.Context, batch *allotv1.BatchRequest,
	try func(context.Context, *allotv1.TransactRequest) (*allotv1.TransactResponse, error),
) (*allotv1.BatchResponse, error) {
	request := asTransaction(batch)
	request.DryRun, request.Operations = true, nil
	var places []int                              // of its steps in the batch
	for _, lookups := range []bool{false, true} { // A batch's lookups come after its writes.
		for i, o := range batch.GetOperations() {
			if (o.GetLookup() != nil) == lookups {
				request.Operations, places = append(request.Operations, o), append(places, i)
			}
		}
	}
	all := &allotv1.BatchResponse{Results: make([]*allotv1.OperationResult, len(places))}
	for {
		answer, err := try(ctx, request)
		step := client.Step(err)
		if step == 0 || step > len(places) {
			for i, result := range answer.GetResults() {
				all.Results[places[i]] = result
			}
			all.Header = answer.GetHeader()
			return all, err
		}
		_, cause, _ := strings.Cut(client.Message(err), ": ") // without the number of the step
		detail := client.Detail(err)
		detail.Step = 0
		all.Results[places[step-1]] = &allotv1.OperationResult{Result: &allotv1.OperationResult_Error{
			Error: &allotv1.OperationError{Code: connect.CodeOf(err).String(), Message: cause, Detail: detail},
		}}
		request.Operations, places = slices.Delete(request.Operations, step-1, step), slices.Delete(places, step-1, step)
		if len(places) == 0 {
			all.Header = detail.GetHeader()
			return all, nil
		}
	}
}

// kindOf names an operation or its result as the JSON does.
func kindOf(m proto.Message) string {
	message := m.ProtoReflect()
	if f := message.WhichOneof(message.Descriptor().Oneofs().Get(0)); f != nil {
		return f.JSONName()
	}
	return ""
}

// subjectsOf returns the addresses and names of what a result speaks of.
func subjectsOf(r *allotv1.OperationResult) (subjects []string) {
	response := render.Chosen(r)
	if response == nil || r.GetError() != nil {
		return nil
	}
	for _, record := range render.Records(response) {
		switch record := record.(type) {
		case interface{ GetAddress() string }:
			subjects = append(subjects, record.GetAddress())
		case interface{ GetName() string }:
			subjects = append(subjects, record.GetName())
		case *allotv1.Replacement:
			subjects = append(subjects, record.GetFrom()+"="+record.GetTo())
		case *allotv1.Claim:
			subjects = append(subjects, record.GetOwner())
		}
	}
	return subjects
}

func transactionTable(answer *allotv1.TransactResponse) render.Table {
	var skipped []*allotv1.SkippedAddress
	var skippedCount uint64
	for _, r := range answer.GetResults() {
		skipped = slices.Concat(skipped, r.GetRenumber().GetSkipped(), r.GetAddFamily().GetSkipped())
		skippedCount += r.GetRenumber().GetSkippedCount() + r.GetAddFamily().GetSkippedCount()
	}
	dryRun, number := answer.GetHeader().GetDryRun() != nil, 0
	passedOver := render.Skipped(skipped, skippedCount, dryRun)
	if dryRun {
		return passedOver
	}
	return render.Columns("STEP OPERATION RESULT NOT-APPLIED", answer.GetResults(), func(r *allotv1.OperationResult) []any {
		number++
		return []any{number, kindOf(r), subjectsOf(r), r.GetAllocate().GetNotApplied()}
	}).DropEmpty("NOT-APPLIED").
		WithNote(fmt.Sprintf("All steps hold as of revision %d.", answer.GetHeader().GetRevision())).Then(passedOver)
}

func batchTable(answer *allotv1.BatchResponse, dryRun bool) render.Table {
	number, failed := 0, 0
	t := render.Columns("OPERATION ADDRESSES NOT-APPLIED ERROR", answer.GetResults(), func(r *allotv1.OperationResult) []any {
		if number++; r.GetError() != nil {
			failed++
		}
		return []any{number, subjectsOf(r), r.GetAllocate().GetNotApplied(), r.GetError().GetMessage()}
	})
	switch {
	case failed > 0 && dryRun:
		t.Failure = fmt.Errorf("%d of %d operations would fail", failed, number)
	case failed > 0:
		t.Failure = fmt.Errorf("%d of %d operations failed; the others were carried out", failed, number)
	}
	return t.DropEmpty("NOT-APPLIED", "ERROR").ForDryRunToo()
}
