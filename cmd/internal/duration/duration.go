// Package duration reads lengths of time as allot's programs take them: in Go's
// syntax, unsigned, after an optional number of days.
package duration

import (
	"cmp"
	"errors"
	"math"
	"regexp"
	"time"
)

var (
	form       = regexp.MustCompile(`^(?:(\d+(?:\.\d+)?)d)?([\d.].*)?$`)
	errInvalid = errors.New("give a duration such as 90s, 1h30m or 7d, from 0 to 292 years")
)

// Parse never returns a negative length. A day is 24 hours.
func Parse(text string) (time.Duration, error) {
	parts := form.FindStringSubmatch(text)
	if text == "" || parts == nil {
		return 0, errInvalid
	}
	hourPerDay, daysErr := time.ParseDuration(cmp.Or(parts[1], "0") + "h")
	rest, restErr := time.ParseDuration(cmp.Or(parts[2], "0"))
	if daysErr != nil || restErr != nil || hourPerDay > (math.MaxInt64-rest)/24 {
		return 0, errInvalid
	}
	return 24*hourPerDay + rest, nil
}

// Value is a flag's value, for package pflag.
type Value time.Duration

// Flag sets target to its default, and returns the value that writes to it.
func Flag(target *time.Duration, initial time.Duration) *Value {
	*target = initial
	return (*Value)(target)
}

func (v *Value) Set(text string) error {
	length, err := Parse(text)
	if err == nil {
		*v = Value(length)
	}
	return err
}

func (v *Value) String() string { return time.Duration(*v).String() }

// Type names the value in a command's help.
func (*Value) Type() string { return "duration" }
