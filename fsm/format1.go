package fsm

import (
	"fmt"
	"slices"
)

// Format 1 has no envelope: a command is its kind, its caller and its operation. Logs, and the
// intents in snapshots and backups, may hold such commands for good, and a cluster writes
// them for as long as it has a member that knows nothing else.

const firstFormat = 1

func openFirstFormat(data []byte, caller *Caller) (envelope, error) {
	if len(data) == 0 {
		return envelope{}, fmt.Errorf("is %w: it is empty", ErrDamaged)
	}
	body, err := unpack(data[1:], caller)
	return envelope{format: firstFormat, kind: data[0], body: body}, err
}

// InFormat returns an encoded command as a cluster of that format sends and stores it.
// The format must not be older than [FormatOf] the command.
func InFormat(command []byte, format uint64) []byte {
	if format > firstFormat || len(command) == 0 || command[0] != envelopeMark {
		return command
	}
	e, err := openEnvelope(command, new(Caller))
	if err != nil || e.format > firstFormat {
		return command // Whoever decodes it refuses it.
	}
	const before, after = 2, 2 // the mark and the format; the count and the kind
	return slices.Concat([]byte{e.kind}, command[before:len(command)-len(e.body)-after], e.body)
}

// takeUp puts the state under the rules of a format, unless it is under newer ones. It changes
// no record, only what is derived from them. A state that is read from a snapshot is built
// under format 1, and passes through here too.
func (s *State) takeUp(format uint64) {
	if format <= s.format {
		return
	}
	for r := range s.restsByAddr.all() {
		s.chargeRest(r, -1)
	}
	s.format = format
	for _, part := range s.parts() {
		part.meterAll()
	}
	for r := range s.restsByAddr.all() {
		s.chargeRest(r, 1)
	}
	for _, n := range slices.Collect(s.subnetsByGateway.all()) {
		s.markGateway(n)
	}
}
