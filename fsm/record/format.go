package record

// CommandFormat is the newest format that this release knows. A cluster takes up a format once
// every member knows it, and until then logs only what the oldest of them applies alike.
// So whatever a release adds says which format it came with:
//
//   - A rule asks State.HasFormat, and under an older one decides as it always did.
//   - An operation takes the next number in kinds.
//   - A field, of a command or of a record, is tagged `since:"2"`, and takes no bytes while it is
//     zero: omitzero in CBOR, behind a flag if it is packed. Its name in an update mask needs that format too.
const CommandFormat uint64 = 2

// FirstFormat is that of release 1.0.
const FirstFormat = 1
