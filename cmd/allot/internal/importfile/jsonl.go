package importfile

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"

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

// exportHeader is the first line of an export.
type exportHeader struct {
	Format   string `json:"format"`
	Version  int    `json:"version"`
	Tenant   string `json:"tenant"`
	Revision uint64 `json:"revision,string"`
}

// trailer matches the last line, without which a file that was cut between lines would pass for whole.
var trailer = regexp.MustCompile(`^\{\s*"records"\s*:\s*(\d{1,18})\s*\}$`)

// JSONLWriter writes an export as JSON Lines. The same records always give the same bytes.
type JSONLWriter struct {
	out     *bufio.Writer
	line    bytes.Buffer
	records int
}

// NewJSONLWriter begins the export of a tenant at a revision.
func NewJSONLWriter(w io.Writer, tenant string, revision uint64) *JSONLWriter {
	out := bufio.NewWriterSize(w, 64<<10)
	_ = json.NewEncoder(out).Encode(exportHeader{formatName, formatVersion, tenant, revision}) // out keeps an error for Close
	return &JSONLWriter{out: out}
}

func (w *JSONLWriter) Write(record *allotv1.Record) error {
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
func (w *JSONLWriter) Close() error {
	fmt.Fprintf(w.out, "{\"records\":%d}\n", w.records)
	return w.out.Flush()
}

var jsonlStart = regexp.MustCompile(`^\s*\{\s*"`)

// readJSONL streams, since an export can be far larger than its records.
func (f *File) readJSONL(r io.Reader) error {
	lines := bufio.NewScanner(r)
	lines.Buffer(make([]byte, 64<<10), maxLineBytes)
	var opened, closed bool
	for records := 0; lines.Scan() && lines.Err() == nil; { // After an error, the line is incomplete.
		f.at.Line++
		text := bytes.TrimSpace(lines.Bytes())
		if opened && !closed {
			if record := f.packer.PackPlainJSON(text); record != nil {
				records++
				f.take(f.at, record)
				continue
			}
		}
		switch count := trailer.FindSubmatch(text); {
		case len(text) == 0:
		case !opened:
			h, err := parseHeader(text)
			if err != nil {
				return err
			}
			opened, f.Tenant = true, h.Tenant
		case closed:
			return errors.New("this follows the export's last line; give each export as a file of its own")
		case count != nil:
			if closed = true; string(count[1]) != strconv.Itoa(records) {
				f.problem("this line counts %s records, but the file has %d; if you added or removed some, correct it", count[1], records)
			}
		default:
			records++
			if record, err := parseRecord(text); err != nil {
				f.problem("this is not a record: %v", err)
			} else {
				f.emit(Row{f.at, record})
			}
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		f.at.Line++
		return fmt.Errorf("the line is longer than %d MiB, which no record is", maxLineBytes>>20)
	case err != nil || closed:
		return err
	case !opened:
		return errors.New("the file is empty")
	}
	return errors.New(`the file is cut short: an export ends with a line like {"records":12}; export or copy it again`)
}

func parseHeader(text []byte) (h exportHeader, err error) {
	err = json.Unmarshal(text, &h)
	switch {
	case h.Format != formatName:
		return h, fmt.Errorf(`this is not an export of allot's, whose first line is like {"format":%q,"version":%d}`,
			formatName, formatVersion)
	case h.Version > formatVersion: // before err, since a later version may have changed the other fields
		return h, fmt.Errorf("the export has format version %d, and this program reads up to %d; import it with a newer allot",
			h.Version, formatVersion)
	case err != nil || h.Version < 1:
		return h, errors.New("the export's first line is damaged: " +
			"it needs a version that is a number, and a tenant and a revision that are strings")
	}
	return h, nil
}

// protoPrefix is the part of protojson's errors that would contradict the line number.
var protoPrefix = regexp.MustCompile(`^proto:.(syntax error )?(\(line \d+:\d+\): )?`)

func parseRecord(text []byte) (*allotv1.Record, error) {
	record := new(allotv1.Record)
	if err := protojson.Unmarshal(text, record); err != nil {
		return nil, errors.New(apitext.ExplainJSON(protoPrefix.ReplaceAllString(err.Error(), "")))
	}
	if record.GetKind() == nil {
		return nil, errors.New(`it has no kind, such as "subnet" or "allocation"`)
	}
	return record, nil
}
