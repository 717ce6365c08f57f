package history

// NumberCall takes a VLAN or a MAC from a pool for a holder, or ends that holder. No holder's name is used twice.
type NumberCall struct {
	Pool, Holder string
	// Frees is set for the call that ends the holder.
	Frees bool
	// Number is what the reply gave.
	Number string
}

func (c *NumberCall) String() string { return words(c.Pool, c.Holder, c.Number) }
