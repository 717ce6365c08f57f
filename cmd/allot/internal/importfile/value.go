package importfile

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/cmd/internal/duration"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

// This file turns a field's value into a cell's text, and back.

var (
	spacedJoin   = regexp.MustCompile(`\s*([=/–]|\s-|-\s)\s*`)
	zeroFraction = regexp.MustCompile(`[.,]00?$`)
	groupMark    = regexp.MustCompile(`[^-\d]`)
	grouped      = regexp.MustCompile(`^-?[1-9]\d{0,2}([,.' \x{a0}\x{202f}’]\d{3})+$`)
)

func parseField(m protoreflect.Message, field protoreflect.FieldDescriptor, text string) error {
	switch {
	case field.IsMap():
		pairs, err := parsePairs(text)
		for key, value := range pairs {
			m.Mutable(field).Map().Set(protoreflect.ValueOfString(key).MapKey(), protoreflect.ValueOfString(value))
		}
		return err
	case field.Name() == "members":
		for _, member := range parseMembers(text) {
			m.Mutable(field).List().Append(protoreflect.ValueOfMessage(member.ProtoReflect()))
		}
		return nil
	case field.IsList():
		text = spacedJoin.ReplaceAllStringFunc(strings.ReplaceAll(text, " via ", "="), func(join string) string {
			return strings.ReplaceAll(trim(join), "–", "-")
		})
		for item := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == ';' || isBlank(r) }) {
			value, err := parseValue(field, item)
			if err != nil {
				return err
			}
			m.Mutable(field).List().Append(value)
		}
		return nil
	}
	value, err := parseValue(field, text)
	if err == nil {
		m.Set(field, value)
	}
	return err
}

func parseValue(field protoreflect.FieldDescriptor, text string) (value protoreflect.Value, err error) {
	switch field.Kind() {
	case protoreflect.StringKind:
		text, err = normalize(field.Name(), text)
		return protoreflect.ValueOfString(text), err
	case protoreflect.BoolKind:
		truth, err := parseBool(text)
		return protoreflect.ValueOfBool(truth), err
	case protoreflect.Int32Kind:
		n, err := parseWhole(text, math.MinInt32, math.MaxInt32)
		return protoreflect.ValueOfInt32(int32(n)), err
	case protoreflect.Uint32Kind:
		n, err := parseWhole(strings.TrimPrefix(text, "/"), 0, math.MaxUint32)
		return protoreflect.ValueOfUint32(uint32(n)), err
	}
	var message protoreflect.ProtoMessage
	switch field.Message().Name() {
	case "Duration":
		message, err = parseDuration(text)
	case "Timestamp":
		message, err = parseTime(text)
	case "FixedTarget":
		address, space, _ := strings.Cut(text, "@")
		address, err = normalize("fixed_address", address)
		message = &allotv1.FixedTarget{Address: address, Space: space}
	default:
		message, err = parseRoute(text)
	}
	if err != nil {
		return value, err
	}
	return protoreflect.ValueOfMessage(message.ProtoReflect()), nil
}

func parseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "y", "on", "1", "x", "wahr", "vrai":
		return true, nil
	case "false", "no", "n", "off", "0", "falsch", "faux":
		return false, nil
	}
	return false, fmt.Errorf("%s is neither yes nor no", quote(text))
}

func parseWhole(text string, least, most int64) (int64, error) {
	digits := zeroFraction.ReplaceAllString(text, "")
	if grouped.MatchString(digits) {
		digits = groupMark.ReplaceAllString(digits, "")
	}
	n, err := strconv.ParseInt(digits, 10, 64)
	if err != nil || n < least || n > most {
		return 0, fmt.Errorf("%s is no whole number from %d to %d", quote(text), least, most)
	}
	return n, nil
}

func parseDuration(text string) (*durationpb.Duration, error) {
	total, err := duration.Parse(strings.ToLower(strings.ReplaceAll(text, " ", "")))
	if err != nil {
		return nil, fmt.Errorf("%s is no duration; write it with a unit, such as 90s, 1h30m or 7d", quote(text))
	}
	return durationpb.New(total), nil
}

var compactTime = strings.NewReplacer(" ", "", "UTC", "Z", "GMT", "Z")

