package cluster

import (
	"errors"

	"github.com/allot-ipam/allot/cluster/internal/wire"
	"github.com/allot-ipam/allot/cluster/store"
	"github.com/allot-ipam/allot/fsm/record"
)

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

	// ErrNotCaughtUp is returned by [Node.ReadLocal] until [Node.HasCaughtUp].
	ErrNotCaughtUp = errors.New("this node has not caught up with a cluster since it started")

	// ErrDamaged marks an error of [Start] or [Node.Err] whose cause is damage to
	// the node's data. Every start would meet it again.
	ErrDamaged = errors.New("the node's data is damaged")

	// ErrUnfit marks any other such error that no restart cures: the cluster refuses
	// the node, its data is of a newer format or of another node or cluster, or its
	// settings are wrong. An error with neither mark may pass.
	ErrUnfit = errors.New("the node cannot run as it is set up")

	errNoLeader     = errors.New("no leader is known: check that a majority of the voters is running")
	errNoCluster    = errors.New("this node belongs to no cluster yet: join it to one, or initialize one")
	errNotLeader    = errors.New("the leader changed")
	errNoQuorum     = errors.New("a majority of the voters did not confirm the leader")
	errNoAnswer     = errors.New("no answer from the leader in time")
	errNotMember    = errors.New("this node is not a member yet")
	errBehind       = errors.New("this node has not caught up with the leader")
	errShuttingDown = errors.New("this node is shutting down: use another")
)

// UnavailableError reports that a call could not reach a quorum in time.
type UnavailableError struct {
	// MaybeApplied is true when the write may have been applied, or may yet
	// be. When it is false the write surely was not and never will be.
	MaybeApplied bool
	// Cause is the last failure, or the error of the caller's context.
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

// markedError adds a sentinel to an error, and leaves its message alone.
type markedError struct {
	error
	mark error
}

func (e markedError) Unwrap() []error { return []error{e.error, e.mark} }

// Unfit marks err with [ErrUnfit]. It returns nil for nil.
func Unfit(err error) error { return mark(err, ErrUnfit) }

func damaged(err error) error { return mark(err, ErrDamaged) }

// mark lets the first mark stand, so that no error has both.
func mark(err, sentinel error) error {
	if err == nil || errors.Is(err, ErrDamaged) || errors.Is(err, ErrUnfit) {
		return err
	}
	return markedError{err, sentinel}
}

// classify marks the reason for a stop by what the packages below say of it.
func classify(err error) error {
	switch {
	case errors.Is(err, store.ErrDamaged), errors.Is(err, record.ErrDamaged), errors.Is(err, wire.ErrChecksum):
		return damaged(err)
	case errors.Is(err, store.ErrNewerFormat), errors.Is(err, record.ErrNewerFormat), errors.As(err, new(wire.VersionError)):
		return Unfit(err)
	}
	return err
}

// overloaded is [ErrOverloaded] with a message of its own.
func overloaded(message string) error { return markedError{errors.New(message), ErrOverloaded} }
