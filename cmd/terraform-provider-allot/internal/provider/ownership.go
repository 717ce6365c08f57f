package provider

import (
	"fmt"
	"strings"

	"github.com/allot-ipam/allot/rpc/apitext"
)

const (
	// markLabel names the workspace, or the plan files, that own a record.
	markLabel = apitext.ManagedByLabel
	// instanceLabel is drawn anew whenever a resource makes or adopts a record. So when a replacement is created first
	// and adopts its forerunner's record, destroying the forerunner leaves that alone.
	instanceLabel = apitext.InstanceLabel
)

var ownership = []attribute{
	{name: "managed_by", mode: output, doc: "Who owns the record: its label " + markLabel + "."},
	{name: "instance", mode: output, doc: "Tells this record from a later one of the same name: its label " + instanceLabel + "."},
}

// marked returns a plan with its ownership among the labels, as the cluster keeps it.
func marked(plan object) object {
	marks := object{markLabel: plan["managed_by"], instanceLabel: plan["instance"]}
	return with(plan, object{"labels": with(as[object](plan["labels"]), marks)})
}

// unmarked is the reverse of marked.
func unmarked(record object) object {
	if record == nil {
		return nil
	}
	labels := with(as[object](record["labels"]), nil)
	out := with(record, object{"labels": labels, "managed_by": text(labels[markLabel]), "instance": text(labels[instanceLabel])})
	delete(labels, markLabel)
	delete(labels, instanceLabel)
	return out
}

// owns reports whether record is still the one that state stands for. One that has only lost its labels is.
func (k *kind) owns(state, record object) bool {
	switch {
	case record == nil:
		return false
	case state["instance"] == nil || k.bare: // The former is being imported.
		return true
	case k.held && record["owner"] != state["owner"]:
		return false
	case record["instance"] != "" || k.name == "token": // Another token of that name has another secret.
		return record["instance"] == state["instance"]
	}
	return record["managed_by"] == "" || record["managed_by"] == state["managed_by"]
}

// importID returns what names record to an import.
func (k *kind) importID(record object) string {
	var parts []string
	for _, name := range k.key {
		parts = append(parts, text(record[name]))
	}
	return strings.Join(parts, ",")
}

// id is the same for all spellings of a record's key.
func (k *kind) id(record object) string { return k.name + " " + meaning("", pick(record, k.key...)) }

func (k *kind) errForeign(record object) error {
	whose := "Terraform did not make it"
	if mark := text(record["managed_by"]); mark != "" {
		whose = "it belongs to " + mark
	}
	return fmt.Errorf("it exists already, and %s: to take it over, import it with the id %q", whose, k.importID(record))
}

func (k *kind) errShared(record object) error {
	return fmt.Errorf("two resources stand for %s %q: give each a name, owner or interface of its own", k.name, k.importID(record))
}
