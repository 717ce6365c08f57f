package cluster

import "errors"

var (
	// ErrOverloaded means that too many commands wait. The command was not
	// applied.
	ErrOverloaded = errors.New("too many writes are waiting: retry shortly")

	// ErrAlreadyInitialized is returned by Init when this node, or one that
	// it can see, belongs to a cluster.
	ErrAlreadyInitialized = errors.New("a cluster already exists")

	// ErrCommandRefused means that a command is too large or that the leader
	// does not understand it. The command was not applied.
	ErrCommandRefused = errors.New("command refused")

	errNoLeader     = errors.New("no leader is known: check that a majority of the voters is running")
	errNoCluster    = errors.New("this node belongs to no cluster yet: join it to one, or initialize one")
	errNotLeader    = errors.New("the leader changed")
	errNoQuorum     = errors.New("a majority of the voters did not confirm the leader")
	errNoAnswer     = errors.New("no answer from the leader in time")
	errNotMember    = errors.New("this node is not a member yet")
	errBehind       = errors.New("this node has not caught up with the leader")
	errShuttingDown = errors.New("this node is shutting down: use another")
	errMalformed    = errors.New("malformed message")
)

// UnavailableError reports that a call could not reach a quorum in time.
type UnavailableError struct {
	// MaybeApplied is true when the write may have been applied, or may yet
	// be. When it is false the write surely was not and never will be.
	MaybeApplied bool
	// Cause is the last obstacle, or the error of the caller's context.
	Cause error
}

func (e *UnavailableError) Error() string {
	message := "the cluster is unavailable"
	if e.Cause != nil {
		message += ": " + e.Cause.Error()
	}
	if e.MaybeApplied {
		message += "; the write may have been applied"
	}
	return message
}

func (e *UnavailableError) Unwrap() error { return e.Cause }
