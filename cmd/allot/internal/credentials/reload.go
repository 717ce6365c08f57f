package credentials

import (
	"bytes"
	"cmp"
	"log/slog"
	"slices"
	"sync/atomic"
)

// reloader keeps a value in step with its files. Bad ones leave the last good value.
type reloader struct {
	paths   []string
	store   func(texts [][]byte) error
	failing atomic.Bool

	// The rest belongs to whoever calls poll.
	inUse, seen [][]byte
	lastError   string
}

// load fills value from its files, if the node has those, and has s follow them.
func load[T any](s *Set, value *atomic.Pointer[T], parse func([][]byte) (*T, error), paths ...string) (err error) {
	if cmp.Or(paths...) == "" {
		return nil
	}
	r := &reloader{paths: paths, store: func(texts [][]byte) error {
		parsed, err := parse(texts)
		if err == nil {
			value.Store(parsed)
		}
		return err
	}}
	s.parts = append(s.parts, r)
	if r.inUse, err = r.read(); err != nil {
		return err
	}
	return r.store(r.inUse)
}

func (r *reloader) read() (texts [][]byte, err error) {
	texts = make([][]byte, len(r.paths))
	for i, path := range r.paths {
		if texts[i], err = readFile(path); err != nil {
			return nil, err
		}
	}
	return texts, nil
}

// poll takes a change once two polls in a row have seen it, since the start of a bundle
// is a bundle too. It compares contents, which works with any way of replacing a file.
// Bad files are tried again each time: a certificate may only be early.
func (r *reloader) poll(log *slog.Logger) {
	texts, err := r.read()
	unchanged := slices.EqualFunc(texts, r.seen, bytes.Equal)
	if r.seen = texts; !unchanged {
		return
	}
	if err == nil && !slices.EqualFunc(texts, r.inUse, bytes.Equal) {
		if err = r.store(texts); err == nil {
			r.inUse = texts
			log.Info("reloaded credentials", "files", r.paths)
		}
	}
	r.failing.Store(err != nil)
	if err == nil {
		r.lastError = ""
	} else if err.Error() != r.lastError {
		r.lastError = err.Error()
		log.Error("cannot reload credentials; keeping the last good ones", "error", err)
	}
}
