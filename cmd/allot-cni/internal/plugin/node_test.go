package plugin

import (
	"io/fs"
	"testing"
	"testing/fstest"
)

type machine struct{ name, system, hardware, boot, namespace string }

func (m machine) node() node {
	root := fstest.MapFS{"proc/self/ns/net": {Mode: fs.ModeSymlink, Data: []byte(m.namespace)}}
	for path, text := range map[string]string{
		"etc/machine-id": m.system, "sys/class/dmi/id/product_uuid": m.hardware, "proc/sys/kernel/random/boot_id": m.boot,
	} {
		if text != "" {
			root[path] = &fstest.MapFile{Data: []byte(text + "\n")}
		}
	}
	return node{name: m.name, id: nodeID(root)}
}

func TestWhichNodesAreOne(t *testing.T) {
	server, board := machine{"a", "s1", "h1", "b1", "n1"}, machine{"a", "s1", "", "b1", "n1"}
	blank := machine{"a", "s1", blankUUIDs[2], "b1", "n1"}
	for name, c := range map[string]struct {
		was, is machine
		same    bool
	}{
		"renamed":                             {server, machine{"b", "s1", "h1", "b1", "n1"}, true},
		"renamed and rebooted":                {server, machine{"b", "s1", "h1", "b2", "n1"}, true},
		"installed again":                     {server, machine{"a", "s2", "h1", "b2", "n2"}, true},
		"renamed, with no UUID":               {board, machine{"b", "s1", "", "b1", "n1"}, true},
		"rebooted, with no UUID":              {board, machine{"a", "s1", "", "b2", "n1"}, true},
		"nothing but the name is known":       {machine{name: "a"}, machine{name: "a"}, true},
		"added with no id":                    {machine{name: "a"}, server, true},
		"added with no id, by another":        {machine{name: "b"}, server, false},
		"a copy of the disk":                  {server, machine{"b", "s1", "h2", "b2", "n1"}, false},
		"a copy, with no UUID":                {board, machine{"b", "s1", "", "b2", "n1"}, false},
		"a copy, with a blank UUID":           {blank, machine{"b", "s1", blank.hardware, "b2", "n1"}, false},
		"a container on the same machine":     {server, machine{"b", "s1", "h1", "b1", "n2"}, false},
		"another that has taken the old name": {server, machine{"a", "s2", "h2", "b2", "n1"}, false},
	} {
		if labels := c.was.node().withLabels(map[string]string{}); c.is.node().owns(labels) != c.same {
			t.Errorf("%s: %+v takes %v for its own: %t", name, c.is.node(), labels, !c.same)
		}
	}
}
