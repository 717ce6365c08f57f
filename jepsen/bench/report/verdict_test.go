package report

import (
	"strings"
	"testing"
)

var ours, theirs = Series{"allot", "calls/s"}, Series{"etcd", "calls/s"}

func sampled(of, over []float64) *Samples {
	s := new(Samples)
	for series, values := range map[Series][]float64{ours: of, theirs: over} {
		for _, value := range values {
			s.Add(series.Subject, series.Metric, value)
		}
	}
	return s
}

func TestJudge(t *testing.T) {
	thrice := Check{Of: ours, Over: theirs, Bound: AtLeast, Limit: 3}
	once := Check{Of: ours, Over: theirs, OverOnce: true, Bound: AtLeast, Limit: 3}
	half := Check{Of: ours, Over: theirs, Bound: AtMost, Limit: 0.5}
	ceiling := Check{Of: ours, Bound: AtMost, Limit: 100}
	for name, c := range map[string]struct {
		check      Check
		of, over   []float64
		mark, want Verdict
	}{
		"at the limit":            {check: thrice, of: []float64{30}, over: []float64{10}, want: Met},
		"just short":              {check: thrice, of: []float64{29.99}, over: []float64{10}, want: Missed},
		"one lucky round":         {check: thrice, of: []float64{20, 900, 20}, over: []float64{10, 10, 10}, want: Missed},
		"one unlucky round":       {check: thrice, of: []float64{30, 1, 30}, over: []float64{10, 10, 10}, want: Met},
		"even rounds":             {check: thrice, of: []float64{20, 38}, over: []float64{10, 10}, want: Missed},
		"under a ceiling":         {check: half, of: []float64{5}, over: []float64{10}, want: Met},
		"over a ceiling":          {check: half, of: []float64{6}, over: []float64{10}, want: Missed},
		"every round is under":    {check: ceiling, of: []float64{1, 100, 1}, want: Met},
		"one round is over":       {check: ceiling, of: []float64{1, 101, 1}, want: Missed},
		"comparison only":         {check: Check{Of: ours, Over: theirs}, of: []float64{1}, over: []float64{10}, want: NoTarget},
		"nothing measured":        {check: ceiling, want: Failed},
		"a round is missing":      {check: thrice, of: []float64{90, 90}, over: []float64{10}, want: Failed},
		"the peer ran once":       {check: once, of: []float64{20, 90, 90}, over: []float64{10}, want: Met},
		"that run is missing":     {check: once, of: []float64{90}, want: Failed},
		"the peer did nothing":    {check: thrice, of: []float64{30}, over: []float64{0}, want: Failed},
		"the peer was left out":   {check: thrice, of: []float64{30}, mark: Skipped, want: Skipped},
		"good figures, bad check": {check: thrice, of: []float64{90}, over: []float64{10}, mark: Failed, want: Failed},
	} {
		t.Run(name, func(t *testing.T) {
			s := sampled(c.of, c.over)
			s.Mark(theirs.Subject, c.mark)
			if got := s.Judge(c.check).Verdict; got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func TestMarkdown(t *testing.T) {
	s := sampled([]float64{20000, 30000, 25000}, []float64{10000, 10000, 10000})
	check := Check{Label: "64 callers", Of: ours, Over: theirs, Bound: AtLeast, Limit: 3}
	var text strings.Builder
	s.WriteSamples(&text, []Check{check})
	WriteOutcomes(&text, []Outcome{s.Judge(check)})
	for _, want := range []string{
		"| allot | 25,000 (20,000–30,000) |\n",
		"| 64 callers | 25,000 against 10,000 calls/s | 2.5× | 2–3 | ≥ 3× | **missed** |\n",
	} {
		if !strings.Contains(text.String(), want) {
			t.Errorf("%q is not in:\n%s", want, &text)
		}
	}
}
