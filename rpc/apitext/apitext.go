// Package apitext has the texts on which a server and the command line must agree.
package apitext

import (
	"fmt"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var nameOfPrefix = strings.NewReplacer(".", "-", ":", "-", "/", "_")

// SubnetName is the name of a subnet that is imported without one.
func SubnetName(prefix netip.Prefix) string { return "net-" + nameOfPrefix.Replace(prefix.String()) }

// UnknownOwner is the owner of an imported address whose row names nobody. known is its MAC, or else the address itself.
func UnknownOwner(known string) string { return "imported:" + known }

// badDuration finds the value in protojson's complaints, which have no type.
var badDuration = regexp.MustCompile(`google\.protobuf\.Duration value "([^"]*)"`)

// ExplainJSON adds the way out to a complaint of the JSON decoder, if it knows one.
func ExplainJSON(complaint string) string {
	found := badDuration.FindStringSubmatch(complaint)
	if found == nil {
		return complaint
	}
	if d, err := time.ParseDuration(found[1]); err == nil {
		return fmt.Sprintf(`%s; JSON takes a duration in seconds, so write "%ss"`, complaint, strconv.FormatFloat(d.Seconds(), 'f', -1, 64))
	}
	return complaint + `; JSON takes a duration in seconds, such as "3600s" for an hour`
}

// ManagedByLabel is the key of the label that says whose files own a record: a plan's managedBy, or "terraform:" and a workspace.
const ManagedByLabel = "allot.managed-by"

// InstanceLabel is the key of the label by which Terraform tells a record from the one that has replaced it, and a plan its
// address from one that has been transferred.
const InstanceLabel = "allot.instance"

// NoGateway is how the API spells a subnet without one.
const NoGateway = "none"
