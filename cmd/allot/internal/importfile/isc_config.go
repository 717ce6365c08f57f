package importfile

import (
	"cmp"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/allot-ipam/allot/alloc"
)

var (
	// iscFirstStatement keeps out a sheet that quotes a configuration.
	iscFirstStatement = regexp.MustCompile(`(?i)^(authoritative\s*;|(group|pool)\s*\{|(host|subnet6?|class|key|zone|if|on)\s[^;{,]+\{|` +
		`(subnet|option|include|allow|deny|ignore|not|failover|subclass|filename|set|\w+(-\w+)+)\s+[^\s;{,|][^;{]*[;{])`)
	iscTelltale = regexp.MustCompile(`(?im)(^|^[^#\n]*[;{}])[ \t]*(subnet\s+[\d.]+\s+netmask\s+[\d.]+\s*[{#]|` +
		`subnet6\s+\S+\s*[{#]|(shared-network|host)\s+("[^"\n]*"|[^\s{;,]+)\s*\{|(default|max)-lease-time\s+-?\d+\s*;|` +
		`ddns-update-style\s+[\w-]+\s*;|authoritative\s*;|option\s+domain-name(-servers)?\s[^;\n]+;|include\s+"[^"\n]*dhcp[^"\n]*"\s*;)`)
)

func isISCConfig(start string) bool {
	start = start[len(iscPreamble.FindString(start)):]
	return iscFirstStatement.MatchString(start) && iscTelltale.MatchString(start)
}

// iscConfig reads dhcpd.conf.
type iscConfig struct {
	*dhcpPlan
	files *includer
	// includes and blocks count those around the current statement.
	includes, blocks int
	// routeOptions are the names that the file has given to the options of classless routes.
	routeOptions map[string]bool
}

func (s *recordSet) readISCConfig(text string) error {
	c := &iscConfig{dhcpPlan: newDHCPPlan(s), files: newIncluder(s.File), routeOptions: map[string]bool{}}
	path, global := s.at.File, newDHCPScope(nil)
	s.beginPart(path)
	if s.readISCStatements(path, text, func(st *iscStatement) { c.read(st, global) }) {
		c.addRecords()
	}
	s.at = Place{File: path}
	return nil
}

func (c *iscConfig) readBlock(st *iscStatement, scope *dhcpScope) {
	if c.blocks++; c.blocks > maxConfigNesting {
		c.problem("blocks are nested more than %d deep, which is the limit", maxConfigNesting)
	} else {
		for _, inner := range st.block {
			c.read(inner, scope)
		}
	}
	c.blocks--
}

func (c *iscConfig) read(st *iscStatement, scope *dhcpScope) {
	switch c.at = st.Place; st.word(0) {
	case "include":
		c.readInclude(iscString(cellAt(st.words, 1)), scope)
	case "shared-network":
		inner := newDHCPScope(scope)
		inner.network = c.declareNetwork("", iscString(cellAt(st.words, 1)), false)
		c.readBlock(st, inner)
	case "subnet", "subnet6":
		c.readSubnet(st, newDHCPScope(scope))
	case "group":
		c.readBlock(st, newDHCPScope(scope))
	case "pool", "pool6":
		c.readPool(st, newDHCPScope(scope))
	case "range", "range6":
		c.readRange(st, scope)
	case "prefix6":
		c.readDelegation(st)
	case "host":
		c.readHost(st, newDHCPScope(scope))
	case "if", "elsif", "else", "switch":
		c.noteRow("conditionals, whose settings are not carried over")
		c.readConditional(st, scope)
	case "class", "subclass", "vendor-class", "user-class":
		c.noteRow("classes, whose settings are not carried over")
		c.readConditional(st, newDHCPScope(nil))
	case "option", "supersede", "default":
		c.readOption(st, scope)
	case "next-server", "filename", "default-lease-time", "max-lease-time":
		c.set(scope, st.word(0), iscStrings(st.from(1)))
	case "allow", "deny", "ignore", "boot-unknown-clients":
		c.readPermit(st, scope)
	case "ldap-server", "ldap-base-dn":
		c.problem("more of the configuration is in LDAP: import the file that ldap-debug-file writes, which has all of it")
	case "authoritative":
	default:
		c.readUnused(st)
	}
}

