package server

import "github.com/allot-ipam/allot/fsm"

// LeastRole returns zero for an RPC that has no rule.
func LeastRole(path string) fsm.Role { return rules[path].role }
