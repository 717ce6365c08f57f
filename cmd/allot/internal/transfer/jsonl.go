// Package transfer moves a tenant's records between files and a cluster.
//
// It owns the JSON Lines format of an export, and the run of an import: [Load] reads files
// of any format into a [Plan], in an order that a cluster can take; [Plan.Check] rehearses it
// all; and [Plan.Write] then sends what would change. Spreadsheets and lease files are package
// importfile's.
package transfer

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/apitext"
)

const (
	// FormatJSONL is what the command line calls the format.
	FormatJSONL = "jsonl"

	formatName    = "allot-export"
	formatVersion = 1
	maxLineBytes  = 4 << 20
)

// header is the first line of an export.
type header struct {
	Format   string `json:"format"`
	Version  int    `json:"version"`
	Tenant   string `json:"tenant"`
	Revision uint64 `json:"revision,string"`
}

// trailer matches the last line, without which a file that was cut between lines would pass for whole.
var trailer = regexp.MustCompile(`^\{\s*"records"\s*:\s*(\d{1,18})\s*\}$`)

// Writer writes an export as JSON Lines. The same records always give the same bytes.
type Writer struct {
	out     *bufio.Writer
	line    bytes.Buffer
	records int
}

// NewWriter begins the export of a tenant at a revision.
func NewWriter(w io.Writer, tenant string, revision uint64) *Writer {
	out := bufio.NewWriterSize(w, 64<<10)
	_ = json.NewEncoder(out).Encode(header{formatName, formatVersion, tenant, revision}) // out keeps an error for Close
	return &Writer{out: out}
}

// Write adds a record.
func (w *Writer) Write(record *allotv1.Record) error {
	text, err := protojson.Marshal(record)
	if err != nil {
		return err
	}
	w.line.Reset()
	if err := json.Compact(&w.line, text); err != nil { // protojson varies its spacing on purpose
		return err
	}
	w.line.WriteByte('\n')
	w.records++
	_, err = w.line.WriteTo(w.out)
	return err
}

// Close marks the export as whole.
func (w *Writer) Close() error {
	fmt.Fprintf(w.out, "{\"records\":%d}\n", w.records)
	return w.out.Flush()
}

// decoded drops a byte order mark, and undoes the UTF-16 that a PowerShell redirection makes.
func decoded(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

var opensObject = regexp.MustCompile(`^\s*\{\s*"`)

// isJSONL reports whether a file begins as no sheet or lease file does.
func isJSONL(r io.Reader) bool {
	start, _ := io.ReadAll(io.LimitReader(decoded(r), 1024)) // The reader proper meets any error again.
	return opensObject.Match(start)
}

// readJSONL passes on each record, and each problem. Line 0 stands for the whole file.
func readJSONL(r io.Reader, emit func(line int, record *allotv1.Record), complain func(line int, message string)) (h header) {
	lines := bufio.NewScanner(decoded(r))
	lines.Buffer(nil, maxLineBytes)
	var number, records int
	var closed bool
	for lines.Scan() {
		number++
		text := bytes.TrimSpace(lines.Bytes())
		switch count := trailer.FindSubmatch(text); {
		case len(text) == 0:
		case h.Format == "":
			var err error
			if h, err = parseHeader(text); err != nil {
				complain(number, err.Error())
				return header{}
			}
		case closed:
			complain(number, "this follows the export's last line; give each export as a file of its own")
			return h
		case count != nil:
			if closed = true; string(count[1]) != strconv.Itoa(records) {
				complain(number, fmt.Sprintf("this line counts %s records, but the file has %d; if you added or removed some, correct it", count[1], records))
			}
		default:
			records++
			if record, err := parseRecord(text); err != nil {
				complain(number, err.Error())
			} else {
				emit(number, record)
			}
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		complain(number+1, fmt.Sprintf("the line is longer than %d MiB, which no record is", maxLineBytes>>20))
	case err != nil:
		complain(0, err.Error())
	case h.Format == "":
		complain(0, "the file is empty")
	case !closed:
		complain(number, `the file is cut short: an export ends with a line like {"records":12}; export or copy it again`)
	}
	return h
}

func parseHeader(text []byte) (h header, err error) {
	err = json.Unmarshal(text, &h)
	switch {
	case h.Format != formatName:
		return h, fmt.Errorf(`this is not an export of allot's, whose first line is like {"format":%q,"version":%d}`, formatName, formatVersion)
	case h.Version > formatVersion: // before err, since a later version may have changed the other fields
		return h, fmt.Errorf("the export has format version %d, and this program reads up to %d; import it with a newer allot", h.Version, formatVersion)
	case err != nil || h.Version < 1:
		return h, errors.New("the export's first line is damaged: it needs a version that is a number, and a tenant and a revision that are strings")
	}
	return h, nil
}

// protoPrefix is the part of protojson's errors that would contradict the line number.
var protoPrefix = regexp.MustCompile(`^proto:.(syntax error )?(\(line \d+:\d+\): )?`)

func parseRecord(text []byte) (*allotv1.Record, error) {
	record := new(allotv1.Record)
	if err := protojson.Unmarshal(text, record); err != nil {
		return nil, fmt.Errorf("this is not a record: %s", apitext.ExplainJSON(protoPrefix.ReplaceAllString(err.Error(), "")))
	}
	if record.GetKind() == nil {
		return nil, errors.New(`this is not a record: it has no kind, such as "subnet" or "allocation"`)
	}
	return record, nil
}
