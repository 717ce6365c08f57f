package faults

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestTrailsShowAFork(t *testing.T) {
	const leader = "a b\nb c\nc d\n"
	for name, test := range map[string]struct {
		follower string
		forked   bool
	}{
		"the same":                         {follower: leader},
		"behind":                           {follower: "a b\n"},
		"a snapshot skips entries":         {follower: "a b\nd e\n"},
		"a restart repeats entries":        {follower: "a b\nb c\na b\nb c\n"},
		"a line is half written":           {follower: "a b\nb f"},
		"an own entry, then a snapshot":    {follower: "a b\nb f\nd e\n", forked: true},
		"an own entry first after a start": {follower: "f c\nc d\n", forked: true},
		"an entry is left out":             {follower: "a b\nb d\n", forked: true},
	} {
		t.Run(name, func(t *testing.T) {
			seen, dir := newApplyLogs(), t.TempDir()
			follow := func(node, trail string) error {
				check(t, os.WriteFile(filepath.Join(dir, node), []byte(trail), 0o600))
				return seen.follow(node, filepath.Join(dir, node))
			}
			check(t, follow("n1", leader))
			check(t, follow("n2", test.follower[:3])) // The trail grows between two looks.
			// The second look must find what the first did: a storm's is repeated by its round.
			for range 2 {
				if err := follow("n2", test.follower); errors.Is(err, ErrDiverged) != test.forked || (err != nil) != test.forked {
					t.Errorf("got %v", err)
				}
			}
		})
	}
}
