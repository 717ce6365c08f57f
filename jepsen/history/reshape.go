package history

import (
	"fmt"
	"net/netip"
	"strings"
)

// The plan that is changed while it is in use. Each subnet has a write of its own, of which no reader may see a part.
var (
	// Cut is split, merged and renamed. Single holders and teams come and go in it.
	Cut = netip.MustParsePrefix("10.1.0.0/24")
	// Handed has a pair of addresses that are transferred together.
	Handed = netip.MustParsePrefix("10.2.0.0/24")
	// East and West have one owner's pair, which is renumbered to and fro.
	East, West = netip.MustParsePrefix("10.3.0.0/24"), netip.MustParsePrefix("10.4.0.0/24")
	// Dual has a pair of holders, which get an address in Added together and lose it together.
	Dual, Added = netip.MustParsePrefix("10.5.0.0/24"), netip.MustParsePrefix("fd05::/64")
	// Roaming is moved to another space and back, with its pair.
	Roaming = netip.MustParsePrefix("10.6.0.0/24")
	// Labelled has one address, whose labels are edited.
	Labelled = netip.MustParsePrefix("10.7.0.0/24")
)

// TeamSize is how many owners one transaction gives new addresses.
const TeamSize = 3

// Member names an owner of a team.
func Member(team, place int) string { return fmt.Sprintf("team%d/%d", team, place) }

// Piece is a subnet or an allocation of that plan.
type Piece struct {
	// Prefix is a subnet's, and Address an allocation's.
	Prefix  netip.Prefix
	Address netip.Addr
	// Name is a subnet's name, or an allocation's owner.
	Name string
	// Request is the ID of the Op that allocated it, where its hostname says.
	Request              uint64
	ReplacedBy, Replaces netip.Addr
	// Labels are the keys, in order and with spaces between.
	Labels string
	// Subnet is where the answer says that an allocation lies, if it does.
	Subnet string
}

// IsSubnet reports whether it is not an allocation.
func (p Piece) IsSubnet() bool { return p.Prefix.IsValid() }

// Team returns "" for one that is no team's.
func (p Piece) Team() string {
	if team, _, found := strings.Cut(p.Name, "/"); found {
		return team
	}
	return ""
}

func (p Piece) String() string {
	return "{" + words(part("%s", p.Prefix), part("%s", p.Address), p.Name, part("by #%d", p.Request), part("replaced by %s", p.ReplacedBy),
		part("replaces %s", p.Replaces), part("labels %s", p.Labels), part("in %s", p.Subnet)) + "}"
}

// Edit is one change to a Piece, in a watch or in the change log.
type Edit struct {
	Piece
	Gone bool
}

// Step is what a reader was given of one revision.
type Step struct {
	Revision uint64
	// Request is the ID of the Op that made it, if the reader is told.
	Request uint64
	Edits   []Edit
}

// Sight says how much of the plan a read covers.
type Sight uint8

// The sights. An export has both of the first two.
const (
	SeesSubnets Sight = 1 << iota
	SeesAddresses
	SeesAll = SeesSubnets | SeesAddresses
)

// ReshapeCall is a call about that plan.
type ReshapeCall struct {
	// Sight is that of a list or an export, and Address that of a lookup.
	Sight   Sight
	Address netip.Addr
	// Pieces are what a read has found, or what a write's reply says that it has left.
	Pieces []Piece
	// Steps are the revisions on a page of the change log.
	Steps []Step

	DryRun bool
	// Doomed marks a transaction whose last step must be refused.
	Doomed bool
	// Undoes is the revision that an undo reverses.
	Undoes       uint64
	AddLabel     string
	RemoveLabels []string
}

func (c *ReshapeCall) String() string {
	return words(part("%s", c.Address), part("dryRun=%t", c.DryRun), part("doomed=%t", c.Doomed), part("undoes %d", c.Undoes),
		part("+%s", c.AddLabel), part("-%s", strings.Join(c.RemoveLabels, ",")), fmt.Sprint(c.Pieces))
}
