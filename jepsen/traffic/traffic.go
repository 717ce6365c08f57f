// Package traffic calls a cluster from many callers and records a history.
package traffic

import (
	"context"
	"errors"

	"github.com/allot-ipam/allot/jepsen/history"
	"github.com/allot-ipam/allot/rpc/client"
)

type Node struct{ Name, URL string }

type Config struct {
	Nodes   func() []Node
	Seed    uint64
	Callers int
	Client  client.Config
}

type Traffic struct{}

func Start(context.Context, Config) (*Traffic, error)           { return nil, errors.ErrUnsupported }
func (*Traffic) Acknowledged() int64                            { return 0 }
func (*Traffic) Stop(context.Context) (*history.History, error) { return nil, errors.ErrUnsupported }
