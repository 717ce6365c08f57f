package render

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync"
	"time"
)

// A Meter shows the progress of long work: on a terminal in one line that it redraws, and
// elsewhere in a line now and then. Work that is soon over shows nothing.
type Meter struct {
	w        io.Writer
	terminal bool
	interval time.Duration

	mu    sync.Mutex
	last  time.Time
	drawn bool
}

func NewMeter(w io.Writer) *Meter {
	m := &Meter{w: w, terminal: IsTerminal(w), interval: 2 * time.Second, last: time.Now()}
	if m.terminal {
		m.interval = 200 * time.Millisecond
	}
	return m
}

// IsTerminal reports whether stream is a character device.
func IsTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode()&fs.ModeCharDevice != 0
}

// Show reports progress. A total of 0 is unknown.
func (m *Meter) Show(stage string, done, total int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if time.Since(m.last) < m.interval {
		return
	}
	text := fmt.Sprintf("%s: %d records", stage, done)
	if total > 0 {
		text = fmt.Sprintf("%s: %d of %d records (%d%%)", stage, done, total, 100*done/total)
	}
	if m.last, m.drawn = time.Now(), m.terminal; m.terminal {
		fmt.Fprint(m.w, "\r\x1b[K", text)
	} else {
		fmt.Fprintln(m.w, text)
	}
}

func (m *Meter) Clear() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.drawn {
		fmt.Fprint(m.w, "\r\x1b[K")
		m.drawn = false
	}
}

// Plural writes a number with its noun, which takes an s.
func Plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
