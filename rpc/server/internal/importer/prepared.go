package importer

import (
	"crypto/rand"
	"reflect"
	"time"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/record"
	pb "github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/server/internal/apierr"
	"github.com/allot-ipam/allot/rpc/server/internal/call"
)

// A write tries its records before it commits them. If nothing but the import itself has changed the state since
// its dry run, that would only find the same commands again, so a dry run keeps them. Apply still judges each.

// minPrepared is the least number of commands that are worth a call of their own.
const minPrepared = 100

// prepared is what one call of a dry run would have committed.
type prepared struct {
	writes
	// revision is the one that the commands were tried on.
	revision uint64
	asker    asker
	// outcomes has one for each record that the commands are of, and remarks their results that say more.
	outcomes []pb.ImportOutcome
	remarks  map[int]*pb.ImportResult
	bytes    int64
}

// asker is all of a call that its commands depend on, but for the records.
type asker struct {
	command.Caller
	role                record.Role
	part                uint32
	update, skipDrivers bool
}

func askerOf(c *call.Call, req *pb.ImportRequest) asker {
	return asker{c.Caller(req.GetRequestId()), c.Origin.Identity.Role, req.GetPart(), req.GetUpdate(), req.GetSkipDrivers()}
}

// prepare keeps the commands of a batch that has been tried on a revision, and returns their token or "".
func (s *Importer) prepare(r *dryRun, b *batch, revision uint64) string {
	if len(b.commands) < minPrepared || b.refused || !b.holdsAt(time.Now()) {
		return ""
	}
	p := &prepared{writes: b.writes, revision: revision, asker: askerOf(b.call, b.request), remarks: map[int]*pb.ImportResult{}}
	for i := range b.items {
		if result := b.items[i].result; isWritten(result) {
			if text := len(result.GetNote()) + len(result.GetWarning()); text > 0 {
				p.remarks[len(p.outcomes)] = &pb.ImportResult{Note: result.GetNote(), Warning: result.GetWarning()}
				p.bytes += int64(bytesPerRecord + text)
			}
			p.outcomes = append(p.outcomes, result.GetOutcome())
		}
	}
	p.bytes += p.compact()
	token := rand.Text()
	s.mu.Lock()
	defer s.mu.Unlock()
	r.prepared[token], r.preparedBytes = p, r.preparedBytes+p.bytes
	return token
}

// takePrepared returns the commands that a write names, and their records' results, if trying the records would give the same.
func (s *Importer) takePrepared(c *call.Call, req *pb.ImportRequest) (*writes, []*pb.ImportResult, error) {
	var p *prepared
	if r := s.resume(c.Scope.Tenant); r != nil {
		s.mu.Lock()
		if p = r.prepared[req.GetPrepared()]; p != nil {
			delete(r.prepared, req.GetPrepared())
			r.preparedBytes -= p.bytes
		}
		s.mu.Unlock()
	}
	if p == nil || p.revision != c.Header.GetRevision() || !p.holdsAt(time.Now()) || !reflect.DeepEqual(p.asker, askerOf(c, req)) {
		return nil, nil, apierr.New(connect.CodeFailedPrecondition, record.ReasonRehearsalLost,
			"this node does not have what that dry run prepared, or something has changed since; send the records themselves")
	}
	results := make([]*pb.ImportResult, len(p.outcomes))
	for i, outcome := range p.outcomes {
		results[i] = &pb.ImportResult{Outcome: outcome, Note: p.remarks[i].GetNote(), Warning: p.remarks[i].GetWarning()}
	}
	return &p.writes, results, nil
}
