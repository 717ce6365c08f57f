package importfile

import (
	"cmp"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/cmd/allot/internal/delimited"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

// This file reads Infoblox's CSV, where a row's first cell names its type, and the row "header-TYPE" has that type's titles.

var (
	infobloxStart = regexp.MustCompile(`(?im)^[ \t]*"?header-(?:\w*(?:network|record|address|range|zone|view|container|bulkhost)"?` +
		` *([,;|\t ]) *"?\w|\w+"? *([,;|\t ])[^\n]*\w\*)`)
	infobloxHeaderCell = regexp.MustCompile(`(?i)^header-\w+$`)
)

// infobloxFile has what waits for the end of the file.
type infobloxFile struct {
	headers map[string]*infobloxHeader
	// early are the rows that came before their header.
	early, shared []infobloxRow
	containers    map[Located]scopeOptions
	grid          scopeOptions
	holders       []*infobloxHolder
}

type infobloxHeader struct {
	// titles have no asterisks. index has them folded.
	titles []string
	index  map[string]int
	used   []bool
}

type infobloxRow struct {
	*recordSet
	place Place
	h     *infobloxHeader
	cells []string
}

func (s *recordSet) readInfoblox(text string) error {
	delimiter := ","
	if found := infobloxStart.FindStringSubmatch(text); found != nil {
		delimiter = found[1] + found[2]
	}
	for row := range delimited.Rows(text, delimiter) {
		if s.at.Line = row.Line; row.OpenQuote {
			s.problem("a quote opens a cell here and is not closed: close it, or remove it")
		} else {
			s.addInfobloxRow(row.Cells)
		}
	}
	if s.at.Line = 0; s.infoblox == nil || len(s.infoblox.headers) == 0 {
		s.problem(`no row begins like "header-network", as one must in Infoblox's CSV`)
	} else {
		s.notes.add("read as Infoblox's CSV", "")
	}
	return nil
}

func (s *recordSet) addInfobloxRow(cells []string) {
	if s.infoblox == nil {
		s.infoblox = &infobloxFile{headers: map[string]*infobloxHeader{}, containers: map[Located]scopeOptions{}}
	}
	r := infobloxRow{recordSet: s, place: s.at, cells: make([]string, len(cells))}
	for i, cell := range cells {
		r.cells[i] = trim(cell)
	}
	switch kind := fold(cellAt(r.cells, 0)); {
	case strings.Join(r.cells, "") == "":
	case strings.HasPrefix(r.cells[0], "#"):
		s.noteRow("titles and remarks passed over")
	case infobloxHeaderCell.MatchString(r.cells[0]):
		h := &infobloxHeader{titles: r.cells, index: map[string]int{}, used: make([]bool, len(cells))}
		for i, title := range h.titles {
			h.titles[i] = trim(strings.TrimSuffix(title, "*"))
			h.index[cmp.Or(s.options.Columns.meaningOf(h.titles[i]), fold(title))] = i
		}
		kind = strings.TrimPrefix(kind, "header")
		if s.infoblox.headers[kind] == nil {
			s.infoblox.headers["first "+kind] = h
		}
		s.infoblox.headers[kind] = h
	case s.infoblox.headers[kind] == nil:
		s.infoblox.early = append(s.infoblox.early, r)
	default:
		r.h = s.infoblox.headers[kind]
		r.read()
	}
}

// cell returns the first that has any text, or what its _new_ column replaces that with.
func (r infobloxRow) cell(titles ...string) (text string) {
	for _, title := range titles {
		for _, title := range []string{"new" + title, title} {
			if i, ok := r.h.index[title]; ok {
				r.h.used[i], text = true, cmp.Or(text, cleanCell(cellAt(r.cells, i)))
			}
		}
	}
	return text
}

func (r infobloxRow) flag(title string) bool {
	yes, err := parseBool(cmp.Or(r.cell(title), "false"))
	r.check(title, err)
	return yes
}

func (r infobloxRow) space() string { return r.infobloxSpace(r.cell("networkview")) }

func (s *recordSet) infobloxSpace(view string) string {
	if view == "" || strings.EqualFold(view, "default") {
		return ""
	}
	return s.declareSpace(view, "", false)
}

func (r infobloxRow) read() {
	if len(r.cells) > len(r.h.titles) && strings.Join(r.cells[len(r.h.titles):], "") != "" {
		r.problem("the row has %d cells, and its header has %d: put quotes around a cell that holds the delimiter",
			len(r.cells), len(r.h.titles))
		return
	}
	switch action := r.cell("importaction"); strings.ToUpper(action) {
	case "", "I", "M", "O", "IM", "IO":
	case "D":
		r.passOver("rows passed over, since their IMPORT-ACTION deletes them")
		return
	default:
		r.problem("the IMPORT-ACTION %s is not known: write I, M, O, IM, IO or D", quote(action))
		return
	}
	switch kind := strings.TrimPrefix(fold(r.cells[0]), "ipv6"); kind {
	case "networkview":
		r.infobloxSpace(r.cell("name"))
	case "networkcontainer", "network":
		r.readPrefix(kind == "network")
	case "sharednetwork":
		r.infoblox.shared = append(r.infoblox.shared, r)
		return
	case "griddhcp":
		r.infoblox.grid = r.dhcpOptions()
	case "dhcprange", "reservedrange", "bulkhost":
		r.readRange(kind == "dhcprange")
	case "hostrecord", "hostaddress", "fixedaddress", "arecord", "aaaarecord", "ptrrecord":
		r.readHolder(kind)
	default:
		r.passed++
		r.notes.add("types of object passed over", quote(strings.ToLower(r.cells[0])))
		r.mention(r.space(), "", strings.Join(r.cells, " "))
		return
	}
	r.noteUnused()
}

func (r infobloxRow) noteUnused() {
	for i, text := range r.cells {
		if i > 0 && text != "" && !r.h.used[i] {
			r.h.used[i] = true
			r.notes.add("columns not used", oneLine(r.h.titles[i]))
		}
	}
}

// labels are its extensible attributes.
func (r infobloxRow) labels() map[string]string {
	labels := map[string]string{}
	for i, text := range r.cells {
		if title := cellAt(r.h.titles, i); text != "" && len(title) > 3 && strings.EqualFold(title[:3], "EA-") &&
			r.options.Columns.meaningOf(title) != asNothing {
			key := labelKey(title[3:])
			if labels[key] != "" { // One with several values has a column for each.
				text = labels[key] + ", " + text
			}
			labels[key], _ = cutAt(oneLine(text), maxLabelValueBytes)
			r.h.used[i] = true
			r.notes.add("columns that became labels", key)
		}
	}
	return labels
}

func (r infobloxRow) dhcpOptions() scopeOptions {
	options := scopeOptions{}
	for id, text := range map[string]string{
		scopeRouters: r.cell("routers", "gateway"), scopeDNS: r.cell("domainnameservers"), scopeDomain: r.cell("domainname"),
		scopeLeaseTime: r.cell("leasetime", "validlifetime"), scopeBootServer: r.cell("nextserver", "bootserver"),
		scopeBootFile: r.cell("bootfile"),
	} {
		if text != "" {
			options[id] = text
		}
	}
	ids := scopeOptions6
	if !strings.HasPrefix(fold(r.cells[0]), "ipv6") {
		ids = map[string]string{}
		for _, id := range scopeOptions4 {
			ids[id] = id
		}
	}
	for number, id := range ids {
		if text := r.cell("option"+number, "optiondhcp"+number, "optiondhcpv6"+number); text != "" && options[id] == "" {
			options[id] = text
		}
	}
	return options
}

func (r infobloxRow) readPrefix(isNetwork bool) {
	prefix, err := parsePrefix(r.cell("address"), r.cell("netmask", "cidr"))
	if r.check("address", err); err != nil {
		return
	}
	space, labels, description := r.space(), r.labels(), fitDescription(r.cell("comment"))
	if !isNetwork {
		r.infoblox.containers[Located{space, prefix}] = r.dhcpOptions()
		r.addBlock(&allotv1.Block{Space: space, Description: description, Labels: labels}, prefix)
		return
	}
	c := r.scopes.byPrefix[prefix][space]
	if c == nil {
		c = &scope{prefix: prefix, subnet: &allotv1.Subnet{Space: space, Labels: map[string]string{}}}
		r.addScope(c)
	} else if r.noteRow("rows that add to an earlier one"); c.options[scopeRouters] != "" {
		r.scopes.routers = append(r.scopes.routers, scopeRouter{r.at, space, prefix.Addr(), c.options[scopeRouters]})
	}
	c.options, c.subnet.Description = mergedOptions(r.dhcpOptions(), c.options), cmp.Or(description, c.subnet.GetDescription())
	maps.Copy(c.subnet.GetLabels(), labels)
	vlans := r.cell("vlans") // A path whose last part is the number.
	vlan := cmp.Or(vlans[strings.LastIndex(vlans, "/")+1:], labels["vlan"], labels["vlan-id"])
	c.hint.VLAN = cmp.Or(parseVLAN(vlan), c.hint.VLAN)
	if r.flag("disabled") {
		c.subnet.Draining = true
		r.noteRow("subnets that drain, since they are disabled")
	}
	r.readExclusions(space, r.cell("exclude"))
	for i, text := range r.cells {
		if title := cellAt(r.h.titles, i); text != "" && strings.HasPrefix(strings.ToUpper(title), "EA-") &&
			tellingOfSubnet.MatchString(fold(title[3:])) && r.options.Columns.meaningOf(title) == "" {
			r.mention(space, title, text)
		}
	}
}

func (r infobloxRow) readRange(isDHCP bool) {
	if fold(r.cell("addresstype")) == "prefix" {
		r.passOver("delegated prefixes passed over")
		return
	}
	span, ok := r.spanBetween(r.cell("startaddress"), r.cell("endaddress"))
	if !ok {
		return
	}
	space := r.space()
	r.readExclusions(space, r.cell("exclusionranges"))
	if !isDHCP {
		r.withholdSpan(space, cmp.Or(r.cell("comment", "name", "prefix"), "Reserved"), span)
		return
	}
	known, unknown := fold(r.cell("knownclientsoption")), fold(r.cell("unknownclientsoption"))
	filtered := strings.Contains(fold(r.cell("macfilterrules")+r.cell("optionfilterrules")+r.cell("relayagentfilterrules")+
		r.cell("nacfilterrules")+r.cell("fingerprintfilterrules")), "allow")
	r.scopes.parts = append(r.scopes.parts, scopePart{
		at: r.at, space: space, span: span, options: r.dhcpOptions(), dynamic: fold(r.cell("serverassociationtype")) != "none",
		closed: r.flag("disabled") || r.flag("denyallclients") || filtered || unknown == "deny" || known == "allow" && unknown == "",
	})
}

// readExclusions takes "first-last/comment,first-last". A comment may have commas.
func (r infobloxRow) readExclusions(space, text string) {
	commented := false
	for item := range strings.SplitSeq(text, ",") {
		bounds, comment, hasComment := strings.Cut(strings.Trim(item, ` "'`), "/")
		span, err := alloc.ParseRange(strings.ReplaceAll(bounds, " ", ""))
		switch {
		case err == nil:
			r.withholdSpan(space, cmp.Or(strings.Trim(comment, ` "'‘’`), "Excluded from DHCP"), span)
			commented = hasComment
		case bounds != "" && (!commented || mistyped.MatchString(bounds)):
			r.check("exclusion_ranges", err)
		}
	}
}

// readShared follows the networks, which it makes one of ours.
func (r infobloxRow) readShared() {
	space, options := r.space(), r.dhcpOptions()
	network, disabled := r.declareNetwork(space, r.cell("name"), false), r.flag("disabled")
	for _, item := range listItems(r.cell("networks")) {
		prefix, err := parsePrefix(item, "")
		if r.check("networks", err); err != nil {
			continue
		}
		if c := r.scopes.byPrefix[prefix][space]; c != nil {
			c.subnet.Network, c.subnet.Draining, c.inherited = network, c.subnet.GetDraining() || disabled, options
			continue
		}
		r.notes.add("subnets left out of their shared network, since they are not in the same file", prefix.String())
		for _, router := range addressesIn(options[scopeRouters]) {
			if prefix.Contains(router) {
				r.withholdSpan(space, "Router", alloc.Range{First: router, Last: router})
			}
		}
	}
	r.noteUnused()
}

func (s *recordSet) settleInfoblox() {
	file := s.infoblox
	if file == nil {
		return
	}
	for _, r := range file.early {
		s.at, r.h = r.place, file.headers["first "+fold(r.cells[0])]
		switch text := strings.Join(r.cells, " "); {
		case r.h != nil:
			r.read()
		case slices.ContainsFunc(r.cells, looksLikeAddress) || len(addressesIn(text)) > 0:
			s.problem("no row has the titles for %s: add one that begins with header- and that type, or remove this row", quote(r.cells[0]))
		default:
			s.noteRow("titles and remarks passed over")
		}
	}
	for _, r := range file.shared {
		s.at = r.place
		r.readShared()
	}
	for _, c := range s.scopes.all {
		layers := []scopeOptions{c.inherited}
		for bits := c.prefix.Bits(); bits >= 0 && len(file.containers) > 0; bits-- {
			layers = append(layers, file.containers[Located{c.subnet.GetSpace(), netip.PrefixFrom(c.prefix.Addr(), bits).Masked()}])
		}
		if c.prefix.Addr().Is4() {
			layers = append(layers, file.grid)
		}
		c.inherited = mergedOptions(layers...)
	}
	s.addInfobloxHolders(file.holders)
	s.infoblox = nil
}
