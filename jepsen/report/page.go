package report

import (
	"bytes"
	_ "embed"
	"fmt"
	"html/template"
	"os"
	"path/filepath"
	"strings"

	"github.com/allot-ipam/allot/jepsen/validation"
)

//go:embed page.html
var pageTemplate string

// Save writes the run's page into dir, and returns its path.
func (r *Run) Save(dir string) (string, error) {
	page, err := template.New("page").Funcs(template.FuncMap{
		"some": func(violations []string) []string { return violations[:min(len(violations), 50)] },
		"visualize": func(check validation.Check) (string, error) {
			var out strings.Builder
			if check.Visualize == nil {
				return "", nil
			}
			err := check.Visualize(&out)
			return out.String(), err
		},
	}).Parse(pageTemplate)
	if err != nil {
		return "", err
	}
	var out bytes.Buffer
	if err := page.Execute(&out, struct {
		*Run
		Chart chart
	}{r, r.chart()}); err != nil {
		return "", err
	}
	path := filepath.Join(dir, "report.html")
	return path, os.WriteFile(path, out.Bytes(), 0o600)
}

// SaveHistory writes every call and then every watch's messages into dir, one to a line.
func (r *Run) SaveHistory(dir string) error {
	var out bytes.Buffer
	for _, op := range r.ops() {
		fmt.Fprintln(&out, op.String())
	}
	if r.History != nil && r.History.Lifecycle != nil {
		for _, w := range r.History.Lifecycle.Watches {
			fmt.Fprintf(&out, "watcher %d listed at revision %d\n", w.Watcher, w.After)
			for _, message := range w.Messages {
				fmt.Fprintln(&out, message)
			}
		}
	}
	return os.WriteFile(filepath.Join(dir, "history.txt"), out.Bytes(), 0o600)
}
