package system

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"time"

	"github.com/prometheus/procfs"

	"github.com/allot-ipam/allot/jepsen/rig"
)

// A Usage is what a command took.
type Usage struct {
	Elapsed time.Duration
	// PeakRSS is in bytes.
	PeakRSS int
}

// Command runs a program's CLI against the leader.
func (a *Allot) Command(ctx context.Context, program string, args ...string) (Usage, error) {
	var output bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(rig.Environ(), "ALLOT_SERVER="+a.leader.URL), &output, &output
	start := time.Now()
	process, err := rig.Spawn(cmd)
	if err != nil {
		return Usage{}, err
	}
	defer process.Kill()
	// The peak is polled, since the one that wait reports is never below this program's own.
	var usage Usage
	for !process.Exited() {
		if peak, err := peakRSS(process.PID()); err == nil { // It fails once the command has ended.
			usage.PeakRSS = max(usage.PeakRSS, peak)
		}
		pause, cancel := context.WithTimeout(ctx, 10*time.Millisecond)
		_ = process.Wait(pause)
		cancel()
		if ctx.Err() != nil {
			return usage, context.Cause(ctx)
		}
	}
	usage.Elapsed = time.Since(start)
	if err := process.Wait(ctx); err != nil {
		return usage, fmt.Errorf("%v: %w; its output ends:\n%s", cmd.Args, err, output.Bytes()[max(0, output.Len()-4096):])
	}
	return usage, nil
}

// PeakRSS returns the most bytes that the leader's process has had resident.
func (a *Allot) PeakRSS() (int, error) { return peakRSS(a.leader.PID()) }

func peakRSS(id int) (int, error) {
	process, err := procfs.NewProc(id)
	if err != nil {
		return 0, err
	}
	status, err := process.NewStatus()
	return int(status.VmHWM), err
}
