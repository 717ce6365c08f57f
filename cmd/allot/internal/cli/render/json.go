package render

import (
	"encoding/json"
	"io"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

// APIJSON returns a message as the API's JSON has it, zero values included, to stand alone or within a larger value.
func APIJSON(message proto.Message) json.Marshaler { return apiJSON{message} }

type apiJSON struct{ proto.Message }

func (m apiJSON) MarshalJSON() ([]byte, error) {
	return protojson.MarshalOptions{EmitDefaultValues: true}.Marshal(m.Message)
}

// WriteJSON prints value indented, which also undoes the spacing that protojson varies on purpose.
func WriteJSON(w io.Writer, value any) error { return writeJSON(w, value, "  ") }

func WriteJSONLine(w io.Writer, value any) error { return writeJSON(w, value, "") }

func writeJSON(w io.Writer, value any, indent string) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", indent)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
