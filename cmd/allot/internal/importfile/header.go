package importfile

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
)

const none = -1

// header says what each column of a table is for. Titles such as "Network" and "Prefix"
// mean several things, so it is bound only once a row of data shows which.
type header struct {
	titles, folded []string
	bound          bool

	// source, if set, reads the rows, and nothing below is.
	source *tableSource
	// mapped says of each column whether --map has named it.
	mapped []bool

	addresses, netBox, phpIPAM, nautobot bool
	// flagsUse says that a column of yes and no tells which addresses are in use.
	flagsUse bool
	// Positions, or none. key has the address or the prefix, and within an address's subnet. start and end bound a range.
	key, start, end, mask, within, kind, status, vrf int
	// remarks add to the description.
	remarks []int
	// devices name an owner when the Owner column does not.
	devices []int
	uses    []columnUse
}

// columnUse is the fate of a column's cells. With neither a column nor a label, they are not used.
type columnUse struct {
	column *column
	label  string
	// taken says that the row's reader looks at the cell itself.
	taken bool
	// telling says that its title speaks of what is free.
	telling bool
	// ofAllocation is the column's field in an allocation, once a row has found it there.
	ofAllocation protoreflect.FieldDescriptor
}

// Columns that NetBox and phpIPAM compute, and which would differ in the next export.
var computedTitles = strings.Fields("id children utilization depth prefixflat created lastupdated assigned lastseen")

// synonyms give the folded titles of other products, and of people, as ours.
var synonyms = func() map[string]string {
	all := map[string]string{}
	for ours, theirs := range map[string]string{
		"status":    "statusname",
		"namespace": "namespacename parentnamespacename parentnamespace",
		"vrf":       "vrfname networkview routingtable routingdomain routinginstance",
		"vlanid":    "vlanvid vlannumber vlanno vlantag vid",
		"startaddress": "startip startipaddress rangestart startrange dhcpstart dhcprangestart poolstart firstip firstaddress firsthost " +
			"firstusable firstusableip",
		"endaddress": "endip endipaddress rangeend endrange dhcpend dhcprangeend poolend lastip lastaddress lasthost " +
			"lastusable lastusableip",
		"markutilized": "markedutilized",
	} {
		for title := range strings.FieldsSeq(theirs) {
			all[title] = ours
		}
	}
	return all
}()

var remarkTitles = strings.Fields("comments comment note notes remark remarks")

var remark = regexp.MustCompile(`\s*[(\[][^()\[\]]*[)\]]$`)

// foldTitle also drops a remark, as in "Subnet (CIDR)", unless it makes another column.
func foldTitle(title string) string {
	folded := fold(title)
	if folded = cmp.Or(synonyms[folded], folded); isKnownTitle(folded) || folded == "prefixflat" || !strings.ContainsAny(title, "([") {
		return folded
	}
	if bare := fold(remark.ReplaceAllString(strings.TrimSpace(title), "")); isKnownTitle(cmp.Or(synonyms[bare], bare)) {
		return cmp.Or(synonyms[bare], bare)
	}
	return folded
}

var (
	keyTitles   = slices.Concat(addressTitles, prefixTitles, []string{"startaddress"})
	otherTitles = slices.Concat(maskTitles, statusTitles, deviceTitles, remarkTitles,
		strings.Fields("kind vrf namespace endaddress vlan vlanid block"))
)

func isKnownTitle(folded string) bool {
	return subnetsByTitle[folded] != nil || addressesByTitle[folded] != nil ||
		slices.Contains(keyTitles, folded) || slices.Contains(otherTitles, folded)
}

// foldTitles returns a row's cells as the titles that we know them by.
func (f *File) foldTitles(cells []string) []string {
	folded := make([]string, len(cells))
	for i, title := range cells {
		folded[i] = cmp.Or(f.options.Columns.meaningOf(title), foldTitle(title))
	}
	return folded
}

// headerScore counts a row's known titles, or returns 0 if it is no header.
func (f *File) headerScore(cells []string) (known int) {
	if slices.ContainsFunc(cells, looksLikeAddress) {
		return 0
	}
	h := &header{folded: f.foldTitles(cells)}
	known = len(slices.DeleteFunc(slices.Clone(h.folded), func(title string) bool { return !isKnownTitle(title) }))
	switch {
	case tableSourceOf(h.folded) != nil:
		return max(2, known)
	case h.has(keyTitles...) || h.carves() || h.has("host") && h.has("masklength"):
		return known
	}
	return 0
}

// carves reports whether a row could ask for a prefix by its length.
func (h *header) carves() bool {
	return h.has("parent", "block") && h.has("prefixlength", "prefixlen", "length", "size", "mask")
}

