package importfile

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
)

// A textSource reads a file that is no table. Its reader sets the current line as it goes, and adds records as records.go describes.
type textSource struct {
	// format is its name in [Formats].
	format string
	// recognises looks at the start of a file, which may end anywhere.
	recognises func(start string) bool
	maxBytes   int
	// read returns an error only for the whole file. What is wrong with a line is a problem.
	read func(s *recordSet, text string) error
}

// The most that a file may have which is read whole: a configuration, or a list of leases or names.
const (
	maxConfigBytes = 256 << 20
	maxListBytes   = 1 << 30
)

// textSources are tried in this order.
var textSources = []*textSource{
	{format: "kea", recognises: keaStart.MatchString, maxBytes: maxListBytes, read: (*recordSet).readKea},
	{format: "isc-leases", recognises: isISCLeases, maxBytes: maxListBytes, read: (*recordSet).readISCLeases},
	{format: "isc", recognises: isISCConfig, maxBytes: maxConfigBytes, read: (*recordSet).readISCConfig},
	{format: "kea-config", recognises: keaConfigStart.MatchString, maxBytes: maxConfigBytes, read: (*recordSet).readKeaConfig},
	{format: "dnsmasq", recognises: dnsmasqStart.MatchString, maxBytes: maxListBytes, read: (*recordSet).readDnsmasq},
	{format: "infoblox", recognises: infobloxStart.MatchString, maxBytes: maxConfigBytes, read: (*recordSet).readInfoblox},
	{format: "windows-xml", recognises: windowsXMLStart.MatchString, maxBytes: maxConfigBytes, read: (*recordSet).readWindowsXML},
	{format: "aws", recognises: awsStart.MatchString, maxBytes: maxConfigBytes, read: (*recordSet).readAWS},
	{format: "zone", recognises: zoneStart.MatchString, maxBytes: maxConfigBytes, read: (*recordSet).readZone},
	{format: "hosts", recognises: isHostsFile, maxBytes: maxConfigBytes, read: (*recordSet).readHosts},
}

// A tableSource reads the tables of one product, in text or in a workbook, where their columns do not mean what a sheet's do.
type tableSource struct {
	// titles are folded, and a table that has all of one of these lists is the source's.
	titles [][]string
	// alone are lists that count only in a table with no title but the known.
	alone [][]string
	// known, if set, are the titles that it reads or can do without. The other columns get a note, and their addresses a mention.
	known []string
	// read takes one row. cell returns the text under the first of some folded titles that has any.
	read func(s *recordSet, cell func(titles ...string) string)
}

var tableSources = []*tableSource{
	windowsOptions, windowsClients, windowsScopes, windowsExclusions6, windowsReservationList, infobloxList,
	awsTable, keaTable, vlanList,
}

func textFormats() (formats []string) {
	for _, source := range textSources {
		formats = append(formats, source.format)
	}
	return formats
}

// sourceOf returns the source of a format or, with none, that of a text. It may be nil.
func sourceOf(format, start string) *textSource {
	for _, source := range textSources {
		if source.format == format || format == "" && source.recognises(start) {
			return source
		}
	}
	return nil
}

// tableSourceOf returns nil for an ordinary sheet. A list of VLANs has no addresses.
func tableSourceOf(folded []string) *tableSource {
	has := func(title string) bool { return slices.Contains(folded, title) }
	for _, source := range tableSources {
		if source == vlanList && slices.ContainsFunc(keyTitles, has) {
			continue
		}
		lists := source.titles
		if !slices.ContainsFunc(folded, func(title string) bool { return title != "" && !slices.Contains(source.known, title) }) {
			lists = slices.Concat(lists, source.alone)
		}
		for _, titles := range lists {
			if !slices.ContainsFunc(titles, func(title string) bool { return !has(title) }) {
				return source
			}
		}
	}
	return nil
}

func errUnread(kind string) error {
	return fmt.Errorf(`it is %s, a kind of file that allot does not read; "allot import --help" lists those that it does`, kind)
}

func binaryKind(start []byte) string {
	for magic, kind := range map[string]string{
		"%PDF-": "a PDF", "\x1f\x8b": "a compressed archive", "SQLite format 3": "a database", "PGDMP": "a database dump",
		"\x89PNG": "a picture", "\xff\xd8\xff": "a picture",
	} {
		if bytes.HasPrefix(start, []byte(magic)) {
			return kind
		}
	}
	return ""
}

var (
	unreadTexts = []struct {
		kind  string
		start *regexp.Regexp
	}{
		{"XML or HTML", regexp.MustCompile(`^\s*<[?!a-zA-Z][^\n]*>`)},
		{"JSON of some other program", regexp.MustCompile(`^\s*(\{\s*["}]|\[\s*([{\]]|"[^"\n]*"\s*[,\]]))`)},
		{"dnsmasq's configuration", regexp.MustCompile(`(?m)^dhcp-(range|host|option)=`)},
		{"SQL", regexp.MustCompile(`(?m)^(CREATE TABLE|INSERT INTO) `)},
	}
	// recordStart is that of an export that has lost its first line, or of its first line.
	recordStart = regexp.MustCompile(`^\s*\{\s*"(format|version|tenant|revision|host|space|network|policy|pool|block|subnet|allocation|` +
		`reservation|claim)"`)
)

func foreignJSON(start string) bool { return !recordStart.MatchString(start) }

func textKind(start string) string {
	for _, unread := range unreadTexts {
		if unread.start.MatchString(start) {
			return unread.kind
		}
	}
	return ""
}
