package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/allot-ipam/allot/rpc/allotv1"
)

// writeEvents prints a line for each event, and a revision's lines in one write.
func writeEvents(w io.Writer, output format, message *allotv1.WatchResponse) error {
	var lines bytes.Buffer
	revision := message.GetHeader().GetRevision()
	for _, event := range message.GetEvents() {
		if output == formatTable {
			kind, name, details := summarizeEvent(event)
			line := fmt.Sprintf("%s  %d  %-7s  %-11s  %s  %s", cell(event.GetTime()), revision, cell(event.GetType()), kind, cell(name), pairs(details))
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
	encoded, err := apiJSON{event}.MarshalJSON()
	if err != nil {
		return err
	}
	var object map[string]json.RawMessage
	if err := json.Unmarshal(encoded, &object); err != nil {
		return err
	}
	object["revision"] = fmt.Appendf(nil, `"%d"`, revision)
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(object)
}

func summarizeEvent(event *allotv1.Event) (kind, name string, details []property) {
	switch subject := event.GetSubject().(type) {
	case *allotv1.Event_Allocation:
		a := subject.Allocation
		return "allocation", a.GetAddress(), []property{
			{"subnet", a.GetSubnet()}, {"owner", a.GetOwner()}, {"interface", a.GetInterface()}, {"host", a.GetHost()},
			{"mac", a.GetMac()}, {"hostname", a.GetHostname()}, {"floating", attachment(a)}, {"expires", a.GetExpireTime()},
			{"tenant", publicTenant(a)},
		}
	case *allotv1.Event_Claim:
		c := subject.Claim
		return "claim", c.GetOwner(), []property{
			{"interface", c.GetInterface()}, {"network", c.GetNetwork()}, {"state", c.GetState()}, {"host", c.GetHost()},
		}
	case *allotv1.Event_Reservation:
		r := subject.Reservation
		return "reservation", r.GetAddress(), []property{
			{"subnet", r.GetSubnet()}, {"owner", r.GetOwner()}, {"interface", r.GetInterface()}, {"mac", r.GetMac()},
		}
	case *allotv1.Event_Subnet:
		s := subject.Subnet
		return "subnet", s.GetName(), []property{{"cidr", s.GetCidr()}, {"network", s.GetNetwork()}}
	}
	return "unknown", "", nil // from a newer server
}

// pairs writes name=value for each property that has a value.
func pairs(properties []property) string {
	var words []string
	for _, p := range properties {
		text := cell(p.value)
		if strings.Contains(text, " ") && text[0] != '"' {
			text = strconv.Quote(text)
		}
		if text != emptyCell {
			words = append(words, p.name+"="+text)
		}
	}
	return strings.Join(words, " ")
}
