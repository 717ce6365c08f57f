// Package convert turns the API's text into records and back. A [Parser] reads and checks fields, and a [Formatter] writes
// messages. Each record has one function of either sort, side by side in plan.go, subnet.go or holders.go, and a new field is
// added to those two. Updates, export and import go by the schema's descriptors, and need no word of it (fields.go).
package convert

import (
	"fmt"
	"math/big"
	"net/netip"
	"strings"
	"time"
	"unicode"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/record"
	"github.com/allot-ipam/allot/rpc/server/internal/apierr"
)

// Parser turns a request's text into values. It keeps the first failure, so a
// handler can parse every field and check once. An empty field gives the zero
// value; use Require for those that must be there.
type Parser struct {
	Err *apierr.Error
}

// Check fails the request unless ok.
func (p *Parser) Check(ok bool, field, format string, args ...any) bool {
	if !ok && p.Err == nil {
		p.Err = apierr.Invalid(field, format, args...)
	}
	return ok
}

// CheckItems fails the request if a list is too long.
func (p *Parser) CheckItems(field string, items, limit int) bool {
	return items <= limit || p.Check(false, field, "has %d items, and the limit is %d", items, limit)
}

// checkMax fails the request if a number is too large.
func (p *Parser) checkMax(field string, value, limit uint64) bool {
	return value <= limit || p.Check(false, field, "is %d, and the limit is %d", value, limit)
}

func (p *Parser) Require(field, value string) string {
	p.Check(value != "", field, "is required")
	return value
}

// Text accepts anything short enough that is safe to print.
func (p *Parser) Text(field, value string) string { return p.TextWithin(field, value, maxTextBytes) }

func (p *Parser) TextWithin(field, value string, limit int) string {
	if len(value) > limit {
		p.Check(false, field, "is %d bytes long, and the limit is %d", len(value), limit)
		return ""
	}
	if hasControl(value) {
		p.Check(false, field, "%q has a control character; remove it", value)
	}
	return value
}

func hasControl(text string) bool {
	for i := range len(text) {
		if text[i] < ' ' || text[i] > '~' {
			return strings.ContainsFunc(text[i:], unicode.IsControl)
		}
	}
	return false
}

// Name accepts what may name a resource. No name looks like an address or a
// CIDR, so a reference is never ambiguous.
func (p *Parser) Name(field, value string) string { return p.nameWithin(field, value, maxNameBytes) }

func (p *Parser) RequiredName(field, value string) string {
	return p.Name(field, p.Require(field, value))
}

// HostName is Name, but as long as a DNS name may be.
func (p *Parser) HostName(field, value string) string {
	return p.nameWithin(field, value, maxHostNameBytes)
}

func (p *Parser) nameWithin(field, value string, limit int) string {
	value = p.TextWithin(field, value, limit)
	for i, r := range value {
		alphanumeric := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
		if !alphanumeric && (i == 0 || !strings.ContainsRune("._-", r)) {
			p.Check(false, field, "%q is no name: use letters, digits, '.', '_' and '-', and begin with a letter or digit", value)
			break
		}
	}
	if strings.Count(value, ".") == 3 && strings.Trim(value, "0123456789.") == "" {
		p.Check(false, field,
			"%q looks like an address, not a name; give a CIDR its /length, or ask for one address with the address field", value)
	}
	return value
}

func (p *Parser) NameOr(field, value, fallback string) string {
	if value == "" {
		return fallback
	}
	return p.Name(field, value)
}

// Parsed runs one of alloc's parsers on a field.
func Parsed[T any](p *Parser, field, value string, parse func(string) (T, error)) (result T) {
	if p.Text(field, value) == "" {
		return result
	}
	result, err := parse(value)
	p.Check(err == nil, field, "%v", err)
	return result
}

func (p *Parser) Addr(field, value string) netip.Addr {
	return Parsed(p, field, value, alloc.ParseAddr)
}

// Address reads a request's required field of that name.
func (p *Parser) Address(req interface{ GetAddress() string }) netip.Addr {
	return p.Addr("address", p.Require("address", req.GetAddress()))
}

func (p *Parser) Prefix(field, value string) netip.Prefix {
	return Parsed(p, field, value, alloc.ParsePrefix)
}

// Area reads a CIDR, or an address as the prefix of that one address.
func (p *Parser) Area(field, value string) netip.Prefix {
	if strings.Contains(value, "/") {
		return p.Prefix(field, value)
	}
	addr := p.Addr(field, value)
	return netip.PrefixFrom(addr, addr.BitLen())
}

func (p *Parser) Bits(field string, length uint32) uint8 {
	p.Check(length <= 128, field, "is %d, but no prefix is longer than 128", length)
	return uint8(length)
}

// Duration reads a length of time from zero to most.
func (p *Parser) Duration(field string, value *durationpb.Duration, most time.Duration) time.Duration {
	if value == nil {
		return 0
	}
	d := value.AsDuration()
	p.Check(value.IsValid() && d >= 0, field, "is negative or malformed; give a length of time, such as 60s")
	p.Check(d <= most, field, "is too long: the limit is %.0fs", most.Seconds())
	return d
}

