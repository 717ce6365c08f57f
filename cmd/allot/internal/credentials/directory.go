package credentials

import (
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/renameio/v2"

	"github.com/allot-ipam/allot/rpc/secret"
)

// directory is the operator's directory. Its ca.pem, gossip.key and admin.sha256 are
// the originals of every node's copies.
type directory struct {
	path     string
	lifetime time.Duration // of the node certificates that it issues
	report   io.Writer
}

// contents are files by name.
type contents map[string][]byte

func (d directory) join(names ...string) string {
	return filepath.Join(append([]string{d.path}, names...)...)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// nodeNames lists the subdirectories that have a certificate.
func (d directory) nodeNames() (names []string, err error) {
	entries, err := os.ReadDir(d.path)
	for _, entry := range entries {
		if validName.MatchString(entry.Name()) && exists(d.join(entry.Name(), certFile)) {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

// create adds nodes, after making whatever the first of them needs.
func (d directory) create(nodes []node) error {
	if exists(d.join(certFile)) {
		return fmt.Errorf("%s is one node's directory: name the one that has %s", d.path, caKeyFile)
	}
	for _, n := range nodes {
		if exists(d.join(n.name)) {
			return fmt.Errorf(`%s exists, and is never overwritten: use "allot credentials renew", or delete it to change its hosts or key`,
				d.join(n.name))
		}
	}
	if err := os.MkdirAll(d.path, 0o700); err != nil {
		return err
	}
	// Once there are nodes, a missing original is an error: a new one would not match theirs.
	if names, err := d.nodeNames(); err != nil {
		return err
	} else if len(names) == 0 {
		if err := d.makeOriginals(); err != nil {
			return err
		}
	}
	ca, files, err := d.readOriginals()
	if err != nil {
		return err
	}
	for _, n := range nodes {
		key, keyPEM, err := newKey()
		if err != nil {
			return err
		}
		certPEM, end, err := ca.issue(n, key.Public(), d.lifetime)
		if err != nil {
			return err
		}
		files[keyFile], files[certFile] = keyPEM, certPEM
		if err := createDir(d.join(n.name), files); err != nil {
			return err
		}
		fmt.Fprintf(d.report, "Created %s, valid until %s\n", d.join(n.name), end.UTC().Format(time.DateOnly))
	}
	return nil
}

// makeOriginals keeps those that the operator has brought.
func (d directory) makeOriginals() error {
	files := contents{}
	if !exists(d.join(caFile)) && !exists(d.join(caKeyFile)) {
		var err error
		if files[caFile], files[caKeyFile], err = newAuthority(); err != nil {
			return err
		}
	}
	if !exists(d.join(gossipKeyFile)) {
		key := make([]byte, 32)
		_, _ = rand.Read(key) // It never fails.
		files[gossipKeyFile] = fmt.Appendln(nil, base64.StdEncoding.EncodeToString(key))
	}
	if !exists(d.join(adminDigestFile)) {
		if exists(d.join(adminTokenFile)) {
			return fmt.Errorf("%s has no %s beside it: bring that too, or move the token away", d.join(adminTokenFile), adminDigestFile)
		}
		maps.Copy(files, newAdminToken())
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if err := createFile(d.join(name), files[name]); err != nil {
			return err
		}
		fmt.Fprintf(d.report, "Created %s\n", d.join(name))
	}
	return nil
}

func newAdminToken() contents {
	token := secret.New()
	return contents{adminTokenFile: fmt.Appendln(nil, token), adminDigestFile: fmt.Appendf(nil, "%x\n", secret.Digest(token))}
}

// readOriginals returns the CA, and the files of which each node has a copy.
func (d directory) readOriginals() (ca authority, files contents, err error) {
	files = contents{}
	for _, name := range []string{caFile, caKeyFile, gossipKeyFile, adminDigestFile} {
		if files[name], err = readFile(d.join(name)); errors.Is(err, fs.ErrNotExist) {
			return ca, nil, fmt.Errorf("%s is missing: put it back, or start a new directory", d.join(name))
		} else if err != nil {
			return ca, nil, err
		}
	}
	ca, err = parseAuthority(files[caFile], files[caKeyFile])
	delete(files, caKeyFile)
	_, gossipErr := ParseGossipKeys(string(files[gossipKeyFile]))
	_, digestErr := parseDigest(files[adminDigestFile])
	return ca, files, errors.Join(inFile(d.path, err), inFile(d.join(gossipKeyFile), gossipErr), inFile(d.join(adminDigestFile), digestErr))
}

// renew signs the named nodes' keys again, or all, and refreshes their copies. A
// node keeps its key, so that no two of its files have to change at one instant.
func (d directory) renew(names []string, replaceToken bool) error {
	ca, copies, err := d.readOriginals()
	if err != nil {
		return err
	}
	if len(names) == 0 {
		if names, err = d.nodeNames(); err != nil {
			return err
		} else if len(names) == 0 {
			return fmt.Errorf(`%s has no nodes: add some with "allot credentials create"`, d.path)
		}
	}
	var end time.Time
	renewed := contents{}
	for _, name := range names {
		text, err := readFile(d.join(name, certFile))
		if err != nil {
			return fmt.Errorf("cannot renew %s: %w", name, err)
		}
		chain, err := parseCertificates(text)
		if err != nil {
			return inFile(d.join(name, certFile), err)
		}
		n := node{name: name, hosts: chain[0].DNSNames}
		for _, ip := range chain[0].IPAddresses {
			n.hosts = append(n.hosts, ip.String())
		}
		if renewed[name], end, err = ca.issue(n, chain[0].PublicKey, d.lifetime); err != nil {
			return err
		}
	}
	if replaceToken {
		token := newAdminToken()
		if err := replaceFiles(d.path, token); err != nil {
			return err
		}
		copies[adminDigestFile] = token[adminDigestFile]
		fmt.Fprintf(d.report, "Replaced %s\n", d.join(adminTokenFile))
	}
	for _, name := range names {
		copies[certFile] = renewed[name]
		if err := replaceFiles(d.join(name), copies); err != nil {
			return err
		}
		fmt.Fprintf(d.report, "Renewed %s, valid until %s\n", d.join(name), end.UTC().Format(time.DateOnly))
	}
	return nil
}

func modeOf(name string) fs.FileMode {
	if name == caFile || name == certFile {
		return 0o644
	}
	return 0o600
}

func createFile(path string, text []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, modeOf(filepath.Base(path)))
	if err != nil {
		return err
	}
	_, err = file.Write(text)
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

// createDir leaves nothing behind if it fails.
func createDir(path string, files contents) error {
	if err := os.Mkdir(path, 0o700); err != nil {
		return err
	}
	for name, text := range files {
		if err := createFile(filepath.Join(path, name), text); err != nil {
			return errors.Join(err, os.RemoveAll(path))
		}
	}
	return nil
}

func replaceFiles(dir string, files contents) error {
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if err := renameio.WriteFile(filepath.Join(dir, name), files[name], modeOf(name), renameio.WithTempDir(dir)); err != nil {
			return err
		}
	}
	return nil
}
