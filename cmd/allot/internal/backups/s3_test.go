package backups

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// isolateAWS leaves no key and no endpoint of the machine in reach.
func isolateAWS(t *testing.T) {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("HOME", t.TempDir())
}

func TestBadS3SettingsAreNamedWithoutTheirSecrets(t *testing.T) {
	isolateAWS(t)
	for location, want := range map[string]string{
		"https://127.0.0.1/bucket":                             "is not s3://BUCKET/PREFIX",
		"s3://id:hunter2@bucket":                               "keys go in",
		"s3://127.0.0.1:9000/bucket":                           "?endpoint=",
		"s3://bucket?secret=hunter2":                           `wrong option "secret"`,
		"s3://bucket?endpoint=":                                `wrong option "endpoint"`,
		"s3://bucket?endpoint=127.0.0.1:9000":                  "is not https://HOST:PORT",
		"s3://bucket?endpoint=http://id:hunter2@127.0.0.1:900": "is not https://HOST:PORT",
		"s3://bucket?endpoint=http://127.0.0.1:9000":           "there are no keys",
	} {
		_, err := OpenS3(location, "")
		if wantError(t, err, want); err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%v shows the secret", err)
		}
	}
}

func TestS3KeysComeFromTheFlagThenVariablesThenTheUsualFile(t *testing.T) {
	isolateAWS(t)
	signed := make(chan string, 10)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		signed <- r.URL.Path + " " + r.Header.Get("Authorization")
		w.WriteHeader(http.StatusNoContent)
	}))
	defer server.Close()
	t.Setenv("AWS_ENDPOINT_URL", server.URL)
	t.Setenv("AWS_REGION", "here")
	write := func(text string) string {
		path := filepath.Join(t.TempDir(), "credentials")
		must(t, os.WriteFile(path, []byte(text), 0o600))
		return path
	}
	want := func(keysFile, id string) {
		t.Helper()
		store, err := OpenS3("s3://bucket/a/b/", keysFile)
		must(t, err)
		must(t, store.Delete(t.Context(), "x"))
		got := <-signed
		if !strings.HasPrefix(got, "/bucket/a/b/x AWS4-HMAC-SHA256 Credential="+id+"/") || !strings.Contains(got, "/here/s3/") {
			t.Errorf("got %q, want the key %s", got, id)
		}
	}
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", write("[default]\naws_access_key_id = usual\naws_secret_access_key = s\n"))
	want("", "usual")
	t.Setenv("AWS_ACCESS_KEY_ID", "variable")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "s")
	want("", "variable")
	want(write("[default]\naws_access_key_id = flag\naws_secret_access_key = s\n"), "flag")
	_, err := OpenS3("s3://bucket", write("[default]\ncredential_process = true\n"))
	wantError(t, err, "has no section [default] with aws_access_key_id")
}
