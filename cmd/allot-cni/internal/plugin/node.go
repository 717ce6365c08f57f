package plugin

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
)

// node is who runs the plugin.
type node struct {
	name string
	// id outlasts a change of name. It is empty if the configuration sets the name, which is
	// then the identity.
	id string
}

// Firmware that nobody filled in has one of these, on any number of machines.
var blankUUIDs = []string{
	"00000000-0000-0000-0000-000000000000", "ffffffff-ffff-ffff-ffff-ffffffffffff", "03000200-0400-0500-0006-000700080009",
}

// nodeID returns "MACHINE-INSTANCE", two digests of what the root file system tells, or "" if it
// tells too little. Nodes that shared an id would collect each other's addresses, so INSTANCE
// rather changes too often: /etc/machine-id alone is copied with a disk image, and nodes in
// containers share their hardware. MACHINE is all that a reboot or an upgrade surely keeps.
func nodeID(root fs.FS) string {
	read := func(path string) string {
		text, _ := fs.ReadFile(root, path) // Any of them may be missing.
		return strings.ToLower(strings.TrimSpace(string(text)))
	}
	system, hardware := read("etc/machine-id"), read("sys/class/dmi/id/product_uuid")
	if slices.Contains(blankUUIDs, hardware) {
		hardware = ""
	}
	kernel := cmp.Or(hardware, read("proc/sys/kernel/random/boot_id"))
	namespace, err := fs.ReadLink(root, "proc/self/ns/net")
	if kernel == "" || err != nil {
		return ""
	}
	return digest(cmp.Or(hardware, system)) + "-" + digest(system, kernel, namespace)
}

// digest also keeps the machine id private, as machine-id(5) asks.
func digest(parts ...string) string {
	sum := sha256.Sum256([]byte("allot-cni\n" + strings.Join(parts, "\n")))
	return fmt.Sprintf("%x", sum[:8])
}

// owns reports whether an allocation's labels are this node's. The name is enough, unless the
// ids show two machines: one may have taken over the other's former name.
func (n node) owns(labels map[string]string) bool {
	name, id := labels[labelNode], labels[labelNodeID]
	if id == "" || n.id == "" {
		return name == n.name
	}
	theirs, _, _ := strings.Cut(id, "-")
	ours, _, _ := strings.Cut(n.id, "-")
	return id == n.id || name == n.name && theirs == ours
}

// withLabels returns a copy of labels that names this node.
func (n node) withLabels(labels map[string]string) map[string]string {
	labels = maps.Clone(labels)
	if labels[labelNode] = n.name; n.id != "" {
		labels[labelNodeID] = n.id
	}
	return labels
}