// readUnused refuses a statement that has taken in a declaration, as one does that lacks its semicolon.
func (c *iscConfig) readUnused(st *iscStatement) {
	c.notes.add("statements not used", quote(st.word(0)))
	if slices.ContainsFunc(st.words, isISCDeclaration) || slices.ContainsFunc(st.block, func(inner *iscStatement) bool {
		return isISCDeclaration(inner.word(0))
	}) {
		c.problem("the statement %s is not known, and has addresses in it: correct it, or add the semicolon that it lacks",
			quote(st.word(0)))
	}
}

func isISCDeclaration(word string) bool {
	return slices.Contains([]string{"subnet", "subnet6", "range", "range6", "fixed-address", "fixed-address6"}, strings.ToLower(word))
}

func iscStrings(words []string) (texts []string) {
	for _, word := range words {
		texts = append(texts, strings.ToValidUTF8(iscString(word), ""))
	}
	return texts
}

func (c *iscConfig) readInclude(name string, scope *dhcpScope) {
	if strings.HasSuffix(name, ".key") {
		c.notes.add("included keys that were not read", quote(name))
		return
	}
	path, text, err := c.files.include(name, c.includes)
	if err != nil {
		c.problem("%v", err)
		return
	}
	c.includes++
	before := len(c.Problems)
	c.readISCStatements(path, text, func(st *iscStatement) {
		if len(c.Problems) == before { // A file that includes itself twice would be reported a thousand times.
			c.read(st, scope)
		}
	})
	c.includes--
}

func (c *iscConfig) readSubnet(st *iscStatement, scope *dhcpScope) {
	text := st.word(1)
	if st.word(0) == "subnet" {
		bits, err := parseMask(st.word(3), 32)
		if err != nil || st.word(2) != "netmask" {
			c.problem(`a subnet is declared as "subnet 192.0.2.0 netmask 255.255.255.0"`)
			return
		}
		text += "/" + strconv.Itoa(bits)
	}
	if c.addDHCPSubnet(text, "", scope) {
		c.readBlock(st, scope)
	}
}

// readPool leaves a pool open if a client that the server knows nothing about would get an address from it.
func (c *iscConfig) readPool(st *iscStatement, scope *dhcpScope) {
	scope.permits = &iscPermits{}
	c.readBlock(st, scope)
	if p := scope.permits; len(p.allowed) > 0 && !p.strangers {
		scope.keptFor = cmp.Or(scope.keptFor, strings.Join(p.allowed, ", "))
	}
}

// iscPermits are the "allow" statements of a pool. If there are any, it serves only the clients that they name.
type iscPermits struct {
	allowed   []string
	strangers bool
}

func (c *iscConfig) readPermit(st *iscStatement, scope *dhcpScope) {
	allow, whom := st.word(0) == "allow", strings.ReplaceAll(strings.ToLower(strings.Join(st.from(1), " ")), "-", " ")
	rule := strings.Join(st.words, " ")
	if st.word(0) == "boot-unknown-clients" {
		allow, whom = whom == "true" || whom == "on", "unknown clients"
	}
	strangers := slices.Contains([]string{"unknown clients", "unknown", "all clients", "unauthenticated clients"}, whom)
	switch p := scope.permits; {
	case p != nil && allow:
		p.allowed, p.strangers = append(p.allowed, rule), p.strangers || strangers
	case p != nil && (strangers || st.word(1) == "after"):
		scope.keptFor = rule
	case p != nil && whom != "dynamic bootp clients":
		c.noteRow("clients that a pool denies while it is open to strangers, and which it will now serve too")
	case p != nil:
	case whom != "unknown clients" && whom != "booting":
		c.notes.add("statements not used", quote(rule))
	case allow:
		c.set(scope, "deny "+whom, nil)
	default:
		c.set(scope, "deny "+whom, []string{rule})
	}
}

// readConditional takes what matters whichever way the condition goes: the routers, and whether a client may be turned away.
func (c *iscConfig) readConditional(st *iscStatement, scope *dhcpScope) {
	for _, inner := range st.block {
		c.at = inner.Place
		for i := range inner.words { // In a switch, a label comes first.
			switch word, next := inner.word(i), inner.word(i+1); {
			case word == "routers" && i > 0 && len(inner.block) == 0 && slices.Contains([]string{"option", "supersede"}, inner.word(i-1)):
				c.addRouters(inner.from(i + 1))
			case (word == "deny" || word == "ignore") && (next == "booting" || next == "unknown-clients"):
				scope.keptFor = word + " " + next + ", under a condition"
			case i == 0 && (isISCDeclaration(word) || word == "include"):
				c.problem("%s stands in a conditional or a class, where it cannot be told to whom it applies: move it out", quote(word))
			default:
				continue
			}
			break
		}
		c.readConditional(inner, scope)
	}
}

