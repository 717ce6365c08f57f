// Package fsm is allot's replicated state machine. A [Machine] decodes each log entry, runs its commands,
// and publishes the new state to readers and its changes to watchers.
//
// The layers beneath it, top first, are:
//
//   - command: the operations, and the rules that decide them
//   - query: what can be read
//   - internal/state: the tables, and what follows from their records
//   - internal/retry: remembered outcomes
//   - record: the stored types and the errors
//   - internal/codec and internal/table: encodings, and generic copy-on-write tables
//
// Every node applies the same entries and must reach the same state, so nothing here or beneath
// reads a clock, draws a random number, uses the network or depends on the order of a map.
package fsm
