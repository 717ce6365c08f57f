package record

// Restore describes how a cluster began that was restored or recovered. No other cluster has one.
type Restore struct {
	// Since is the cluster's first revision, and Created its wall time in Unix nanoseconds.
	Since   uint64 `cbor:"1,keyasint,omitzero"`
	Created int64  `cbor:"2,keyasint,omitzero"`
	// Paused stops automatic choice until an operator resumes it.
	Paused bool `cbor:"3,keyasint,omitzero"`
	// Clone says that the cluster has nothing to do with the one whose records it has.
	Clone bool `cbor:"4,keyasint,omitzero"`
	// Replaces are the clusters that must give out nothing once this one has resumed, the latest last.
	Replaces []Predecessor `cbor:"5,keyasint,omitempty"`
	// Awaited are the regions that have yet to sync.
	Awaited  []DriverClient `cbor:"6,keyasint,omitempty"`
	Revision uint64         `cbor:"7,keyasint,omitzero"`
	// By is who changed it last.
	By string `cbor:"8,keyasint,omitzero"`
	// Unsynced has the client names of the drivers that something here grows from. The lost writes may have given prefixes back.
	Unsynced []string `cbor:"9,keyasint,omitempty"`
}

// Predecessor is a cluster that another has replaced.
type Predecessor struct {
	ClusterID string `cbor:"1,keyasint"`
	// RaftAddresses are where its members were. A backup of release 1.0 does not say.
	RaftAddresses []string `cbor:"2,keyasint,omitempty"`
}

// DriverClient is a cluster that has this one as its driver.
type DriverClient struct {
	Client string  `cbor:"1,keyasint"`
	Space  SpaceID `cbor:"2,keyasint"`
	// Tenant is set only in the public space, where several may have a client of one name. There, none stands for a cluster admin.
	Tenant string `cbor:"3,keyasint,omitzero"`
}
