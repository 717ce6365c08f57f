package cli

import (
	"context"
	"time"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/rpc/client"
)

// eachServer is failover for the calls that the client does not repeat. It gives try
// a client of one server after another, each of which may take patience to answer.
func (a *app) eachServer(ctx context.Context, patience time.Duration, try func(c *client.Client, server string) (again bool, err error)) error {
	if err := a.resolve(); err != nil {
		return err
	}
	var obstacle error
	for _, server := range a.config.Endpoints {
		only := *a
		only.config.Endpoints, only.config.AttemptTimeout, only.config.Discover = []string{server}, patience, false
		c, err := only.connect()
		if err != nil {
			return err
		}
		again, err := try(c, server)
		c.Close()
		if !again || ctx.Err() != nil {
			return err
		}
		// A node's refusal says more than another's silence.
		if client.Detail(obstacle) == nil || client.Detail(err) != nil {
			obstacle = err
		}
	}
	return obstacle
}

// elsewhere reports whether a failure is one node's, so that another may do better.
func elsewhere(err error) bool {
	code := connect.CodeOf(err)
	return code == connect.CodeUnavailable || code == connect.CodeDeadlineExceeded || client.Reason(err) == "WRONG_CLUSTER"
}