func (f *File) newHeader(cells []string) *header {
	h := &header{titles: slices.Clone(cells), folded: f.foldTitles(cells)}
	for _, title := range cells {
		h.mapped = append(h.mapped, f.options.Columns.meaningOf(title) != "")
	}
	for i, folded := range h.folded { // What --map names is that column, whatever else is called so.
		if at := slices.Index(h.folded[:i], folded); at >= 0 && h.mapped[i] != h.mapped[at] && isKnownTitle(folded) {
			h.folded[map[bool]int{true: at, false: i}[h.mapped[i]]] = asLabel
		}
	}
	h.source, h.nautobot = tableSourceOf(h.folded), h.has("namespace")
	if at := slices.Index(h.folded, "host"); at >= 0 && h.has("masklength") && !h.has(addressTitles...) {
		h.folded[at] = "address"
	}
	h.netBox = h.has("status") && (h.has("vrf") && h.has("tenant") ||
		h.has("children", "utilization", "scopetype", "ispool", "virtualmachine", "isprimary", "natinside", "ownergroup"))
	h.phpIPAM = h.has("ipstate", "mastersubnet", "fwobject") || h.has("section", "tag") && h.has("ipaddress", "ipaddr") && !h.netBox
	return h
}

func (h *header) has(titles ...string) bool {
	return slices.ContainsFunc(titles, func(title string) bool { return slices.Contains(h.folded, title) })
}

// takeColumn takes the first free column with one of the titles whose sample cell passes a test.
func (h *header) takeColumn(titles []string, sample []string, test func(string) bool) int {
	for _, title := range titles {
		for i, folded := range h.folded {
			if folded == title && !h.uses[i].taken && (test == nil || test(cellAt(sample, i))) {
				h.uses[i].taken = true
				return i
			}
		}
	}
	return none
}

func cellAt(cells []string, i int) string {
	if i < 0 || i >= len(cells) {
		return ""
	}
	return cells[i]
}

func (h *header) bind(f *File, sample []string) {
	h.bound, h.uses = true, make([]columnUse, len(h.titles))
	h.bindPlace(sample)
	h.kind = h.takeColumn([]string{"kind"}, sample, func(cell string) bool {
		return cell == "" || slices.Contains(slices.Concat(subnetKinds, addressKinds), strings.ToLower(cell))
	})
	h.vrf = h.takeColumn([]string{"namespace", "vrf"}, nil, nil)
	h.status = h.takeColumn(statusTitles, nil, nil)
	if h.phpIPAM && h.status == none {
		h.status = h.takeColumn([]string{"tag"}, nil, nil)
	}
	h.bindFields(f, sample)

	h.flagsUse = h.addresses && h.has("free", "available", "inuse", "used", "allocated", "taken")
	labelled := map[string]bool{}
	for i, title := range h.titles {
		u, folded := &h.uses[i], h.folded[i]
		if h.addresses && !h.phpIPAM && (slices.Contains(deviceTitles, folded) || h.netBox && folded == "parent") {
			h.devices = append(h.devices, i)
		}
		u.telling = h.addresses && tellingOfAddress.MatchString(folded) || !h.addresses && tellingOfSubnet.MatchString(folded)
		if slices.Contains(remarkTitles, folded) && h.kind == none {
			h.remarks, u.taken = append(h.remarks, i), true
		}
		if u.taken && i != h.status && i != h.within || title == "" || folded == asNothing ||
			(h.netBox || h.phpIPAM || h.nautobot) && slices.Contains(computedTitles, folded) {
			continue
		}
		if u.label = labelKey(title); labelled[u.label] && u.column == nil {
			u.label += "-" + columnLetters(i)
		}
		labelled[u.label] = true
	}
	for i, folded := range h.folded {
		if h.key == none {
			break
		}
		// A second column of addresses must not pass for a remark.
		if i != h.key && folded == h.folded[h.key] ||
			h.addresses && !h.uses[i].taken && folded != "address" && slices.Contains(addressTitles, folded) {
			f.problem("columns %s and %s both seem to say what a row is about: "+
				"give each address or subnet a row of its own, or say with --map what one column is",
				quote(h.titles[h.key]), quote(h.titles[i]))
		}
	}
}