// TTL reads the length of a lease, which is zero only if it is left out.
func (p *Parser) TTL(field string, value *durationpb.Duration) time.Duration {
	d := p.Duration(field, value, MaxDuration)
	p.Check(value == nil || d >= MinTTL, field, "is %s, and must be at least %s; leave it out for the default", d, MinTTL)
	return d
}

// amount reads a number of addresses, which is nil if the field is empty.
func (p *Parser) amount(field, value string) *big.Int {
	if p.TextWithin(field, value, 40) == "" {
		return nil
	}
	n, ok := new(big.Int).SetString(value, 10)
	p.Check(ok && n.Sign() >= 0, field, "%q is no number of addresses; write it in decimal, such as 1024", value)
	return n
}

// List parses each item of a repeated field.
func List[T any](p *Parser, field string, values []string, limit int, parse func(string) (T, error)) (items []T) {
	if !p.CheckItems(field, len(values), limit) {
		return nil
	}
	for i, value := range values {
		item := fmt.Sprintf("%s[%d]", field, i)
		items = append(items, Parsed(p, item, p.Require(item, value), parse))
	}
	return items
}

func (p *Parser) ranges(field string, values []string) []alloc.Range {
	return List(p, field, values, MaxRanges, alloc.ParseRange)
}

func (p *Parser) MAC(field, value string) (mac record.MAC) {
	if copy(mac[:], Parsed(p, field, value, alloc.ParseMAC)) > 0 && mac == (record.MAC{}) {
		p.Check(false, field, "%q is no interface's address; leave the field out", value)
	}
	return mac
}

// Ref reads a subnet's name or CIDR.
func (p *Parser) Ref(field, value string) record.Ref {
	if strings.ContainsAny(value, "/:") {
		return record.Ref{Prefix: p.Prefix(field, value)}
	}
	return record.Ref{Name: p.Name(field, value)}
}

func (p *Parser) Labels(field string, pairs map[string]string) record.Labels {
	if len(pairs) == 0 || !p.Check(len(pairs) <= maxLabels, field, "has %d labels, and the limit is %d", len(pairs), maxLabels) {
		return nil
	}
	labels, size := record.NewLabels(pairs), 0
	for _, label := range labels {
		if isPlainLabel(label) {
			size += len(label.Key) + len(label.Value)
			continue
		}
		key := p.Text(field+" key", label.Key)
		p.Check(key != "" && !strings.ContainsAny(key, "=,"), field, "the key %q is empty or has '=' or ','; choose another", key)
		size += len(key) + len(p.TextWithin(field+"."+key, label.Value, maxLabelValueBytes))
	}
	p.Check(size <= maxLabelBytes, field, "is %d bytes in all, and the limit is %d", size, maxLabelBytes)
	return labels
}

// isPlainLabel spares a good label the making of the names and arguments for a complaint.
func isPlainLabel(l record.Label) bool {
	return l.Key != "" && len(l.Key) <= maxTextBytes && len(l.Value) <= maxLabelValueBytes && !strings.ContainsAny(l.Key, "=,") &&
		!hasControl(l.Key) && !hasControl(l.Value)
}

// LabelEditRequest is an update.
type LabelEditRequest interface {
	GetAddLabels() map[string]string
	GetRemoveLabels() []string
}

func (p *Parser) LabelEdit(req LabelEditRequest) command.LabelEdit {
	edit := command.LabelEdit{AddLabels: p.Labels("addLabels", req.GetAddLabels())}
	if p.CheckItems("removeLabels", len(req.GetRemoveLabels()), maxLabels) {
		for _, key := range req.GetRemoveLabels() {
			_, added := req.GetAddLabels()[p.Text("removeLabels", key)]
			p.Check(key != "" && !strings.ContainsAny(key, "=,"), "removeLabels", "%q is no key; give the key alone, without a value", key)
			p.Check(!added, "removeLabels", "has %q, which addLabels has too; choose one", key)
			edit.RemoveLabels = append(edit.RemoveLabels, key)
		}
	}
	return edit
}

func (p *Parser) Prefixes(field string, values []string) []netip.Prefix {
	return List(p, field, values, MaxRanges, alloc.ParsePrefix)
}

// described is a record of any kind, or the request to create one.
type described interface{ GetDescription() string }

// Notes parses what people write about a record.
func (p *Parser) Notes(prefix string, in described) record.Notes {
	if in.GetDescription() == "" {
		return record.Notes{}
	}
	return record.Notes{Description: p.Paragraph(prefix+"description", in.GetDescription(), maxDescriptionBytes)}
}

// Paragraph accepts text of several lines. They end alike, whichever system they were typed on.
func (p *Parser) Paragraph(field, text string, limit int) string {
	if text = strings.ReplaceAll(text, "\r\n", "\n"); len(text) > limit {
		p.Check(false, field, "is %d bytes long, and the limit is %d", len(text), limit)
	} else if i := strings.IndexFunc(text, func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }); i >= 0 {
		p.Check(false, field, "has the control character %q; remove it", []rune(text[i:])[0])
	}
	return text
}
