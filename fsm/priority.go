package fsm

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
	for _, command := range commands {
		switch c, err := decodeCommand(command, CommandFormat); {
		case err != nil:
			return Ordinary
		case c.Tenant == "" || c.Admin && controls(c.Operation):
		case relieves(c.Operation):
			lowest = Relieving
		default:
			return Ordinary
		}
	}
	return lowest
}

// urgent reports whether neither its tenant's allowance nor the retry memory may hold a command back.
func (s *State) urgent(c *received) bool {
	if op, ok := c.Operation.(*RevokeToken); ok && s.tokensByName.get(&Token{Tenant: c.Tenant, Name: op.Name}) != nil {
		return true
	}
	return c.Admin && controls(c.Operation)
}

func controls(op Operation) bool {
	switch op.(type) {
	case *RevokeToken, *Update[Tenant, *Tenant], *UpdateSettings, *Resume:
		return true
	}
	return false
}

func relieves(op Operation) bool {
	switch op.(type) {
	case *Release, *Renew, *Reconcile, *EndCooling, *RevokeToken, *DeleteClaim, *DeleteReservation, *DeleteSubnet, *DeleteBlock,
		*Delete[Tenant, *Tenant], *Delete[Space, *Space], *Delete[Network, *Network], *Delete[Policy, *Policy],
		*Delete[Host, *Host], *Delete[Driver, *Driver]:
		return true
	}
	return false
}
