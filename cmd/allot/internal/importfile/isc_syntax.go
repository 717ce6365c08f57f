package importfile

import (
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// An iscStatement is one of dhcpd.conf or dhcpd.leases: words that end in a semicolon, or in a block of statements.
type iscStatement struct {
	Place
	// words has no commas. A string keeps its quotes and escapes.
	words []string
	block []*iscStatement
}

// word is in lower case, and empty past the end.
func (st *iscStatement) word(i int) string { return strings.ToLower(cellAt(st.words, i)) }

func (st *iscStatement) from(i int) []string { return st.words[min(i, len(st.words)):] }

// iscScanner reads one file's statements.
type iscScanner struct {
	at   Place
	text string
}

var (
	iscPreamble    = regexp.MustCompile(`^(\s|#.*)*`)
	errISCUnclosed = errors.New("the file ends inside the statement that begins here: close it, or copy the file again")
)

// token returns "" at the end, which a string that is never closed reaches too.
func (sc *iscScanner) token() string {
	for sc.text != "" {
		n := 1
		switch c := sc.text[0]; {
		case c == '\n':
			sc.at.Line++
		case c == '#':
			if n = strings.IndexByte(sc.text, '\n'); n < 0 {
				n = len(sc.text)
			}
		case c <= ' ' || c == ',':
		case c == '"':
			return sc.take(quotedLength(sc.text))
		case strings.IndexByte("{};()=", c) >= 0:
			return sc.take(1)
		default:
			for n < len(sc.text) && sc.text[n] > ' ' && strings.IndexByte(`{};()=,#"`, sc.text[n]) < 0 {
				n++
			}
			return sc.take(n)
		}
		sc.text = sc.text[n:]
	}
	return ""
}

// quotedLength is that of the string at the start of a text, with its quotes. One that is never closed takes all.
func quotedLength(text string) int {
	for i := 1; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return i + 1
		}
	}
	return len(text)
}

func (sc *iscScanner) take(n int) (token string) {
	token, sc.text = sc.text[:n], sc.text[n:]
	sc.at.Line += strings.Count(token, "\n")
	return token
}

// next returns nil at the end of a block or, at depth 0, of the file. After an error, sc.at is its place.
func (sc *iscScanner) next(depth int) (*iscStatement, error) {
	token := sc.token()
	for token == ";" {
		token = sc.token()
	}
	switch {
	case token == "" && depth == 0, token == "}" && depth > 0:
		return nil, nil
	case token == "":
		return nil, errISCUnclosed
	case token == "}":
		return nil, errors.New(`this "}" closes nothing`)
	}
	st := &iscStatement{Place: sc.at}
	// The braces in the definition of an option are part of its type.
	for option := strings.EqualFold(token, "option"); token != ";"; token = sc.token() {
		switch {
		case token == "":
			sc.at = st.Place
			return nil, errISCUnclosed
		case token != "{" && token != "}", option && st.word(2) == "code":
			st.words = append(st.words, token)
		case token == "}":
			sc.at = st.Place
			return nil, errors.New("the statement lacks its semicolon")
		default:
			return st, sc.readBlock(st, depth+1)
		}
	}
	return st, nil
}

func (sc *iscScanner) readBlock(st *iscStatement, depth int) error {
	if depth > maxConfigNesting {
		return fmt.Errorf("blocks are nested more than %d deep, which is the limit", maxConfigNesting)
	}
	for {
		inner, err := sc.next(depth)
		if errors.Is(err, errISCUnclosed) {
			sc.at = st.Place
		}
		if inner == nil || err != nil {
			return err
		}
		st.block = append(st.block, inner)
	}
}

// readISCStatements calls take for each outermost statement, at its place. It stops at one that is malformed, and returns false.
func (f *File) readISCStatements(path, text string, take func(*iscStatement)) bool {
	for sc := (&iscScanner{at: Place{File: path, Line: 1}, text: text}); ; {
		st, err := sc.next(0)
		if err != nil {
			f.at = sc.at
			f.problem("%v", err)
		}
		if st == nil || err != nil {
			return err == nil
		}
		f.at = st.Place
		take(st)
	}
}

var iscEscape = regexp.MustCompile(`(?s)\\([0-3][0-7]{0,2}|x[0-9a-fA-F]{1,2}|.)`)

// iscString returns the bytes that a string stands for, or any other word as it is.
func iscString(word string) string {
	if len(word) < 2 || word[0] != '"' {
		return word
	}
	return iscEscape.ReplaceAllStringFunc(word[1:len(word)-1], func(escape string) string {
		digits, base := escape[1:], 8
		if digits[0] == 'x' {
			digits, base = digits[1:], 16
		}
		if n, err := strconv.ParseUint(digits, base, 8); err == nil && (base == 16 || digits[0] <= '3') {
			return string([]byte{byte(n)})
		}
		if i := strings.Index("trnb", escape[1:]); i >= 0 {
			return "\t\r\n\b"[i : i+1]
		}
		return escape[1:]
	})
}

// iscOctets reads a string, or bytes in hexadecimal.
func (f *File) iscOctets(name, word string) []byte {
	if strings.HasPrefix(word, `"`) {
		return []byte(iscString(word))
	}
	return f.looseOctets(name, word)
}

// looseOctets reads bytes in hexadecimal. Between colons or blanks, a byte may have one digit.
func (f *File) looseOctets(name, text string) (octets []byte) {
	digits := strings.TrimPrefix(strings.ToLower(text), "0x")
	for group := range strings.FieldsFuncSeq(digits, func(r rune) bool { return r == ':' || r == '-' || r == ' ' }) {
		var err error
		if octets, err = hex.AppendDecode(octets, []byte(strings.Repeat("0", len(group)%2)+group)); err != nil {
			f.problem("%s: %s is not bytes in hexadecimal", name, quote(text))
			return nil
		}
	}
	return octets
}

// iscHardware reads a statement such as "hardware ethernet 0:1:2:3:4:5".
func (f *File) iscHardware(st *iscStatement) (kind byte, octets []byte) {
	kind, known := map[string]byte{"ethernet": 1, "token-ring": 6, "fddi": 8, "infiniband": 32}[st.word(1)]
	if !known {
		kind = byte(f.number("hardware type", strings.TrimPrefix(st.word(1), "unknown-"), 8))
	}
	return kind, f.looseOctets("hardware", st.word(2))
}
