package duration

import (
	"testing"
	"time"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"0": 0, "90s": 90 * time.Second, "1d": 24 * time.Hour, "1.5d": 36 * time.Hour, "2d1h": 49 * time.Hour,
	} {
		if got, err := Parse(text); got != want || err != nil {
			t.Errorf("%q gave %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "5", "d", "-1s", "1d-1h", "1h1d", "106752d", "106751d24h"} {
		if got, err := Parse(text); err == nil {
			t.Errorf("%q was taken for %v", text, got)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("106751d23h")
	f.Fuzz(func(t *testing.T, text string) {
		var value Value
		if value.Set(text) != nil {
			return
		}
		if again, err := Parse(value.String()); err != nil || Value(again) != value {
			t.Fatalf("%q gave %s, which reads as %v, %v", text, &value, again, err)
		}
	})
}
