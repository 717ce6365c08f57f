package system

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strconv"
	"time"

	"go.etcd.io/bbolt"
)

// A Reading is where the leader stands at one moment.
type Reading struct {
	At  time.Time
	CPU time.Duration
	// Applied is an index of the Raft log, and ChangeLog the bytes of the change log.
	Applied, ChangeLog uint64
}

// Read takes a reading from the leader's metrics and its processor clock.
func (a *Allot) Read(ctx context.Context) (r Reading, err error) {
	metrics, err := fetch(ctx, a.leader.URL+"/metrics")
	if err != nil {
		return r, err
	}
	for name, into := range map[string]*uint64{"allot_raft_applied_index": &r.Applied, "allot_change_log_bytes": &r.ChangeLog} {
		match := regexp.MustCompile(`(?m)^` + name + ` (\S+)$`).FindSubmatch(metrics)
		if match == nil {
			return r, fmt.Errorf("the metrics have no %s", name)
		}
		value, err := strconv.ParseFloat(string(match[1]), 64)
		if err != nil {
			return r, err
		}
		*into = uint64(value)
	}
	r.At = time.Now()
	r.CPU, err = CPU(a.leader.PID())
	return r, err
}

// RaftBytes kills the leader, and counts the bytes of the entries between two readings, as raft-boltdb stores them.
func (a *Allot) RaftBytes(from, to Reading) (bytes int, err error) {
	a.leader.Kill()
	db, err := bbolt.Open(filepath.Join(a.leader.DataDir, "raft.db"), 0o600, &bbolt.Options{ReadOnly: true, Timeout: time.Second})
	if err != nil {
		return 0, err
	}
	defer db.Close()
	err = db.View(func(tx *bbolt.Tx) error {
		logs := tx.Bucket([]byte("logs"))
		if logs == nil {
			return errors.New("raft.db has no log")
		}
		for index := from.Applied + 1; index <= to.Applied; index++ {
			entry := logs.Get(binary.BigEndian.AppendUint64(nil, index))
			if entry == nil {
				return fmt.Errorf("entry %d has left the Raft log", index)
			}
			bytes += len(entry)
		}
		return nil
	})
	return bytes, err
}