// bindPlace finds the columns that say which address or prefix a row is about.
func (h *header) bindPlace(sample []string) {
	located := func(cell string) bool { return looksLikeAddress(cell) && !looksLikeMask(cell) }
	h.start, h.end, h.within = none, none, none
	if h.key = h.takeColumn([]string{"startaddress"}, sample, func(string) bool {
		return !h.has(prefixTitles...) && !h.has(addressTitles...)
	}); h.key != none {
		h.addresses, h.end = true, h.takeColumn([]string{"endaddress"}, nil, nil)
	}
	for _, test := range []func(string) bool{located, nil} {
		if h.key == none {
			h.key = h.takeColumn(addressTitles, sample, test)
			if h.key == none { // A bad first address must not make it a sheet of subnets.
				h.key = h.takeColumn([]string{"ipaddress", "ip", "ipaddr"}, nil, nil)
			}
			h.addresses = h.key != none
		}
		if h.key == none {
			h.key = h.takeColumn(prefixTitles, sample, test)
		}
	}
	if h.addresses {
		h.within = h.takeColumn(prefixTitles, sample, located)
	} else {
		h.start, h.end = h.takeColumn([]string{"startaddress"}, nil, nil), h.takeColumn([]string{"endaddress"}, nil, nil)
	}
	h.mask = h.takeColumn(maskTitles[:len(maskTitles)-1], nil, nil)
	if h.mask == none && !strings.Contains(cellAt(sample, h.key), "/") && (!h.addresses || !h.has("kind")) {
		h.mask = h.takeColumn([]string{"cidr", "prefix", "subnet", "length", "size"}, sample, looksLikeMask)
	}
	if h.mask == none && !h.addresses && h.carves() {
		h.mask = h.takeColumn([]string{"length", "size"}, nil, nil)
	}
}

func (h *header) bindFields(f *File, sample []string) {
	index, at := subnetsByTitle, map[*column]int{}
	if h.addresses {
		index = addressesByTitle
	}
	for i, folded := range h.folded {
		c := index[folded]
		switch {
		case c == nil || h.uses[i].taken || c.field == "cidr" || c.field == "address":
		case slices.Contains(exportOnlyFields, string(c.field)) && h.kind == none && (!h.mapped[i] || c.field == "vlan") &&
			(c.field != "ttl" || !h.has("expiretime")):
		case c.field == "subnet" && h.kind == none: // The server derives it.
		case c.field == "network" && h.kind == none && looksLikeAddress(cellAt(sample, i)):
		case c.field == "owner" && h.netBox && !h.mapped[i]: // NetBox's owner is who looks after the entry.
		case c.field == "space" && h.vrf != none:
			f.problem("columns %s and %s both give the space: remove or rename one", quote(h.titles[h.vrf]), quote(h.titles[i]))
		default:
			if first, twice := at[c]; !twice {
				at[c], h.uses[i].column = i, c
			} else if h.folded[first] == folded {
				f.problem("two columns are called %s: remove or rename one", quote(h.titles[i]))
			}
		}
	}
	// Without its own title, a column goes by another, if that holds the right sort of text.
	fallBack := func(own string, test func(string) bool, titles ...string) {
		if _, present := at[index[own]]; !present && h.kind == none {
			if i := h.takeColumn(titles, sample, test); i != none {
				h.uses[i] = columnUse{column: index[own]}
			}
		}
	}
	isName := func(cell string) bool { return !looksLikeAddress(cell) }
	hasAddress := func(cell string) bool {
		return cell == "" || slices.Contains(placeholders, cell) || looksLikeAddress(firstWord(cell))
	}
	if h.addresses {
		fallBack("hostname", isName, "host", "name")
		fallBack("owner", isName, "assignedto", "usedby")
	} else {
		fallBack("name", isName, "subnet")
		fallBack("gateway", hasAddress, "router", "routers", "defaultrouter", "routerip", "routeraddress", "defaultroute", "gwip")
		fallBack("ranges", hasAddress, "dhcpscope", "range", "iprange", "addressrange", "usablerange", "hostrange", "usableips")
		fallBack("dnsservers", hasAddress, "dns")
	}
}

// firstWord returns the first item of a list or a range.
func firstWord(cell string) string {
	if end := strings.IndexAny(cell, " ,;-"); end >= 0 {
		return cell[:end]
	}
	return cell
}

// labelKey turns "VLAN Group" into "vlan-group".
func labelKey(title string) string {
	words := strings.FieldsFunc(strings.ToLower(oneLine(title)), func(r rune) bool { return strings.ContainsRune(" _=,()*:", r) })
	if len(words) == 0 {
		return "column"
	}
	return strings.Join(words, "-")
}

// columnLetters names a column as a spreadsheet does.
func columnLetters(i int) string {
	if i < 26 {
		return string(rune('A' + i))
	}
	return columnLetters(i/26-1) + columnLetters(i%26)
}

// isOnlyText reports whether --map has said that a column means nothing.
func (h *header) isOnlyText(i int) bool {
	return i < len(h.mapped) && h.mapped[i] && (h.folded[i] == asLabel || h.folded[i] == asNothing)
}

func isGatewayTitle(folded string) bool {
	return folded == "router" || subnetsByTitle[folded] == subnetsByTitle["gateway"]
}
