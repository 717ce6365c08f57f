// Package contexts keeps the command line's named contexts: for each, which servers
// to call, and with what credentials. They share one file, which holds tokens and so
// must be its owner's alone.
package contexts

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"syscall"

	"github.com/google/renameio/v2"

	"github.com/allot-ipam/allot/rpc/secret"
)

// None is the name that selects no context.
const None = "none"

// A Context is a way to reach one cluster. Only Servers is required.
type Context struct {
	Servers []string `json:"servers"`
	// CA is the PEM of the authorities to trust.
	CA            string `json:"ca,omitempty"`
	Token         string `json:"token,omitempty"`
	InsecureToken bool   `json:"insecureToken,omitempty"`
	Tenant        string `json:"tenant,omitempty"`
	Space         string `json:"space,omitempty"`
	ClusterID     string `json:"clusterId,omitempty"`
}

// File is all of a user's contexts.
type File struct {
	// Current names the context that is used by default, or is empty.
	Current  string             `json:"current,omitempty"`
	Contexts map[string]Context `json:"contexts"`
}

var validName = regexp.MustCompile(`^[0-9A-Za-z][0-9A-Za-z._-]{0,62}$`)

// CheckName says why a context cannot have a name, without quoting what may be a token.
func CheckName(name string) error {
	if !validName.MatchString(name) || name == None || secret.WellFormed(name) {
		return fmt.Errorf("a context's name is up to 63 letters, digits, '.', '-' or '_', "+
			"starts with a letter or digit, and is not %q", None)
	}
	return nil
}

func (f *File) Get(name string) (Context, error) {
	if err := CheckName(name); err != nil {
		return Context{}, err
	}
	c, ok := f.Contexts[name]
	if !ok {
		return c, fmt.Errorf(`there is no context %q; "allot context list" shows those that exist`, name)
	}
	return c, nil
}

func location() (string, error) {
	dir := os.Getenv("XDG_CONFIG_HOME")
	if !filepath.IsAbs(dir) { // A relative one would let the working directory choose the servers.
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("there is no place for contexts: %w; set XDG_CONFIG_HOME", err)
		}
		dir = filepath.Join(home, ".config")
	}
	return filepath.Join(dir, "allot", "contexts.json"), nil
}

// Load reads the file. A user who has none, or no home, has no contexts.
func Load() (*File, error) {
	f := &File{Contexts: map[string]Context{}}
	path, err := location()
	if err != nil {
		return f, nil //nolint:nilerr // Only saving needs a place.
	}
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		return f, nil
	case err != nil:
		return nil, err
	case info.Mode().Perm()&0o077 != 0:
		return nil, fmt.Errorf("%s holds tokens, but is open to other users: run chmod 600 on it", path)
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields() // or the next save would drop them
	if err := decoder.Decode(f); err != nil {
		return nil, fmt.Errorf("%s is damaged (%w): repair or remove it", path, err)
	}
	if f.Contexts == nil {
		f.Contexts = map[string]Context{}
	}
	return f, nil
}

// Update saves what change makes of the file, unless it fails. Concurrent updates
// take turns, and a reader sees one whole version.
func Update(change func(*File) error) error {
	path, err := location()
	if err != nil {
		return err
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := syscall.Flock(int(dir.Fd()), syscall.LOCK_EX); err != nil {
		return fmt.Errorf("lock %s: %w", dir.Name(), err)
	}
	f, err := Load()
	if err != nil {
		return err
	}
	if err := change(f); err != nil {
		return err
	}
	text, err := json.MarshalIndent(f, "", "  ")
	if err != nil {
		return err
	}
	return renameio.WriteFile(path, append(text, '\n'), 0o600, renameio.WithTempDir(dir.Name()), renameio.WithStaticPermissions(0o600))
}
