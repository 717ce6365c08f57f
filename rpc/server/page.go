package server

import (
	"encoding/base64"
	"hash/crc32"
	"net/netip"
	"strconv"
	"strings"
)

type pageRequest interface {
	GetPageSize() uint32
	GetPageToken() string
}

// page is a position in a list. A token holds only the last key that its caller
// has already seen, so it reveals nothing and works on any node, at any time.
type page struct {
	list string
	size int
	// after is the last key of the page before, or "".
	after string
}

// page reads the paging fields of a request for the named list.
func (p *parser) page(list string, req pageRequest) page {
	pg := page{list: list, size: int(req.GetPageSize())}
	p.check(req.GetPageSize() <= maxPageSize, "pageSize", "is %d, and the limit is %d", req.GetPageSize(), maxPageSize)
	if pg.size == 0 {
		pg.size = defaultPageSize
	}
	if token := req.GetPageToken(); token != "" {
		raw, _ := base64.RawURLEncoding.DecodeString(token)
		_, pg.after, _ = strings.Cut(string(raw), " ")
		p.check(pg.token(pg.after) == token, "pageToken", "is not a nextPageToken of this list; pass one on unchanged, or start again without")
	}
	return pg
}

// afterAddr is where a list in address order resumes.
func (p *parser) afterAddr(pg page) netip.Addr { return p.addr("pageToken", pg.after) }

// token leads to the page after key. Its checksum catches a mangled token, and
// one from another list.
func (pg page) token(key string) string {
	sum := crc32.ChecksumIEEE([]byte(pg.list + " " + key))
	return base64.RawURLEncoding.EncodeToString([]byte(strconv.FormatUint(uint64(sum), 36) + " " + key))
}