func (c *iscConfig) readOption(st *iscStatement, scope *dhcpScope) {
	name := strings.TrimPrefix(st.word(1), "dhcp.")
	switch {
	case st.word(2) == "code":
		c.routeOptions[name] = !strings.Contains(name, ".") && (st.word(3) == "121" || st.word(3) == "249")
	case name == "space":
	case slices.ContainsFunc(st.from(2), isISCDeclaration) && st.word(2) != "=":
		c.problem("the statement lacks its semicolon")
	case st.word(2) == "=" && name != "routers":
		c.set(scope, name, nil)
		c.notes.add("options that are computed, and not carried over", quote(name))
	case c.routeOptions[name]:
		c.set(scope, "classless-static-route", st.from(2))
	default:
		c.set(scope, name, iscStrings(st.from(2)))
	}
}

func (c *iscConfig) readRange(st *iscStatement, scope *dhcpScope) {
	ends := st.from(1)
	if st.word(1) == "dynamic-bootp" {
		ends = st.from(2)
	}
	if st.word(len(st.words)-1) == "temporary" {
		c.noteRow("ranges of temporary addresses, which allot-dhcp does not give")
		return
	}
	if len(ends) == 2 { // Either may come first.
		a, errA := netip.ParseAddr(ends[0])
		if b, errB := netip.ParseAddr(ends[1]); errA == nil && errB == nil && b.Less(a) {
			ends = []string{ends[1], ends[0]}
		}
	}
	c.addPool(strings.ReplaceAll(strings.Join(ends, "-"), "-/", "/"), scope)
}

// readDelegation reads "prefix6 FIRST LAST /LENGTH".
func (c *iscConfig) readDelegation(st *iscStatement) {
	first, err := alloc.ParseAddr(st.word(1))
	last, errLast := netip.ParsePrefix(strings.Join(st.from(2), ""))
	if err != nil || errLast != nil || !first.Is6() || last.Addr().Less(first) {
		c.problem(`prefixes are declared as "prefix6 2001:db8:0:100:: 2001:db8:0:f00:: /56"`)
		return
	}
	c.addDelegated(alloc.Range{First: first, Last: alloc.RangeOf(last.Masked()).Last})
}

func (c *iscConfig) readHost(st *iscStatement, scope *dhcpScope) {
	h := dhcpHost{Place: st.Place, hostname: iscStrings([]string{cellAt(st.words, 1)})[0]}
	named := ""
	for _, inner := range st.block {
		c.at = inner.Place
		switch first, second := inner.word(0), inner.word(1); {
		case first == "deleted":
			return
		case first == "hardware":
			h.hardwareType, h.hardware = c.iscHardware(inner)
		case first == "uid":
			h.clientID = c.iscOctets("uid", cellAt(inner.words, 1))
		case first == "option" && second == "dhcp-client-identifier":
			h.clientID = c.iscOctets(second, inner.words[len(inner.words)-1])
		case first == "host-identifier" && inner.word(2) == "dhcp6.client-id":
			h.duid = c.iscOctets("dhcp6.client-id", cellAt(inner.words, 3))
		case first == "fixed-address" || first == "fixed-address6":
			h.addrs = append(h.addrs, c.addresses(first, inner.from(1))...)
		case first == "fixed-prefix6":
			c.addDelegatedPrefix(strings.Join(inner.from(1), ""))
		case (first == "option" || first == "supersede") && second == "host-name" && len(inner.words) == 3:
			named = iscStrings(inner.from(2))[0]
		case first == "dynamic" || first == "host-identifier":
		case c.files != nil:
			c.read(inner, scope)
		}
	}
	if c.at = st.Place; len(scope.settings) > 0 {
		c.noteRow(hostSettings)
	}
	if named != "" && named != h.hostname {
		h.hostname, h.description = named, h.hostname
	}
	c.hosts = append(c.hosts, h)
}
