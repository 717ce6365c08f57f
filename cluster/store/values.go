package store

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"maps"
	"sync"
	"unicode/utf8"

	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
)

const (
	raftPrefix = "raft/"
	nodePrefix = "node/"

	// Raft's own keys, which it does not export.
	keyCurrentTerm   = "CurrentTerm"
	keyVoteTerm      = "LastVoteTerm"
	keyVoteCandidate = "LastVoteCand"
)

func (db *database) value(key string) []byte { return bytes.Clone(db.values.Load().Keys[key]) }

// setValues changes several keys at once. A nil value removes its key.
func (db *database) setValues(changes map[string][]byte) error {
	for key := range changes {
		if !utf8.ValidString(key) {
			return fmt.Errorf("key %q is not valid UTF-8", key)
		}
	}
	return db.updateValues(func(next *values) {
		keys := map[string][]byte{}
		maps.Copy(keys, next.Keys)
		for key, value := range changes {
			if keys[key] = bytes.Clone(value); value == nil {
				delete(keys, key)
			}
		}
		next.Keys = keys
	})
}

// stableStore is a raft.StableStore over the values record.
type stableStore struct {
	db *database

	mu       sync.Mutex
	voteTerm []byte // waiting for its candidate
}

func (s *stableStore) Set(key, value []byte) error {
	if name := string(key); name == keyVoteTerm || name == keyVoteCandidate {
		return s.setVoteAtomically(name, value)
	}
	return s.db.setValues(map[string][]byte{raftPrefix + string(key): value})
}

// setVoteAtomically holds a vote's term back and writes it with the candidate.
// Raft sets one and then the other, and acts only after both. A crash between
// two writes would hand the new term's vote to the previous candidate, without
// a check of its log.
func (s *stableStore) setVoteAtomically(key string, value []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if key == keyVoteTerm {
		return s.db.exclusively(func() error {
			s.voteTerm = bytes.Clone(value)
			return nil
		})
	}
	vote := map[string][]byte{raftPrefix + keyVoteCandidate: value}
	if s.voteTerm != nil {
		vote[raftPrefix+keyVoteTerm], s.voteTerm = s.voteTerm, nil
	}
	return s.db.setValues(vote)
}

func (s *stableStore) Get(key []byte) ([]byte, error) {
	value := s.db.value(raftPrefix + string(key))
	if value == nil {
		return nil, raftboltdb.ErrKeyNotFound // Raft matches this error's text.
	}
	return value, nil
}

func (s *stableStore) SetUint64(key []byte, value uint64) error {
	return s.Set(key, binary.BigEndian.AppendUint64(nil, value))
}

func (s *stableStore) GetUint64(key []byte) (uint64, error) {
	value, err := s.Get(key)
	if err != nil {
		return 0, err
	}
	if len(value) != 8 {
		return 0, fmt.Errorf("the value of %q is not a number", key)
	}
	return binary.BigEndian.Uint64(value), nil
}
