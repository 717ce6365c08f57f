package command

import (
	"fmt"
	"os"
	"time"
)

// progress keeps one line up to date on a terminal. Elsewhere it prints a line
// for each fault.
type progress struct {
	name     string
	began    time.Time
	terminal bool
	fault    string
}

func newProgress(name string) *progress {
	info, err := os.Stderr.Stat()
	return &progress{name: name, began: time.Now(), terminal: err == nil && info.Mode()&os.ModeCharDevice != 0}
}

func (p *progress) show(fault string, acknowledged int64) {
	line := fmt.Sprintf("%s  %4.0fs  %8d acknowledged  %s", p.name, time.Since(p.began).Seconds(), acknowledged, fault)
	if p.clear(); p.terminal {
		fmt.Fprint(os.Stderr, line)
	} else if fault != p.fault {
		fmt.Fprintln(os.Stderr, line)
	}
	p.fault = fault
}

func (p *progress) clear() {
	if p.terminal {
		fmt.Fprint(os.Stderr, "\r\x1b[K")
	}
}
