// Package alloc is allot's address arithmetic. It reads addresses from text,
// says which addresses of a prefix are usable, and keeps track of which are
// taken. It knows nothing of owners or time, and the same calls give the same
// answers on every node.
//
// A [Pool] joins two things. Its [Layout] is compiled into sorted intervals, so
// an exclusion costs the same whatever its size. The taken addresses are a
// sparse bitmap, so memory follows what is allocated and never the size of the
// prefix. A [Strategy] reads a Pool to choose an address, which the caller then
// takes.
//
// A [FreeSpace] is what remains of a block, from which prefixes are carved.
package alloc
