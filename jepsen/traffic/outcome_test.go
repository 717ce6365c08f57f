package traffic

import (
	"errors"
	"testing"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/jepsen/history"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

func TestTheDetailAndNotTheCodeTellsWhetherAWriteIsInDoubt(t *testing.T) {
	for _, code := range []connect.Code{connect.CodeUnavailable, connect.CodeDeadlineExceeded, connect.CodeCanceled} {
		op := history.Op{Outcome: history.Failed}
		// The attempts of one write: a later "not applied" does not end the doubt.
		for _, attempt := range []struct {
			said allotv1.WriteOutcome
			want history.Outcome
		}{
			{allotv1.WriteOutcome_WRITE_OUTCOME_NOT_APPLIED, history.Failed},
			{allotv1.WriteOutcome_WRITE_OUTCOME_UNKNOWN, history.Unknown},
			{allotv1.WriteOutcome_WRITE_OUTCOME_NOT_APPLIED, history.Unknown},
		} {
			failure := connect.NewError(code, errors.New("cut short"))
			detail, err := connect.NewErrorDetail(&allotv1.ErrorDetail{Outcome: attempt.said})
			if err != nil {
				t.Fatal(err)
			}
			failure.AddDetail(detail)
			if noteAttempt(&op, nil, failure); op.Outcome != attempt.want {
				t.Errorf("%s, %s: got %v, want %v", code, attempt.said, op.Outcome, attempt.want)
			}
		}
	}
}
