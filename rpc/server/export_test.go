package server

import "github.com/allot-ipam/allot/fsm/record"

// LeastRole returns zero for an RPC that has no rule.
func LeastRole(path string) record.Role { return rules[path].role }