// parseTime is for an exported sheet, whose times have the year first and a zone.
func parseTime(text string) (*timestamppb.Timestamp, error) {
	compact := compactTime.Replace(strings.Replace(strings.ToUpper(text), " ", "T", 1))
	for _, clock := range []string{"2006-01-02T15:04:05", "2006-01-02T15:04"} {
		for _, zone := range []string{"Z07:00", "Z0700", "Z07"} {
			if moment, err := time.Parse(clock+zone, compact); err == nil {
				return timestamppb.New(moment), nil
			}
		}
	}
	return nil, fmt.Errorf("%s is no unambiguous time; write the year first and add a zone, such as 2026-03-01T14:30:00Z", quote(text))
}

func parseRoute(text string) (*allotv1.Route, error) {
	destination, via, routed := strings.Cut(text, "=")
	prefix, err := alloc.ParsePrefix(destination)
	if err == nil && routed {
		via, err = normalize("via", via)
	}
	return &allotv1.Route{Destination: prefix.String(), Via: via}, err
}

// parsePairs reads `key=value, other="a, b"`.
func parsePairs(text string) (map[string]string, error) {
	pairs := map[string]string{}
	for rest := trim(text); rest != ""; {
		key, after, assigned := cutWord(rest, "=")
		if !assigned || key == "" || rest[0] != '"' && strings.Contains(key, ",") {
			return nil, errors.New(quote(rest) + ` is no label; write key=value, other="a, b"`)
		}
		if _, twice := pairs[key]; twice {
			return nil, fmt.Errorf("the label %s is given twice", quote(key))
		}
		pairs[key], rest, _ = cutWord(after, ",")
	}
	return pairs, nil
}

// parseMembers reads `owner=interface, other, "a, b"`.
func parseMembers(text string) (members []*allotv1.Sharer) {
	for rest := trim(text); rest != ""; {
		member := new(allotv1.Sharer)
		var quoted string
		if rest[0] == '"' {
			quoted, _ = strconv.QuotedPrefix(rest)
		}
		if i := strings.IndexAny(rest[len(quoted):], "=,"); i >= 0 && rest[len(quoted)+i] == '=' {
			member.Owner, rest, _ = cutWord(rest, "=")
			member.Interface, rest, _ = cutWord(rest, ",")
		} else {
			member.Owner, rest, _ = cutWord(rest, ",")
		}
		members = append(members, member)
	}
	return members
}

// cutWord is strings.Cut for a word that may be in quotes.
func cutWord(text, end string) (word, rest string, found bool) {
	if quoted, err := strconv.QuotedPrefix(text); err == nil && text[0] == '"' {
		word, _ = strconv.Unquote(quoted) // QuotedPrefix has checked it.
		if rest, found = strings.CutPrefix(trim(text[len(quoted):]), end); (found || rest == "") && utf8.ValidString(word) {
			return word, trim(rest), found
		}
	}
	word, rest, found = strings.Cut(text, end)
	return trim(word), trim(rest), found
}

func formatField(m protoreflect.Message, field protoreflect.FieldDescriptor) string {
	var items []string
	switch value := m.Get(field); {
	case !m.Has(field):
	case field.IsMap():
		pairs := map[string]string{}
		for key, value := range value.Map().Range {
			pairs[key.String()] = value.String()
		}
		for _, key := range slices.Sorted(maps.Keys(pairs)) {
			items = append(items, formatWord(key)+"="+formatWord(pairs[key]))
		}
	case field.IsList():
		for i := range value.List().Len() {
			items = append(items, formatValue(value.List().Get(i)))
		}
	default:
		return formatValue(value)
	}
	return strings.Join(items, ", ")
}

func formatWord(word string) string {
	if word != trim(word) || strings.ContainsAny(word, `,="`) {
		return strconv.Quote(word)
	}
	return word
}

var roundDuration = strings.NewReplacer("h0m0s", "h", "m0s", "m")

func formatValue(value protoreflect.Value) string {
	m, isMessage := value.Interface().(protoreflect.Message)
	if !isMessage {
		return value.String()
	}
	switch m := m.Interface().(type) {
	case *durationpb.Duration:
		return roundDuration.Replace(m.AsDuration().String())
	case *timestamppb.Timestamp:
		return m.AsTime().Format(time.RFC3339Nano)
	case *allotv1.Route:
		return strings.TrimSuffix(m.GetDestination()+"="+m.GetVia(), "=")
	case *allotv1.Sharer:
		return strings.TrimSuffix(formatWord(m.GetOwner())+"="+formatWord(m.GetInterface()), "=")
	case *allotv1.FixedTarget:
		return strings.TrimSuffix(m.GetAddress()+"@"+m.GetSpace(), "@")
	}
	panic("importfile: a column has a type that cannot be written")
}
