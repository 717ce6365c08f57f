package record

type ChangeType uint8

// Renewed is an update that only extends a lease, and Expired a deletion by a timer. Admitted lets a
// removed member join again. They are stored, so their numbers are fixed.
const (
	Created  ChangeType = 1
	Updated  ChangeType = 2
	Renewed  ChangeType = 3
	Deleted  ChangeType = 4
	Expired  ChangeType = 5
	Admitted ChangeType = 6
)

func (t ChangeType) String() string {
	return [...]string{"", "created", "updated", "renewed", "deleted", "expired", "admitted"}[min(t, Admitted)]
}

// Operation is a write whose changes mean something only together. It is zero for any other.
type Operation uint8

// The operations are stored, so their numbers are fixed.
const (
	Rename Operation = 1
	Split  Operation = 2
	Merge  Operation = 3
	// Move stays in one space.
	Move        Operation = 4
	MoveToSpace Operation = 5
	Transfer    Operation = 6
	Renumber    Operation = 7
	AddFamily   Operation = 8
	// Grow is the cluster's own doing under a growth rule, even within a caller's write. No scope binds it, and no undo reverses it.
	Grow Operation = 9
)

func (o Operation) String() string {
	return [...]string{"", "rename", "split", "merge", "move", "move", "transfer", "renumber", "add-family", "growth"}[min(o, Grow)]
}

// Origin is who asked for a change, and why. It is empty for what the cluster does by itself.
type Origin struct {
	Actor string `json:"actor,omitempty"`
	// Source is the IP address that the call came from.
	Source    string `json:"source,omitempty"`
	RequestID string `json:"requestId,omitempty"`
	Comment   string `json:"comment,omitempty"`
}

// Change is one write to one record of any kind. A command makes any number, all at one revision.
type Change struct {
	Revision uint64
	// Wall is in Unix nanoseconds.
	Wall int64
	Origin
	Type ChangeType
	// Before and After point at records of one type. Before is nil for a new one, and After for one that is gone.
	Before, After any
	// Count is how many changes of its revision are in the change log, and zero for a member's, which takes no revision.
	Count uint64
	// Undoes is the revision that it reverses, if an undo made it.
	Undoes uint64
	// Part tells apart the steps of its write, which an undo reverses one by one. Operation is what that step is of.
	Part      uint64
	Operation Operation
	// Imported says that an import made it, and so recorded what was so already.
	Imported bool

	// The rest says where the record was at that moment.

	// Tenant is whose it is, and empty for the cluster's own and for what is shared. TenantID tells it from
	// an earlier tenant of that name.
	Tenant   string
	TenantID SpaceID
	// Space is empty for a record that lies in none.
	Space string
	// Subnet is that of an allocation or a reservation, and Block that of a subnet.
	Subnet *SubnetInfo
	Block  string
	// Occupied says that something is held or reserved in the prefix that a subnet had.
	Occupied bool
	// Cause is set when an allocation ends. Ending counts the holdings of its tenant that have
	// ended, with this one, and is zero if it is not part of their history.
	Cause  Cause
	Ending uint64
}

// Record returns the record as it is, or if it is gone as it last was.
func (c *Change) Record() any {
	if c.After == nil {
		return c.Before
	}
	return c.After
}

// Member is a node as the change log shows it. The cluster keeps these beside the state.
type Member struct {
	ID          string `cbor:"1,keyasint"`
	Name        string `cbor:"2,keyasint"`
	Region      string `cbor:"3,keyasint,omitzero"`
	Version     string `cbor:"4,keyasint,omitzero"`
	APIURL      string `cbor:"5,keyasint,omitzero"`
	RaftAddress string `cbor:"6,keyasint,omitzero"`
	Replica     bool   `cbor:"7,keyasint,omitzero"`
	Demoted     bool   `cbor:"8,keyasint,omitzero"`
}
