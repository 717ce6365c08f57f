package report

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
)

// WriteSamples prints a line for each subject that the checks name, with the
// median and the range of everything measured of it.
func (s *Samples) WriteSamples(w io.Writer, checks []Check) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var subjects, metrics []string
	for _, series := range s.order {
		if slices.ContainsFunc(checks, func(c Check) bool { return c.Of.Subject == series.Subject || c.Over.Subject == series.Subject }) {
			subjects, metrics = include(subjects, series.Subject), include(metrics, series.Metric)
		}
	}
	var lines [][]string
	for _, subject := range subjects {
		line := []string{subject}
		for _, metric := range metrics {
			cell := "-"
			if values := s.values[Series{subject, metric}]; values != nil {
				cell = number(median(values))
				if slices.Min(values) != slices.Max(values) {
					cell += " (" + spread(values) + ")"
				}
			}
			line = append(line, cell)
		}
		lines = append(lines, line)
	}
	writeTable(w, append([]string{"Median (range)"}, metrics...), lines)
}

// WriteOutcomes prints a line for each outcome.
func WriteOutcomes(w io.Writer, outcomes []Outcome) {
	var lines [][]string
	for _, o := range outcomes {
		measured, ratio, rounds, target := "-", "-", "-", "-"
		if o.Bound != "" {
			target = fmt.Sprintf("%s %g", o.Bound, o.Limit)
			if o.Over != (Series{}) {
				target += "×"
			}
		}
		if o.Rounds != nil {
			measured, rounds = number(o.OfValue), spread(o.Rounds)
			if o.Over != (Series{}) {
				measured, ratio = measured+" against "+number(o.OverValue), number(o.Figure)+"×"
			}
			measured += " " + o.Of.Metric
		}
		lines = append(lines, []string{o.Label, measured, ratio, rounds, target, string(o.Verdict)})
	}
	writeTable(w, []string{"Work", "Measured", "Ratio", "Range of rounds", "Target", "Verdict"}, lines)
}

func writeTable(w io.Writer, headings []string, lines [][]string) {
	if len(lines) == 0 {
		return
	}
	fmt.Fprintf(w, "| %s |\n|%s\n", strings.Join(headings, " | "), strings.Repeat("---|", len(headings)))
	for _, line := range lines {
		fmt.Fprintf(w, "| %s |\n", strings.Join(line, " | "))
	}
	fmt.Fprintln(w)
}

func include(list []string, item string) []string {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

func spread(values []float64) string {
	return number(slices.Min(values)) + "–" + number(slices.Max(values))
}

// number keeps three digits, or all of those before the point.
func number(value float64) string {
	if value >= 100 {
		return humanize.Comma(int64(math.Round(value)))
	}
	return fmt.Sprintf("%.3g", value)
}
