// Package textfile turns the bytes of a user's file into text, for all of allot's programs.
//
// A file is in the encoding that its byte-order mark says, or else the one that --encoding
// names, or else UTF-8. Nothing is guessed or replaced: any other bytes give an [Error].
package textfile

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Encoding is what an --encoding flag names. The zero value is UTF-8.
type Encoding struct {
	Name  string
	Codec encoding.Encoding
}

// Error is the first place at which a file is not text in its encoding.
type Error struct {
	Line int
	// Cause reads on from "the line", and never quotes the file, which may hold a secret.
	Cause string
}

func (e *Error) Error() string { return fmt.Sprintf("line %d %s", e.Line, e.Cause) }

// NewReader yields r's text as UTF-8, without a mark. e is nil for a file that no flag applies to.
func NewReader(r io.Reader, e *Encoding) io.Reader {
	source := bufio.NewReader(r)
	start, _ := source.Peek(3) // A failing reader fails again below.
	wide := bytes.HasPrefix(start, []byte("\xff\xfe")) || bytes.HasPrefix(start, []byte("\xfe\xff"))
	unmarked, v := transform.Transformer(transform.Nop), &validator{cause: "is not UTF-8 text: save the file as UTF-8"}
	switch {
	case wide || string(start) == "\ufeff":
		v.decoded, v.cause = wide, "is not in the encoding that the byte-order mark says: the file is mixed or cut short; save it again"
	case e != nil && e.Codec != nil && e.Codec != unicode.UTF8:
		unmarked = e.Codec.NewDecoder()
		v.decoded, v.cause = true, "is not "+e.Name+" text: name the file's own encoding with --encoding, or save it as UTF-8"
	case e != nil:
		v.cause += ", or name its encoding, as in --encoding windows-1252 or --encoding utf-16le"
	}
	return transform.NewReader(source, transform.Chain(unicode.BOMOverride(unmarked), v))
}

var lineEnds = strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n")

// Read returns all that [NewReader] yields, with "\n" for each line end and without DOS's end of file.
func Read(r io.Reader, e *Encoding) (string, error) {
	var text strings.Builder
	_, err := io.Copy(&text, NewReader(r, e))
	return withNewlines(strings.TrimSuffix(text.String(), "\x1a")), err
}

// Pieces yields the text that [Read] returns, in pieces of whole lines. Each but the last comes from about
// size bytes or more. An error is the last thing that it yields.
func Pieces(r io.Reader, e *Encoding, size int) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		source := NewReader(r, e)
		var pending bytes.Buffer
		for {
			switch _, err := io.CopyN(&pending, source, int64(max(size, pending.Len()))); {
			case errors.Is(err, io.EOF):
				yield(withNewlines(strings.TrimSuffix(pending.String(), "\x1a")), nil)
				return
			case err != nil:
				yield("", err)
				return
			}
			if end := bytes.LastIndexByte(pending.Bytes(), '\n') + 1; end > 0 && !yield(withNewlines(string(pending.Next(end))), nil) {
				return
			}
		}
	}
}

func withNewlines(text string) string {
	if !strings.Contains(text, "\r") {
		return text
	}
	return lineEnds.Replace(text)
}

// ReadFile is [Read] for a small file of settings or secrets. Its error is an [os.PathError].
func ReadFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	limited := &io.LimitedReader{R: file, N: 1<<20 + 1}
	text, err := Read(limited, nil)
	if limited.N == 0 {
		err = errors.New("it is larger than 1 MiB: is it the right file?")
	}
	if _, named := errors.AsType[*os.PathError](err); err != nil && !named {
		err = &os.PathError{Op: "read", Path: path, Err: err}
	}
	return text, err
}

// validator stops at invalid UTF-8, and at NUL, which is how UTF-16 without a mark shows.
type validator struct {
	transform.NopResetter
	// decoded says that U+FFFD is a decoder's word for bytes that it could not read.
	decoded           bool
	cause             string
	newlines, returns int
}

func (v *validator) Transform(dst, src []byte, atEOF bool) (int, int, error) {
	n, _, err := encoding.UTF8Validator.Transform(dst, src, atEOF)
	if bad := bytes.IndexByte(dst[:n], 0); bad >= 0 {
		n, err = bad, encoding.ErrInvalidUTF8
	}
	if bad := bytes.Index(dst[:n], []byte(string(utf8.RuneError))); bad >= 0 && v.decoded {
		n, err = bad, encoding.ErrInvalidUTF8
	}
	v.newlines += bytes.Count(dst[:n], []byte("\n"))
	v.returns += bytes.Count(dst[:n], []byte("\r"))
	if errors.Is(err, encoding.ErrInvalidUTF8) {
		err = &Error{Line: 1 + cmp.Or(v.newlines, v.returns), Cause: v.cause}
	}
	return n, n, err
}
