package traffic

import (
	"errors"
	"slices"
	"unique"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/jepsen/history"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

var errNoNode = connect.NewError(connect.CodeUnavailable, errors.New("every node has been failing"))

// reply is any response of the API.
type reply interface {
	proto.Message
	GetHeader() *allotv1.ResponseHeader
}

// noteAttempt updates op with the result of an attempt, and returns the reply of a
// success. Only a decided answer ends the doubt that an earlier attempt left.
func noteAttempt(op *history.Op, response reply, err error) reply {
	var header *allotv1.ResponseHeader
	if err == nil {
		op.Outcome, op.Error, header = history.OK, nil, response.GetHeader()
	} else {
		detail := client.Detail(err)
		response, header = nil, detail.GetHeader()
		op.Error = &history.Error{Code: connect.CodeOf(err).String(), Reason: intern(detail.GetReason())}
		if detail != nil && decides(connect.CodeOf(err)) && !op.Error.Transient() {
			op.Outcome = history.Refused
		} else {
			op.Error.Message = intern(client.Message(err))
			if client.MaybeApplied(err) {
				op.Outcome = history.Unknown
			}
		}
	}
	if header != nil {
		op.Node, op.Revision, op.Stale = intern(header.Node), header.Revision, header.Stale
	}
	return response
}

// decides reports whether code is one that the replicated state refuses with.
func decides(code connect.Code) bool {
	return slices.Contains([]connect.Code{
		connect.CodeNotFound, connect.CodeAlreadyExists, connect.CodeResourceExhausted, connect.CodeFailedPrecondition, connect.CodeAborted,
	}, code)
}

// intern lets the many copies of a string in a history share their memory.
func intern(s string) string { return unique.Make(s).Value() }
