package console

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"path"
	"regexp"
	"strings"
	"testing"
)

func get(target string, header http.Header) *httptest.ResponseRecorder {
	mux := http.NewServeMux()
	Mount(mux)
	request, response := httptest.NewRequest(http.MethodGet, target, nil), httptest.NewRecorder()
	request.Header = header
	mux.ServeHTTP(response, request)
	return response
}

// files returns every asset by the path that it is served at.
func files(t *testing.T) map[string]string {
	t.Helper()
	found := map[string]string{}
	err := fs.WalkDir(assets, "assets", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := assets.ReadFile(name)
		found[strings.NewReplacer("assets/index.html", "/", "assets/", "/console/").Replace(name)] = string(content)
		return err
	})
	if err != nil || found["/"] == "" {
		t.Fatalf("there is no page: %v", err)
	}
	return found
}

func TestHeaders(t *testing.T) {
	etags := map[string]bool{}
	for target, content := range files(t) {
		response := get(target, http.Header{"Range": {"bytes=0-1,3-4"}})
		header := response.Header()
		if response.Code != http.StatusOK || response.Body.String() != content {
			t.Errorf("%s: got status %d and %d bytes, want all %d", target, response.Code, response.Body.Len(), len(content))
		}
		if header.Get("Content-Type") == "" || header.Get("X-Content-Type-Options") != "nosniff" ||
			header.Get("Cache-Control") != "no-cache" {
			t.Errorf("%s has the headers %v", target, header)
		}
		csp := header.Get("Content-Security-Policy")
		for _, directive := range []string{"default-src 'none'", "frame-ancestors 'none'",
			"require-trusted-types-for 'script'", "trusted-types 'none'"} {
			if !strings.Contains(csp, directive) || strings.Contains(csp, "unsafe") {
				t.Errorf("%s has the policy %q, want %s and nothing unsafe", target, csp, directive)
			}
		}
		etag := header.Get("ETag")
		if again := get(target, http.Header{"If-None-Match": {etag}}); again.Code != http.StatusNotModified || etags[etag] {
			t.Errorf("%s: its ETag %s gives status %d, or is another file's too", target, etag, again.Code)
		}
		etags[etag] = true
	}
}

func TestOtherPathsAreNotFound(t *testing.T) {
	for _, target := range []string{"/nothing", "/index.html", "/console/", "/console/lib/", "/console/none.js", "/allot.v1.None/Call"} {
		if code := get(target, http.Header{}).Code; code != http.StatusNotFound {
			t.Errorf("%s: got status %d, want 404", target, code)
		}
	}
}

func TestReferencesAndFilesMatch(t *testing.T) {
	reference := regexp.MustCompile(`(?:from |src=|href=)"([^"]+)"`)
	all, used := files(t), map[string]bool{"/": true}
	for target, content := range all {
		for _, match := range reference.FindAllStringSubmatch(content, -1) {
			wanted := path.Join(path.Dir(target), match[1])
			if used[wanted] = true; all[wanted] == "" {
				t.Errorf("%s refers to %s, which is not embedded", target, match[1])
			}
		}
	}
	for target := range all {
		if !used[target] {
			t.Errorf("nothing refers to %s", target)
		}
	}
}

func TestNoMarkupFromStrings(t *testing.T) {
	forbidden := regexp.MustCompile(`innerHTML|outerHTML|insertAdjacentHTML|document\.write|\beval\(|` +
		`(^|[^\w-])style[=:]|\.style\b|<style|@import|url\(`)
	for target, content := range files(t) {
		if found := forbidden.FindString(content); found != "" {
			t.Errorf("%s uses %s", target, found)
		}
	}
}
