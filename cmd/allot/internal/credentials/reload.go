package credentials

import (
	"bytes"
	"log/slog"
	"slices"
	"sync/atomic"
)

// reloading is a value made from files. It keeps the last good one.
type reloading[T any] struct {
	paths []string
	parse func(texts [][]byte) (*T, error)

	value   atomic.Pointer[T]
	failing atomic.Bool

	// The rest belongs to whoever calls poll.
	inUse, seen [][]byte
	lastError   string
}

func load[T any](parse func([][]byte) (*T, error), paths ...string) (*reloading[T], error) {
	r := &reloading[T]{paths: paths, parse: parse}
	texts, err := r.read()
	if err != nil {
		return nil, err
	}
	return r, r.take(texts)
}

func (r *reloading[T]) read() (texts [][]byte, err error) {
	texts = make([][]byte, len(r.paths))
	for i, path := range r.paths {
		if texts[i], err = readFile(path); err != nil {
			return nil, err
		}
	}
	return texts, nil
}

func (r *reloading[T]) take(texts [][]byte) error {
	value, err := r.parse(texts)
	if err == nil {
		r.inUse = texts
		r.value.Store(value)
	}
	return err
}

// poll takes a change once two polls in a row have seen it, since the start of a bundle
// is a bundle too. It compares contents, which works with any way of replacing a file.
// Bad files are tried again each time: a certificate may only be early.
func (r *reloading[T]) poll(log *slog.Logger) {
	texts, err := r.read()
	unchanged := slices.EqualFunc(texts, r.seen, bytes.Equal)
	if r.seen = texts; !unchanged {
		return
	}
	if err == nil && !slices.EqualFunc(texts, r.inUse, bytes.Equal) {
		if err = r.take(texts); err == nil {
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

func (r *reloading[T]) isFailing() bool { return r.failing.Load() }
