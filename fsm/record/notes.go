package record

// Notes are what people write about a record of any kind. They decide nothing. Their numbers are free in every record.
type Notes struct {
	Description string `cbor:"30,keyasint,omitzero" since:"2" mask:"description"`
}

// NotesSize is their length in a reply.
func (n *Notes) NotesSize() int { return len(n.Description) }
