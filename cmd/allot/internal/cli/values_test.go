package cli

import (
	"net/http/httptest"
	"strings"
	"testing"
)

// send runs a command line, and returns what reached the server.
func send(line string) (string, error) {
	r := new(recorder)
	server := httptest.NewServer(r)
	root := wholeTree()
	root.SetArgs(append(strings.Fields(line), "--context=none", "--server="+server.URL))
	err := root.Execute()
	server.Close()
	return r.seen.String(), err
}

func TestValuesThatWouldMisleadAreRefused(t *testing.T) {
	for line, want := range map[string]string{
		"network create prod --vlan 0": "VLANs begin at 1",
		"subnet update web --vni 0":    "--clear vni",
		"capacity --by region=ams":     "--label region=ams",
	} {
		if sent, err := send(line); sent != "" || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: sent %q, and ended with %v", line, sent, err)
		}
	}
}

func TestSearchTakesSeveralWordsAsOneText(t *testing.T) {
	if sent, err := send("search vlan 100"); !strings.Contains(sent, "vlan 100") {
		t.Errorf("sent %q, and ended with %v", sent, err)
	}
}
