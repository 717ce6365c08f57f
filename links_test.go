package allot_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var (
	fencedBlock = regexp.MustCompile("(?ms)^ *```.*?^ *```$")
	codeSpan    = regexp.MustCompile("`[^`]*`")
	inlineLink  = regexp.MustCompile(`\]\(([^)\s]+)[^)]*\)`)
	heading     = regexp.MustCompile(`(?m)^#+ +(.*)$`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
)

func TestRelativeLinksResolve(t *testing.T) {
	anchorsByPage := map[string]map[string]bool{}
	checked := 0
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/*/*.md"} {
		pages, err := filepath.Glob(pattern)
		if err != nil {
			t.Fatal(err)
		}
		for _, page := range pages {
			for _, link := range inlineLink.FindAllStringSubmatch(codeSpan.ReplaceAllString(prose(t, page), ""), -1) {
				if strings.Contains(link[1], ":") {
					continue // It has a scheme.
				}
				checked++
				file, anchor, _ := strings.Cut(link[1], "#")
				target := page
				if file != "" {
					target = filepath.Join(filepath.Dir(page), file)
				}
				if _, err := os.Stat(target); err != nil || !filepath.IsLocal(target) {
					t.Errorf("%s links to %s, which is not in the repository", page, link[1])
					continue
				}
				if anchor == "" || filepath.Ext(target) != ".md" {
					continue
				}
				if anchorsByPage[target] == nil {
					anchorsByPage[target] = anchors(prose(t, target))
				}
				if !anchorsByPage[target][anchor] {
					t.Errorf("%s links to %s, but that page has no such heading", page, link[1])
				}
			}
		}
	}
	if checked == 0 {
		t.Fatal("found no links")
	}
}

// prose returns a page without its code blocks.
func prose(t *testing.T, page string) string {
	t.Helper()
	text, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	return fencedBlock.ReplaceAllString(string(text), "")
}

// anchors returns those that GitHub gives a page's headings.
func anchors(text string) map[string]bool {
	found := map[string]bool{}
	for _, match := range heading.FindAllStringSubmatch(text, -1) {
		title := notInAnchor.ReplaceAllString(inlineLink.ReplaceAllString(match[1], ""), "")
		name := strings.ReplaceAll(strings.ToLower(title), " ", "-")
		anchor := name
		for repeat := 1; found[anchor]; repeat++ {
			anchor = fmt.Sprintf("%s-%d", name, repeat)
		}
		found[anchor] = true
	}
	return found
}
