package plugin

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/containernetworking/cni/pkg/types"
)

const (
	labelNetwork   = "cni.network"
	labelNode      = "cni.node"
	labelNodeID    = "cni.node-id"
	labelContainer = "cni.container"

	// The API's limits.
	maxOwnerBytes = 255
	maxLabelBytes = 1024
)

// podLabels maps keys of CNI_ARGS to labels.
var podLabels = map[string]string{
	"K8S_POD_NAMESPACE": "k8s.pod.namespace",
	"K8S_POD_NAME":      "k8s.pod.name",
	"K8S_POD_UID":       "k8s.pod.uid",
}

// owner names an attachment. CNI allows no slash in any of the parts, so no two
// attachments share a name. It is stored: changing it would orphan what is held.
func owner(network, container, ifname string) string {
	name := "cni/" + network + "/" + container + "/" + ifname
	if !storable(name, maxOwnerBytes) {
		return fmt.Sprintf("cni/%x", sha256.Sum256([]byte(name)))
	}
	return name
}

func storable(text string, limit int) bool {
	return len(text) <= limit && utf8.ValidString(text) && !strings.ContainsFunc(text, unicode.IsControl)
}

// labels leaves out a note that the cluster would refuse, since no container should fail over one.
func (c *config) labels(container string, args map[string]string) map[string]string {
	labels := c.node.withLabels(map[string]string{labelNetwork: c.Name})
	note := func(label, value string) {
		if value != "" && storable(value, maxLabelBytes) {
			labels[label] = value
		}
	}
	note(labelContainer, container)
	for key, label := range podLabels {
		note(label, args[key])
	}
	return labels
}

// parseArgs reads CNI_ARGS. Unknown keys are no error, as they are meant for other plugins.
func parseArgs(text string) (map[string]string, error) {
	args := map[string]string{}
	for pair := range strings.SplitSeq(text, ";") {
		if key, value, ok := strings.Cut(pair, "="); ok {
			args[key] = value
		} else if pair != "" {
			return nil, invalidVariable(envArgs, fmt.Sprintf("%q is not KEY=VALUE", pair))
		}
	}
	return args, nil
}

// requested returns the addresses of the first source that has any, in order and each once.
func (c *config) requested(args map[string]string) ([]netip.Addr, error) {
	texts, source, code := c.RuntimeConfig.IPs, "runtimeConfig.ips", types.ErrInvalidNetworkConfig
	if len(texts) == 0 {
		texts, source = c.Args.CNI.IPs, "args.cni.ips"
	}
	if len(texts) == 0 && args["IP"] != "" {
		texts, source, code = strings.Split(args["IP"], ","), "IP in CNI_ARGS", types.ErrInvalidEnvironmentVariables
	}
	var addresses []netip.Addr
	for _, text := range texts {
		address, ok := parseAddress(text)
		if !ok {
			return nil, types.NewError(code, "invalid "+source, fmt.Sprintf("%q is not an IP address", text))
		}
		addresses = append(addresses, address)
	}
	slices.SortFunc(addresses, netip.Addr.Compare)
	return slices.Compact(addresses), nil
}

// parseAddress drops a prefix length, since the subnet decides that.
func parseAddress(text string) (netip.Addr, bool) {
	address, err := netip.ParseAddr(text)
	if prefix, prefixErr := netip.ParsePrefix(text); prefixErr == nil {
		address, err = prefix.Addr(), nil
	}
	return address, err == nil && address.Zone() == "" && !address.Is4In6()
}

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
