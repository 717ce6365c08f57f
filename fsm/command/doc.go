// Package command has the operations that write the replicated state, and the rules that decide them.
//
// A [Command] is a [Caller] and one [Operation], and ends in a [Result]. An operation writes to the state's
// tables as it goes, and may still refuse: all that it wrote is then rolled back. What stands leaves as a
// stream of [record.Change].
//
// Every node runs the same commands and must reach the same state, so nothing here reads a clock,
// draws a random number, uses the network or depends on the order of a map.
package command
