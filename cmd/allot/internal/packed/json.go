package packed

import (
	"bytes"
	"slices"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
)

type member struct {
	number protowire.Number
	text   []byte
}

type label struct{ key, value []byte }

// plainFields has the numbers of an allocation's labels and of its single texts, by their names in JSON.
var plainFields = func() map[string]protowire.Number {
	numbers := map[string]protowire.Number{"labels": labelsNumber}
	for i := range allocationFields.Len() {
		if field := allocationFields.Get(i); field.Kind() == protoreflect.StringKind && !field.IsList() && !field.HasPresence() {
			numbers[field.JSONName()] = field.Number()
		}
	}
	return numbers
}()

// PackPlainJSON packs an allocation that has only labels and texts without escapes, in a tenth of the time that
// protojson and [Packer.Pack] take. For anything else, right or wrong, it returns nil and leaves the verdict to those.
func (p *Packer) PackPlainJSON(text []byte) Record {
	s := scanner{rest: text}
	p.members, p.labels, p.body = p.members[:0], p.labels[:0], p.body[:0]
	if s.expect('{'); string(s.key()) != "allocation" {
		return nil
	}
	for more := s.expect('{'); more; more = s.more() {
		m := member{number: plainFields[string(s.key())]}
		switch m.number {
		case 0:
			return nil
		case labelsNumber:
			for more := s.expect('{'); more; more = s.more() {
				p.labels = append(p.labels, label{s.key(), s.text()})
			}
		default:
			m.text = s.text()
		}
		p.members = append(p.members, m)
	}
	if !s.expect('}') || len(s.rest) > 0 || !utf8.Valid(text) {
		return nil
	}
	slices.SortFunc(p.members, func(a, b member) int { return int(a.number - b.number) })
	for i, m := range p.members {
		if i > 0 && m.number == p.members[i-1].number {
			return nil
		} else if len(m.text) > 0 {
			p.body = appendText(p.body, m.number, m.text)
		}
	}
	slices.SortFunc(p.labels, func(a, b label) int { return bytes.Compare(a.key, b.key) })
	for i, l := range p.labels {
		if i > 0 && bytes.Equal(l.key, p.labels[i-1].key) {
			return nil
		}
		p.body = appendLabel(p.body, l.key, l.value)
	}
	return p.keep(nil, p.body)
}

// scanner stays failed once it has met what it did not expect.
type scanner struct {
	rest   []byte
	failed bool
}

func (s *scanner) take(mark byte) bool {
	for len(s.rest) > 0 && s.rest[0] == ' ' {
		s.rest = s.rest[1:]
	}
	if s.failed || len(s.rest) == 0 || s.rest[0] != mark {
		return false
	}
	s.rest = s.rest[1:]
	return true
}

func (s *scanner) expect(mark byte) bool {
	s.failed = !s.take(mark)
	return !s.failed
}

// more reads what follows a member of an object.
func (s *scanner) more() bool {
	if s.take(',') {
		return true
	}
	s.expect('}')
	return false
}

func (s *scanner) key() []byte {
	key := s.text()
	s.expect(':')
	return key
}

func (s *scanner) text() []byte {
	if !s.expect('"') {
		return nil
	}
	rest := s.rest
	for i, c := range rest {
		if c == '"' {
			s.rest = rest[i+1:]
			return rest[:i]
		} else if c < ' ' || c == '\\' {
			break
		}
	}
	s.failed = true
	return nil
}
