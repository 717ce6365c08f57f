// Package report collects samples, judges them against targets, and prints
// both as Markdown.
package report

import (
	"slices"
	"sync"
)

// A Series names the samples of one metric, one from each round. The metric's
// name includes its unit.
type Series struct{ Subject, Metric string }

// Samples is safe for concurrent use. Its zero value is empty.
type Samples struct {
	mu      sync.Mutex
	order   []Series
	values  map[Series][]float64
	standIn map[string]Verdict
}

// Add appends one round's value.
func (s *Samples) Add(subject, metric string, value float64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.values == nil {
		s.values = map[Series][]float64{}
	}
	series := Series{subject, metric}
	if s.values[series] == nil {
		s.order = append(s.order, series)
	}
	s.values[series] = append(s.values[series], value)
}

// Mark gives every check of subject the verdict Skipped or Failed, whatever its samples.
func (s *Samples) Mark(subject string, verdict Verdict) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.standIn == nil {
		s.standIn = map[string]Verdict{}
	}
	s.standIn[subject] = verdict
}

// A Bound says which side of its limit a figure must lie on. The limit itself passes.
type Bound string

// A check with no bound is shown for comparison only.
const (
	AtLeast Bound = "≥"
	AtMost  Bound = "≤"
)

// A Check is one target: for the median of Of divided by that of Over or,
// without Over, for the largest sample of Of.
type Check struct {
	Label    string
	Of, Over Series
	// OverOnce says that Over has one sample, with which every round is compared.
	OverOnce bool
	Bound    Bound
	Limit    float64
}

// A Verdict is the outcome of a check.
type Verdict string

const (
	Met      Verdict = "met"
	Missed   Verdict = "**missed**"
	NoTarget Verdict = "-"
	Skipped  Verdict = "skipped"
	// Failed means that a trial broke, lost an allocation or made a duplicate.
	Failed Verdict = "**failed**"
)

// Bad reports whether the verdict fails the run.
func (v Verdict) Bad() bool { return v == Missed || v == Failed }

// An Outcome is a judged check. Its figures are unset if it was skipped or failed.
type Outcome struct {
	Check
	Verdict Verdict
	// These are the two medians, or OfValue alone is the largest sample.
	OfValue, OverValue float64
	// Figure is what the limit applies to, and Rounds the same for each round.
	Figure float64
	Rounds []float64
}

// Judge applies a check to the samples.
func (s *Samples) Judge(check Check) Outcome {
	s.mu.Lock()
	defer s.mu.Unlock()
	of, over, ratio := s.values[check.Of], s.values[check.Over], check.Over != Series{}
	if check.OverOnce && len(over) == 1 {
		over = slices.Repeat(over, len(of))
	}
	o := Outcome{Check: check}
	marks := []Verdict{s.standIn[check.Of.Subject], s.standIn[check.Over.Subject]}
	switch {
	case slices.Contains(marks, Failed):
		o.Verdict = Failed
	case slices.Contains(marks, Skipped):
		o.Verdict = Skipped
	case len(of) == 0 || ratio && (len(over) != len(of) || slices.Min(over) <= 0):
		o.Verdict = Failed
	case ratio:
		o.OfValue, o.OverValue = median(of), median(over)
		o.Figure = o.OfValue / o.OverValue
		for i := range of {
			o.Rounds = append(o.Rounds, of[i]/over[i])
		}
		o.Verdict = check.verdict(o.Figure)
	default:
		o.OfValue, o.Figure, o.Rounds = slices.Max(of), slices.Max(of), of
		o.Verdict = check.verdict(o.Figure)
	}
	return o
}

func (c Check) verdict(figure float64) Verdict {
	switch {
	case c.Bound == "":
		return NoTarget
	case c.Bound == AtLeast && figure >= c.Limit, c.Bound == AtMost && figure <= c.Limit:
		return Met
	}
	return Missed
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
