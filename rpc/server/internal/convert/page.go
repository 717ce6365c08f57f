package convert

import (
	"encoding/base64"
	"hash/crc32"
	"net/netip"
	"strconv"
	"strings"
)

type PageRequest interface {
	GetPageSize() uint32
	GetPageToken() string
}

// Page is a position in a list. A token holds only the last key that its caller
// has already seen, so it reveals nothing and works on any node, at any time.
type Page struct {
	list string
	Size int
	// After is the last key of the page before, or "".
	After string
}

// ParsePage reads the paging fields of a request for the named list.
func (p *Parser) ParsePage(list string, req PageRequest) Page {
	pg := Page{list: list, Size: int(req.GetPageSize())}
	p.checkMax("pageSize", uint64(req.GetPageSize()), MaxPageSize)
	if pg.Size == 0 {
		pg.Size = defaultPageSize
	}
	if token := req.GetPageToken(); token != "" {
		raw, _ := base64.RawURLEncoding.DecodeString(token)
		_, pg.After, _ = strings.Cut(string(raw), " ")
		p.Check(pg.Token(pg.After) == token, "pageToken",
			"is not a nextPageToken of this list; pass one on unchanged, or start again without")
	}
	return pg
}

// AfterAddr is where a list in address order resumes.
func (p *Parser) AfterAddr(pg Page) netip.Addr { return p.Addr("pageToken", pg.After) }

// Token leads to the page after key. Its checksum catches a mangled token, and
// one from another list.
func (pg Page) Token(key string) string {
	sum := crc32.ChecksumIEEE([]byte(pg.list + " " + key))
	return base64.RawURLEncoding.EncodeToString([]byte(strconv.FormatUint(uint64(sum), 36) + " " + key))
}
