// Package fsm is allot's replicated state: what is held by whom, and the rules
// that decide every write.
//
// A [Machine] applies log entries. Each holds many commands; a [Command] is a
// [Caller] and one [Operation], and ends in a [Result]. Every node applies the
// same entries and must reach the same state, so nothing here reads a clock,
// draws a random number, uses the network or depends on the order of a map.
//
// A [State] is a handful of copy-on-write indexes over immutable records. That
// makes a frozen copy cheap, and snapshots, hashes and lists all run on one
// while Apply goes on. Records are the truth: bitmaps, counters and secondary
// indexes are rebuilt from them on restore.
//
// Commands, results and snapshot records are deterministic CBOR with numbered
// fields. A number is never reused, and an unknown one is an error, so that a
// node stops rather than apply half of what a newer node meant.
// [CommandFormat] says how a release adds to them, and to the rules.
package fsm
