// Package record has the types that allot stores, and its errors.
//
// Tags say how a field is stored and changed:
//
//   - cbor has its number, which is never reused.
//   - since has the format that it came with, if that is not the first; see [CommandFormat].
//   - mask has its name in an update mask, if an update may change it.
//
// A reference to another record is that one's name here. Stored, it is an id that a rename keeps.
package record
