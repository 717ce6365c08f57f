package command

import (
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// Priority says how long a command is still taken as memory or disk runs short.
type Priority int

const (
	// Ordinary commands are refused first.
	Ordinary Priority = iota
	// Relieving ones add no records: they free something, or keep a lease from lapsing.
	Relieving
	// Urgent ones are the cluster's own, or an operator's way to stop a flood.
	Urgent
)

// PriorityOf returns the lowest priority among encoded commands.
func PriorityOf(commands [][]byte) Priority {
	lowest := Urgent
	for _, cmd := range commands {
		switch c, err := Decode(cmd, record.CommandFormat); {
		case err != nil:
			return Ordinary
		case c.Tenant == "" || c.Admin && controls(c.Operation):
		case Relieves(c.Operation):
			lowest = Relieving
		default:
			return Ordinary
		}
	}
	return lowest
}

// IsUrgent reports whether neither its tenant's allowance nor the retry memory may hold a command back.
func IsUrgent(s *query.State, c *Received) bool {
	if op, ok := c.Operation.(*RevokeToken); ok && s.TokensByName.Get(&record.Token{Tenant: c.Tenant, Name: op.Name}) != nil {
		return true
	}
	return c.Admin && controls(c.Operation)
}

func controls(op Operation) bool {
	switch op.(type) {
	case *RevokeToken, *Update[record.Tenant], *UpdateSettings, *Resume, *ResumeTokens:
		return true
	}
	return false
}

// Relieves reports whether an operation is [Relieving].
func Relieves(op Operation) bool {
	switch op.(type) {
	case *Release, *Renew, *Reconcile, *EndCooling, *RevokeToken, *DeleteClaim, *DeleteReservation, *DeleteSubnet, *DeleteBlock,
		interface{ deletes() }:
		return true
	}
	return false
}
