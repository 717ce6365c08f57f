package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestConfigFileYieldsToVariablesAndFlags(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 0)
	config := filepath.Join(t.TempDir(), "allot.yml")
	f.must(os.WriteFile(config, []byte("name: file\nregion: file\nlog-format: json\ntiming: wan\npprof: 127.0.0.1:0\n"), 0o600))
	node := f.add()
	node.Wrap = []string{"env", "ALLOT_CONFIG=" + config, "ALLOT_NAME=variable", "ALLOT_REGION=variable"}
	f.start(node)
	f.awaitHealthy()
	if member := f.status(node).Members[0]; member.Name != node.Name || member.Region != "variable" {
		t.Errorf("got %v, want the flag's name and the variable's region", member)
	}

	var profiles string
	for line := range strings.Lines(node.Output()) {
		var record struct{ Time, Level, Msg, URL string }
		if err := json.Unmarshal([]byte(line), &record); err != nil || record.Time == "" || record.Level == "" {
			t.Errorf("%s is no JSON record: %v", line, err)
		}
		if record.Msg == "profiling" {
			profiles = record.URL
		}
	}
	f.wantText(f.fetch(profiles+"goroutine?debug=1"), "goroutine profile: total")
	f.wantHTTP(node, "/debug/pprof/", 404)
}
