package server

import (
	"fmt"
	"math/big"
	"net/netip"
	"strings"
	"time"
	"unicode"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/fsm"
)

// parser turns a request's text into values. It keeps the first failure, so a
// handler can parse every field and check once. An empty field gives the zero
// value; use require for those that must be there.
type parser struct {
	failure *failure
}

func invalid(field, format string, args ...any) *failure {
	return fail(connect.CodeInvalidArgument, "INVALID_FIELD", "%s: %s", field, fmt.Sprintf(format, args...))
}

// check fails the request unless ok.
func (p *parser) check(ok bool, field, format string, args ...any) bool {
	if !ok && p.failure == nil {
		p.failure = invalid(field, format, args...)
	}
	return ok
}

func (p *parser) require(field, value string) string {
	p.check(value != "", field, "is required")
	return value
}

// text accepts anything short enough that is safe to print.
func (p *parser) text(field, value string, limit int) string {
	if len(value) > limit {
		p.check(false, field, "is %d bytes long, and the limit is %d", len(value), limit)
		return ""
	}
	if strings.ContainsFunc(value, unicode.IsControl) {
		p.check(false, field, "%q has a control character; remove it", value)
	}
	return value
}

// name accepts what may name a resource. No name looks like an address or a
// CIDR, so a reference is never ambiguous.
func (p *parser) name(field, value string) string { return p.nameWithin(field, value, maxNameBytes) }

// hostName is name, but as long as a DNS name may be.
func (p *parser) hostName(field, value string) string {
	return p.nameWithin(field, value, maxHostNameBytes)
}

func (p *parser) nameWithin(field, value string, limit int) string {
	value = p.text(field, value, limit)
	for i, r := range value {
		alphanumeric := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
		if !alphanumeric && (i == 0 || !strings.ContainsRune("._-", r)) {
			p.check(false, field, "%q is no name: use letters, digits, '.', '_' and '-', and begin with a letter or digit", value)
			break
		}
	}
	if strings.Count(value, ".") == 3 && strings.Trim(value, "0123456789.") == "" {
		p.check(false, field, "%q looks like an address, not a name; give a CIDR its /length, or ask for one address with the address field", value)
	}
	return value
}

func (p *parser) nameOr(field, value, fallback string) string {
	if value == "" {
		return fallback
	}
	return p.name(field, value)
}

// parsed runs one of alloc's parsers on a field.
func parsed[T any](p *parser, field, value string, parse func(string) (T, error)) (result T) {
	if p.text(field, value, maxTextBytes) == "" {
		return result
	}
	result, err := parse(value)
	p.check(err == nil, field, "%v", err)
	return result
}

func (p *parser) addr(field, value string) netip.Addr {
	return parsed(p, field, value, alloc.ParseAddr)
}

// address reads a request's required field of that name.
func (p *parser) address(req interface{ GetAddress() string }) netip.Addr {
	return p.addr("address", p.require("address", req.GetAddress()))
}

func (p *parser) prefix(field, value string) netip.Prefix {
	return parsed(p, field, value, alloc.ParsePrefix)
}

// area reads a CIDR, or an address as the prefix of that one address.
func (p *parser) area(field, value string) netip.Prefix {
	if strings.Contains(value, "/") {
		return p.prefix(field, value)
	}
	addr := p.addr(field, value)
	return netip.PrefixFrom(addr, addr.BitLen())
}

func (p *parser) bits(field string, length uint32) uint8 {
	p.check(length <= 128, field, "is %d, but no prefix is longer than 128", length)
	return uint8(length)
}

// duration reads a length of time from zero to limit.
func (p *parser) duration(field string, value *durationpb.Duration, limit time.Duration) time.Duration {
	if value == nil {
		return 0
	}
	d := value.AsDuration()
	p.check(value.IsValid() && d >= 0, field, "is negative or malformed; give a length of time, such as 60s")
	p.check(d <= limit, field, "is too long: the limit is %.0fs", limit.Seconds())
	return d
}

// ttl reads the length of a lease, which is zero only if it is left out.
func (p *parser) ttl(field string, value *durationpb.Duration) time.Duration {
	d := p.duration(field, value, maxDuration)
	p.check(value == nil || d >= minTTL, field, "is %s, and must be at least %s; leave it out for the default", d, minTTL)
	return d
}

// amount reads a number of addresses, which is nil if the field is empty.
func (p *parser) amount(field, value string) *big.Int {
	if p.text(field, value, 40) == "" {
		return nil
	}
	n, ok := new(big.Int).SetString(value, 10)
	p.check(ok && n.Sign() >= 0, field, "%q is no number of addresses; write it in decimal, such as 1024", value)
	return n
}

// list parses each item of a repeated field.
func list[T any](p *parser, field string, values []string, limit int, parse func(string) (T, error)) (items []T) {
	if !p.check(len(values) <= limit, field, "has %d items, and the limit is %d", len(values), limit) {
		return nil
	}
	for i, value := range values {
		item := fmt.Sprintf("%s[%d]", field, i)
		items = append(items, parsed(p, item, p.require(item, value), parse))
	}
	return items
}

func (p *parser) ranges(field string, values []string) []alloc.Range {
	return list(p, field, values, maxRanges, alloc.ParseRange)
}

func (p *parser) mac(field, value string) (mac fsm.MAC) {
	if copy(mac[:], parsed(p, field, value, alloc.ParseMAC)) > 0 {
		p.check(mac != fsm.MAC{}, field, "%q is no interface's address; leave the field out", value)
	}
	return mac
}

// ref reads a subnet's name or CIDR.
func (p *parser) ref(field, value string) fsm.Ref {
	if strings.ContainsAny(value, "/:") {
		return fsm.Ref{Prefix: p.prefix(field, value)}
	}
	return fsm.Ref{Name: p.name(field, value)}
}

func (p *parser) labels(field string, pairs map[string]string) fsm.Labels {
	if len(pairs) == 0 || !p.check(len(pairs) <= maxLabels, field, "has %d labels, and the limit is %d", len(pairs), maxLabels) {
		return nil
	}
	labels, size := fsm.NewLabels(pairs), 0
	for _, label := range labels {
		key := p.text(field+" key", label.Key, maxTextBytes)
		p.check(key != "" && !strings.ContainsAny(key, "=,"), field, "the key %q is empty or has '=' or ','; choose another", key)
		size += len(key) + len(p.text(field+"."+key, label.Value, maxLabelValueBytes))
	}
	p.check(size <= maxLabelBytes, field, "is %d bytes in all, and the limit is %d", size, maxLabelBytes)
	return labels
}
