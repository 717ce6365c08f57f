package system

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/allot-ipam/allot/jepsen/bench/load"
	"github.com/allot-ipam/allot/jepsen/rig"
)

var (
	// Raft names a snapshot's folder by term, index and the Unix millisecond of
	// its start, with ".tmp" added until it is written and synced.
	snapshotName = regexp.MustCompile(`^\d+-\d+-(\d+)(\.tmp)?$`)
	heapBytes    = regexp.MustCompile(`# HeapAlloc = (\d+)`)
	profileURL   = regexp.MustCompile(`msg=profiling .*url=(\S+)`)
)

// AwaitSnapshot returns when the leader has written a snapshot that it began after since.
func (a *Allot) AwaitSnapshot(ctx context.Context, since time.Time) (start, end time.Time, err error) {
	for {
		start, finished, err := a.firstSnapshot(since)
		if err != nil || finished {
			return start, time.Now(), err
		}
		if err := load.Sleep(ctx, 5*time.Millisecond); err != nil {
			return start, end, fmt.Errorf("no snapshot was written: %w", err)
		}
	}
}

// SnapshotBegun reports whether the leader has begun a snapshot after since.
func (a *Allot) SnapshotBegun(since time.Time) (bool, error) {
	start, _, err := a.firstSnapshot(since)
	return !start.IsZero(), err
}

// firstSnapshot returns a zero start if none has begun after since.
func (a *Allot) firstSnapshot(since time.Time) (start time.Time, finished bool, err error) {
	entries, err := os.ReadDir(filepath.Join(a.leader.DataDir, "snapshots"))
	for _, entry := range entries {
		if match := snapshotName.FindStringSubmatch(entry.Name()); match != nil {
			milliseconds, err := strconv.ParseInt(match[1], 10, 64)
			if err != nil {
				return start, false, err
			}
			if began := time.UnixMilli(milliseconds); began.After(since) && (start.IsZero() || began.Before(start)) {
				start, finished = began, match[2] == ""
			}
		}
	}
	return start, finished, err
}

// Disk returns the bytes in the largest data directory.
func (a *Allot) Disk() (int, error) {
	largest := 0
	for _, node := range a.cluster.Nodes() {
		size := 0
		err := filepath.Walk(node.DataDir, func(_ string, info fs.FileInfo, err error) error {
			if err == nil {
				size += int(info.Size())
			} else if !errors.Is(err, fs.ErrNotExist) { // Snapshots come and go.
				return err
			}
			return nil
		})
		if err != nil {
			return 0, err
		}
		largest = max(largest, size)
	}
	return largest, nil
}

// SaveProfiles fetches a profile, such as "heap", from the leader and from the
// follower that [Follower] uses, both at once, into the files that path names.
func (a *Allot) SaveProfiles(ctx context.Context, query string, path func(role string) string) error {
	var group errgroup.Group
	group.Go(func() error { return saveProfile(ctx, a.leader, query, path("leader")) })
	if others := a.cluster.Others(a.leader); len(others) > 0 {
		group.Go(func() error { return saveProfile(ctx, others[0], query, path("follower")) })
	}
	return group.Wait()
}

func saveProfile(ctx context.Context, node *rig.Node, query, path string) error {
	body, err := fetchProfile(ctx, node, query)
	if err != nil {
		return err
	}
	return os.WriteFile(path, body, 0o600)
}

// LiveHeap returns the bytes on a profiled leader's heap after it has collected garbage.
func (a *Allot) LiveHeap(ctx context.Context) (int, error) {
	body, err := fetchProfile(ctx, a.leader, "heap?gc=1&debug=1")
	if err != nil {
		return 0, err
	}
	match := heapBytes.FindSubmatch(body)
	if match == nil {
		return 0, errors.New("the heap profile has no HeapAlloc")
	}
	return strconv.Atoi(string(match[1]))
}

func fetchProfile(ctx context.Context, node *rig.Node, query string) ([]byte, error) {
	match := profileURL.FindStringSubmatch(node.Output())
	if match == nil {
		return nil, fmt.Errorf("%s has not logged where it serves profiles", node.Name)
	}
	return fetch(ctx, match[1]+query)
}

func fetch(ctx context.Context, url string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s: %s", request.URL, response.Status, body)
	}
	return body, nil
}
