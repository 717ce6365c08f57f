package address

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/allot-ipam/allot/cmd/allot/internal/cli/render"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

// writeEvents prints a line for each event, and a revision's lines in one write.
func writeEvents(w io.Writer, asJSON bool, message *allotv1.WatchResponse) error {
	var lines bytes.Buffer
	revision := message.GetHeader().GetRevision()
	for _, event := range message.GetEvents() {
		if !asJSON {
			kind, name, details := summarizeEvent(event)
			line := fmt.Sprintf("%s  %d  %-7s  %-11s  %s  %s",
				render.Cell(event.GetTime()), revision, render.Cell(event.GetType()), kind, render.Cell(name), pairs(details))
			fmt.Fprintln(&lines, strings.TrimSpace(line))
		} else if err := writeEventJSON(&lines, revision, event); err != nil {
			return err
		}
	}
	_, err := lines.WriteTo(w)
	return err
}

// writeEventJSON adds the revision to the API's form of an event: what is gone
// carries only that of its last change.
func writeEventJSON(w io.Writer, revision uint64, event *allotv1.Event) error {
	encoded, err := render.APIJSON(event).MarshalJSON()
	if err != nil {
		return err
	}
	var object map[string]json.RawMessage
	if err := json.Unmarshal(encoded, &object); err != nil {
		return err
	}
	object["revision"] = fmt.Appendf(nil, `"%d"`, revision)
	return render.WriteJSONLine(w, object)
}

func summarizeEvent(event *allotv1.Event) (kind, name string, details []any) {
	switch subject := event.GetSubject().(type) {
	case *allotv1.Event_Allocation:
		a := subject.Allocation
		return "allocation", a.GetAddress(), []any{
			"subnet", a.GetSubnet(), "owner", a.GetOwner(), "interface", a.GetInterface(), "host", a.GetHost(),
			"mac", a.GetMac(), "hostname", a.GetHostname(), "floating", render.Attachment(a), "expires", a.GetExpireTime(),
			"tenant", publicTenant(a),
		}
	case *allotv1.Event_Claim:
		c := subject.Claim
		return "claim", c.GetOwner(), []any{
			"interface", c.GetInterface(), "network", c.GetNetwork(), "state", c.GetState(), "host", c.GetHost(),
		}
	case *allotv1.Event_Reservation:
		r := subject.Reservation
		return "reservation", r.GetAddress(), []any{
			"subnet", r.GetSubnet(), "owner", r.GetOwner(), "interface", r.GetInterface(), "mac", r.GetMac(),
		}
	case *allotv1.Event_Subnet:
		s := subject.Subnet
		return "subnet", s.GetName(), []any{"cidr", s.GetCidr(), "network", s.GetNetwork()}
	}
	return "unknown", "", nil // from a newer server
}

// pairs writes name=value for each value that is not empty. Names and values alternate.
func pairs(details []any) string {
	var words []string
	for pair := range slices.Chunk(details, 2) {
		text := render.Cell(pair[1])
		if strings.Contains(text, " ") && text[0] != '"' {
			text = strconv.Quote(text)
		}
		if text != render.EmptyCell {
			words = append(words, fmt.Sprint(pair[0], "=", text))
		}
	}
	return strings.Join(words, " ")
}
