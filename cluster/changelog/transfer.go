package changelog

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"syscall"
)

// Chunk is a stretch of one log on its way into another.
type Chunk struct {
	// Span is empty if the log has nothing of what was asked for.
	Span   Span    `json:"span"`
	Floors []floor `json:"floors,omitempty"`
	Frames []byte  `json:"frames,omitempty"`
}

// Holes returns what the log should cover by now but does not, in order.
func (l *Log) Holes() []Span {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.holes()
}

// Export returns the first stretch of a span that the log covers. It ends once it has about that many bytes.
func (l *Log) Export(span Span, limit int) (Chunk, error) {
	for {
		s, view := l.view(span, true)
		if s == nil {
			return Chunk{}, nil
		}
		chunk, err := view.export(span.Intersect(view.Span), limit)
		if err == nil {
			return chunk, nil
		}
		if err := l.explain(s, err); err != nil {
			return Chunk{}, err
		}
	}
}

func (s *segment) export(span Span, limit int) (Chunk, error) {
	c, last := Chunk{Span: span}, span.After
	for it, err := range s.items(span) {
		if err != nil {
			return c, err
		}
		if len(c.Frames) > 0 && len(c.Frames)+len(it.Data) > limit {
			c.Span.UpTo = last
			break
		}
		c.Frames, last = appendItem(c.Frames, &it), it.Position
	}
	for _, f := range s.Floors {
		if f.Revision = min(f.Revision, c.Span.UpTo.Revision); f.Revision >= c.Span.After.Revision {
			c.Floors = append(c.Floors, f)
		}
	}
	return c, nil
}

// ErrBadChunk marks a chunk that [Log.Import] has refused.
var ErrBadChunk = errors.New("a part of another change log is malformed")

// Import takes in a chunk, unless the log covers some of it already. No replay would bring it back, and its source may
// be gone by the next snapshot, so it is synced at once if there is room.
func (l *Log) Import(c Chunk) error {
	var items []Item
	for r, last := bytes.NewReader(c.Frames), c.Span.After; ; last = items[len(items)-1].Position {
		kind, body, err := readFrame(r)
		if errors.Is(err, io.EOF) {
			break
		}
		var it Item
		if err == nil {
			it, err = decodeItem(body)
		}
		if err != nil || kind != kindItem || !last.Less(it.Position) || c.Span.UpTo.Less(it.Position) {
			return fmt.Errorf("%w after revision %d", ErrBadChunk, last.Revision)
		}
		items = append(items, it)
	}
	l.mu.Lock()
	err := l.add(&l.importing, c.Span, items, c.Floors)
	l.mu.Unlock()
	if err == nil {
		err = l.Sync()
	}
	if errors.Is(err, syscall.ENOSPC) {
		return nil
	}
	return err
}
