package transfer

import (
	"errors"
	"io"
	"os"
	"sync"
)

// A spool keeps copies of pipes, since a file is read more than once.
type spool struct {
	mu      sync.Mutex
	paths   []string
	removed bool
}

// plainFile returns the path of a regular file that has the content of name.
func (s *spool) plainFile(name string, stdin io.Reader) (string, error) {
	if name == "-" {
		return s.copy(stdin)
	}
	switch info, err := os.Stat(name); {
	case err != nil || info.Mode().IsRegular():
		return name, err
	case info.IsDir():
		return "", errors.New("it is a directory; name the files in it")
	}
	pipe, err := os.Open(name)
	if err != nil {
		return "", err
	}
	defer pipe.Close()
	return s.copy(pipe)
}

func (s *spool) copy(r io.Reader) (string, error) {
	file, err := s.create()
	if err != nil {
		return "", err
	}
	_, err = io.Copy(file, r)
	return file.Name(), errors.Join(err, file.Close())
}

func (s *spool) create() (*os.File, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.removed {
		return nil, os.ErrClosed
	}
	file, err := os.CreateTemp("", "allot-import-")
	if err == nil {
		s.paths = append(s.paths, file.Name())
	}
	return file, err
}

// remove may be called while a copy is being made.
func (s *spool) remove() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.removed = true
	for _, path := range s.paths {
		_ = os.Remove(path) // It is in the temporary directory, for its owner alone.
	}
}
