package transfer

import (
	"bytes"
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/allot-ipam/allot/cmd/allot/internal/importfile"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

// Change is what an import does with a record that is not there as it should be.
type Change struct {
	importfile.Place
	// Action is "create", "update" or "skip".
	Action string `json:"action"`
	Record string `json:"record"`
	// Note has the fields that are updated, or why it is skipped.
	Note string `json:"note,omitempty"`
	// Values has the fields that the record sets, but for those that name it. Those of options and labels are as "labels.site".
	Values map[string]string `json:"values,omitempty"`
}

func (c *Change) addValues(prefix string, m protoreflect.Message) {
	for field, value := range m.Range {
		name := prefix + field.JSONName()
		switch {
		case name == "address" || name == "cidr" || name == "space" || name == "name" && strings.Contains(c.Record, " "+value.String()):
		case field.Enum() != nil: // The cluster derives those.
		case field.IsMap():
			for key, entry := range value.Map().Range {
				c.Values[name+"."+key.String()] = entry.String()
			}
		case field.IsList():
			var texts []string
			for i := range value.List().Len() {
				texts = append(texts, textOf(value.List().Get(i)))
			}
			c.Values[name] = strings.Join(texts, ",")
		case field.ContainingOneof() == kinds:
			c.addValues("", value.Message())
		case field.Name() == "options":
			c.addValues(name+".", value.Message())
		default:
			c.Values[name] = textOf(value)
		}
	}
}

func textOf(value protoreflect.Value) string {
	m, ok := value.Interface().(protoreflect.Message)
	if !ok {
		return value.String()
	}
	text, _ := protojson.Marshal(m.Interface())
	var compact bytes.Buffer
	_ = json.Compact(&compact, text)
	return strings.Trim(compact.String(), `"`)
}

func (c Change) String() string {
	text := fmt.Sprintf("%s: %s %s", c.Place, c.Action, c.Record)
	if c.Note != "" {
		text += " (" + c.Note + ")"
	}
	for _, name := range slices.Sorted(maps.Keys(c.Values)) {
		value := c.Values[name]
		if strings.ContainsAny(value, " \t\n\"") {
			value = strconv.Quote(value)
		}
		text += " " + name + "=" + value
	}
	return text
}

// Changes yields them in the order in which they are made.
func (p *Plan) Changes() iter.Seq[Change] {
	actions := map[allotv1.ImportOutcome]string{created: "create", updated: "update", skipped: "skip"}
	return func(yield func(Change) bool) {
		for i := range p.rows {
			r := &p.rows[i]
			action := actions[allotv1.ImportOutcome(r.outcome)]
			if action == "" {
				continue
			}
			record := r.record()
			change := Change{
				Place: p.place(r), Action: action, Record: identify(record, p.space).label(p.space), Note: p.results[i].GetNote(),
				Values: map[string]string{},
			}
			if !r.is(skipped) {
				change.addValues("", record.ProtoReflect())
			}
			if !yield(change) {
				return
			}
		}
	}
}
