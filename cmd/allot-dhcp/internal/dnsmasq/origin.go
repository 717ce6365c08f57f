package dnsmasq

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// This file keeps a slip on the command line from taking running machines out of the files. The
// cluster cannot: to it, a tenant that nobody has heard of has an empty default space.

// origin is whose data the files hold.
type origin struct{ cluster, tenant, space string }

// originFormat is the first line of every file but confFile, whose change calls for a restart.
const originFormat = "# Written by allot-dhcp from cluster %q tenant %q space %q. It overwrites any change.\n"

func (o origin) header() string { return fmt.Sprintf(originFormat, o.cluster, o.tenant, o.space) }

func (o origin) String() string { return fmt.Sprintf("space %q of tenant %q", o.space, o.tenant) }

// checkOrigin says whether a run's first rendering may replace the files in dir.
func checkOrigin(dir string, r *rendering) error {
	old := map[string]string{}
	for _, name := range []string{confFile, hostsFile, namesFile} {
		text, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		old[name] = string(text)
	}
	var was origin
	_, err := fmt.Sscanf(old[hostsFile], originFormat, &was.cluster, &was.tenant, &was.space)
	served := machines(old[hostsFile], old[namesFile])
	const remedy = "The files are unchanged: check --server, --tenant, --space and the token, or delete the files to start afresh"
	switch {
	case was == r.origin, len(served) == 0 && !strings.Contains(old[confFile], "\ndhcp-range="):
		return nil
	case err == nil && (was.tenant != r.origin.tenant || was.space != r.origin.space):
		return fmt.Errorf("the files in %s are for %s, and this is %s. %s", dir, was, r.origin, remedy)
	case len(served) == 0 && bytes.Contains(r.conf.Bytes(), []byte("\ndhcp-range=")):
		return nil
	}
	// The files name no origin, or a cluster that a restore may have replaced.
	for machine := range machines(r.hosts.String(), r.names.String()) {
		if served[machine] {
			return nil
		}
	}
	return fmt.Errorf("%s in this cluster has nothing of what the files in %s serve. %s", r.origin, dir, remedy)
}

// machines returns the lines of the two files, less the lease times.
func machines(hosts, names string) map[string]bool {
	found := map[string]bool{}
	for line := range strings.Lines(hosts + names) {
		if comma := strings.LastIndexByte(line, ','); comma >= 0 {
			line = line[:comma]
		}
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			found[line] = true
		}
	}
	return found
}
