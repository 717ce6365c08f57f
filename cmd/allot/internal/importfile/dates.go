package importfile

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// dateReader reads the ends of leases as people and other programs write them. Where it must assume, a lease ends late, never early.
type dateReader struct {
	// orders has those that some date of the file could be read in only.
	orders  map[string]bool
	pending []pendingDate
}

// pendingDate can be read both ways.
type pendingDate struct {
	Place
	text     string
	readings map[string]time.Time
	set      func(time.Time)
}

var (
	neverWords = strings.Fields("never infinite infinity permanent static none unlimited forever noexpiry 0")
	// lastZone is where each hour comes last.
	lastZone    = time.FixedZone("", -12*60*60)
	dateAndTime = regexp.MustCompile(`^(\d{1,4})[-/. ]+(\d{1,2}|[A-Z]{3,9})[-/., ]+(\d{1,4})\.?` +
		`(?:[T, ]+(\d{1,2})[:.](\d\d)(?:[:.](\d\d)(?:[.,]\d+)?)? ?([AP]M)?)? ?(Z|UTC|GMT|(?:UTC|GMT)?[-+]\d\d(?::?\d\d)?)?$`)
	monthFirst = regexp.MustCompile(`^([A-Z]{3,9})\.? (\d{1,2})\b`)
	weekday    = regexp.MustCompile(`^(MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*,? `)
	unixTime   = regexp.MustCompile(`^\d{9,10}$`)
)

// readEnd calls set with the time in a cell, unless that says never. If the order of day and month is unknown, that happens once
// the file has been read, and readEnd returns true.
func (s *recordSet) readEnd(column, text string, set func(time.Time)) (later bool) {
	if slices.Contains(neverWords, fold(text)) {
		return false
	}
	if unixTime.MatchString(text) {
		set(time.Unix(s.seconds(column, text), 0))
		return false
	}
	readings := s.readingsOf(text)
	dmy, mdy := readings["dmy"], readings["mdy"]
	switch order := s.options.DateOrder; {
	case dmy.IsZero() && mdy.IsZero() || order != "" && readings[order].IsZero():
		s.problem("column %s: %s is no time; write one such as 2026-03-01T14:30:00Z", quote(column), quote(text))
	case order != "":
		set(readings[order])
	case dmy.Equal(mdy):
		set(dmy)
	case dmy.IsZero() || mdy.IsZero():
		if s.dates.orders == nil {
			s.dates.orders = map[string]bool{}
		}
		order = map[bool]string{true: "mdy", false: "dmy"}[dmy.IsZero()]
		s.dates.orders[order] = true
		set(readings[order])
	default:
		s.dates.pending = append(s.dates.pending, pendingDate{s.at, text, readings, set})
		return true
	}
	return false
}

// readingsOf returns a time for each order in which the text is one.
func (s *recordSet) readingsOf(text string) map[string]time.Time {
	text = strings.ToUpper(strings.Join(strings.FieldsFunc(text, isBlank), " "))
	parts := dateAndTime.FindStringSubmatch(monthFirst.ReplaceAllString(weekday.ReplaceAllString(text, ""), "$2 $1"))
	if parts == nil {
		return nil
	}
	a, b, c := parts[1], parts[2], parts[3]
	at := func(year, month, day string) time.Time { return s.moment(year, month, day, parts[4:]) }
	switch {
	case len(a) == 4:
		return map[string]time.Time{"dmy": at(a, b, c), "mdy": at(a, b, c)}
	case b[0] > '9':
		return map[string]time.Time{"dmy": at(c, b, a), "mdy": at(c, b, a)}
	}
	return map[string]time.Time{"dmy": at(c, b, a), "mdy": at(c, a, b)}
}

// moment returns zero if there is none such. clock has the hour, minute and second, AM or PM, and the zone.
func (s *recordSet) moment(year, month, day string, clock []string) time.Time {
	number := func(digits string) int {
		n, _ := strconv.Atoi(digits) // The pattern has checked it, and what is empty is zero.
		return n
	}
	y, m, hour, minute, second := number(year), number(month), number(clock[0]), number(clock[1]), number(clock[2])
	if named, err := time.Parse("Jan", month[:min(3, len(month))]); err == nil {
		m = int(named.Month())
	}
	if len(year) == 2 {
		y += 2000
	}
	switch {
	case clock[0] == "": // The whole day counts.
		hour, minute, second = 23, 59, 59
	case clock[3] != "" && hour <= 12:
		hour = hour%12 + map[string]int{"PM": 12}[clock[3]]
	}
	t := time.Date(y, time.Month(m), number(day), hour, minute, second, 0, s.zoneOf(clock[4]))
	if y < 1970 || int(t.Month()) != m || t.Day() != number(day) || t.Minute() != minute {
		return time.Time{}
	}
	return t
}

func (s *recordSet) zoneOf(text string) *time.Location {
	offset := strings.ReplaceAll(strings.TrimLeft(text, "ZUTCGM"), ":", "")
	if zoned, err := time.Parse("-0700", (offset + "00")[:min(5, len(offset)+2)]); err == nil {
		return zoned.Location()
	}
	switch {
	case text != "":
		return time.UTC
	case s.options.Zone != nil:
		return s.options.Zone
	}
	s.notes.add("assumed: times without a zone are in UTC-12, where they come last; --time-zone names the right one", "")
	return lastZone
}

// settleDates reads the dates that have waited in the order of the file's others. Where both readings are past, it does not matter.
func (s *recordSet) settleDates() {
	here := s.at
	for _, d := range s.dates.pending {
		switch dmy, mdy := d.readings["dmy"], d.readings["mdy"]; {
		case len(s.dates.orders) == 1 && s.dates.orders["mdy"]:
			d.set(mdy)
		case len(s.dates.orders) == 1 || dmy.Before(s.options.Now) && mdy.Before(s.options.Now):
			d.set(dmy)
		default:
			s.at = d.Place
			s.problem("%s may be %s or %s, and the file's other dates do not say which: add --date-order dmy or mdy",
				quote(d.text), dmy.Format("2 January"), mdy.Format("2 January"))
			s.at = here
			return
		}
	}
}
