package sim

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

var (
	simFor = flag.Duration("sim.for", 0, "keep simulating for this long, by the real clock (default: a few episodes)")
	simOut = flag.String("sim.out", "../../dist/sim", "folder for the trace of a failure")
)

const episodeLength = 2 * time.Minute

// bubble runs play on simulated time, with a directory that is in memory where the system has one.
func bubble(t *testing.T, play func(t *testing.T, dir string)) {
	dir, err := os.MkdirTemp("/dev/shm", "allot-sim")
	if err != nil {
		dir = t.TempDir()
	}
	defer func() { _ = os.RemoveAll(dir) }()
	finished := false
	defer func() {
		// Raft never answers some futures of a node that has stopped, and synctest panics over their goroutines.
		if cause := recover(); cause != nil && (!finished || !strings.HasPrefix(fmt.Sprint(cause), "deadlock")) {
			panic(cause)
		}
	}()
	synctest.Test(t, func(t *testing.T) {
		defer func() {
			time.Sleep(2 * time.Minute) // for the timers that would keep the nodes in memory
			finished = true
		}()
		play(t, dir)
	})
}

func TestSimulation(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(800))
	least := 4
	if testing.Short() {
		least = 1
	}
	var mu sync.Mutex
	var total Counts
	var players sync.WaitGroup
	begun, began, reported := 0, time.Now(), time.Now()
	another := func(last Counts) bool {
		mu.Lock()
		defer mu.Unlock()
		total.Add(last)
		if time.Since(reported) > 30*time.Second {
			reported = time.Now()
			t.Logf("after %v: %v", time.Since(began).Round(time.Second), total)
		}
		begun++
		// Chance alone must not leave a run with nothing to show.
		thin := total.Terms < 20 || len(total.Unreached()) > 0
		return !t.Failed() && (begun <= least || time.Since(began) < *simFor || thin && begun < 40)
	}
	for range runtime.GOMAXPROCS(0) {
		players.Go(func() {
			for last := (Counts{}); another(last); {
				last = playEpisode(t)
			}
		})
	}
	players.Wait()
	took := time.Since(began)
	t.Logf("in %v: %v; an hour takes %v", took.Round(time.Second), total, time.Duration(took.Seconds()/total.Simulated.Hours())*time.Second)
	t.Log("changes to the plan:", total.Reshapes)
	if !t.Failed() && (total.Terms < 20 || total.Faults == 0 || total.Answers == 0 || len(total.Unreached()) > 0) {
		t.Error("the run proves too little; it lacks", total.Unreached())
	}
}

func playEpisode(t *testing.T) Counts {
	var episode *Episode
	bubble(t, func(_ *testing.T, dir string) { episode = Play(dir, episodeLength) })
	if violation, trace := episode.Judge(); violation != "" {
		report(t, violation, trace)
	}
	return episode.Counts
}

func report(t *testing.T, violation, trace string) {
	lines := strings.SplitAfter(trace, "\n")
	t.Errorf("%s\nThe trace ends:\n%s", violation, strings.Join(lines[max(0, len(lines)-60):], ""))
	path, _ := filepath.Abs(filepath.Join(*simOut, fmt.Sprintf("trace-%08x.txt", time.Now().UnixNano()&0xffffffff)))
	if err := os.MkdirAll(*simOut, 0o755); err != nil {
		t.Error(err)
	} else if err := os.WriteFile(path, []byte(trace), 0o644); err != nil {
		t.Error(err)
	}
	t.Log("The whole trace is in", path)
}
