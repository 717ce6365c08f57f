package importfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"sort"
	"strings"
)

// A keaValue is one of Kea's JSON, and where it stands. Its methods take nil for one that is absent.
type keaValue struct {
	Place
	// scalar has a string, a number or a boolean as text.
	scalar string
	items  []*keaValue
	fields map[string]*keaValue
}

func (v *keaValue) field(name string) *keaValue {
	if v == nil {
		return nil
	}
	return v.fields[name]
}

func (v *keaValue) text(name string) string {
	if field := v.field(name); field != nil {
		return field.scalar
	}
	return ""
}

// keaText makes plain JSON of a configuration: without comments and extra commas, and with the files that it includes.
type keaText struct {
	*includer
	plain []byte
	// lines has where each begins in plain.
	lines []keaLine
	// comma is the offset of one that no value has followed yet, or zero.
	comma int
}

type keaLine struct {
	Place
	offset int
}

var keaInclude = regexp.MustCompile(`^<\?\s*include\s*"([^"\n]*)"\s*\?>`)

func (k *keaText) add(path, text string, depth int) error {
	at := Place{File: path, Line: 1}
	k.lines = append(k.lines, keaLine{at, len(k.plain)})
	for text != "" {
		k.at = at
		n, included := 1, false
		switch c := text[0]; {
		case c == '#' || strings.HasPrefix(text, "//"):
			comment, _, _ := strings.Cut(text, "\n")
			n = len(comment)
		case strings.HasPrefix(text, "/*"):
			comment, _, closed := strings.Cut(text[2:], "*/")
			if n = len(comment) + len("/**/"); !closed {
				return errors.New("a comment opens here and never closes")
			}
		case c == '<' && keaInclude.MatchString(text):
			directive := keaInclude.FindStringSubmatch(text)
			innerPath, inner, err := k.include(directive[1], depth)
			if err == nil {
				err = k.add(innerPath, inner, depth+1)
			}
			if n, included = len(directive[0]), true; err != nil {
				return err
			}
		case c <= ' ':
			k.plain = append(k.plain, ' ')
		default:
			if c == '"' {
				n = quotedLength(text)
			}
			if k.comma > 0 && (c == ',' || c == ']' || c == '}') {
				k.plain[k.comma] = ' '
			}
			if k.comma = 0; c == ',' {
				k.comma = len(k.plain)
			}
			k.plain = append(k.plain, text[:n]...)
		}
		if ends := strings.Count(text[:n], "\n"); ends > 0 || included {
			at.Line += ends
			k.lines = append(k.lines, keaLine{at, len(k.plain)})
		}
		text = text[n:]
	}
	return nil
}

// parseKea returns an error at the current place.
func (f *File) parseKea(text string) (*keaValue, error) {
	k := &keaText{includer: newIncluder(f)}
	if err := k.add(f.at.File, text, 0); err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(k.plain))
	decoder.UseNumber()
	root, err := k.value(decoder, 0)
	if err != nil {
		return nil, err
	}
	if _, err := k.token(decoder); !errors.Is(err, errKeaEnds) {
		return nil, errors.New("more follows the end of the configuration: check the braces before this line")
	}
	return root, nil
}

var errKeaEnds = errors.New("the file ends before the configuration does: close its braces, or copy it again")

func (k *keaText) token(decoder *json.Decoder) (json.Token, error) {
	token, err := decoder.Token()
	offset := int(decoder.InputOffset())
	if err == nil {
		offset--
	}
	k.at = k.lines[max(0, sort.Search(len(k.lines), func(i int) bool { return k.lines[i].offset > offset })-1)].Place
	switch {
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		return nil, errKeaEnds
	case err != nil:
		return nil, fmt.Errorf("it is not JSON as Kea reads it: %w", err)
	}
	return token, nil
}

func (k *keaText) value(decoder *json.Decoder, depth int) (*keaValue, error) {
	token, err := k.token(decoder)
	if err != nil {
		return nil, err
	}
	v := &keaValue{Place: k.at}
	opening, nests := token.(json.Delim)
	switch {
	case token == nil:
		return v, nil
	case !nests:
		v.scalar = fmt.Sprint(token)
		return v, nil
	case depth >= maxConfigNesting:
		return nil, fmt.Errorf("values are nested more than %d deep, which is the limit", maxConfigNesting)
	case opening == '{':
		v.fields = map[string]*keaValue{}
	}
	for decoder.More() {
		if v.fields != nil {
			if token, err = k.token(decoder); err != nil {
				return nil, err
			}
		}
		inner, err := k.value(decoder, depth+1)
		switch name, _ := token.(string); {
		case err != nil:
			return nil, err
		case v.fields == nil:
			v.items = append(v.items, inner)
		case v.fields[name] != nil && name != "comment":
			k.at = inner.Place
			return nil, fmt.Errorf("%s is also on %s: keep one", quote(name), v.fields[name].relativeTo(k.at))
		default:
			v.fields[name] = inner
		}
	}
	_, err = k.token(decoder)
	return v, err
}
