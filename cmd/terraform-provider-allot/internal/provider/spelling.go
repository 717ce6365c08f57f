package provider

import (
	"crypto/rand"
	"fmt"
	"maps"
	"math/big"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/cmd/internal/duration"
)

// same reports whether two values of the named attribute mean the same. An unknown one is like no other.
func same(name string, a, b any) bool { return meaning(name, a) == meaning(name, b) }

func isDefault(name string, value any) bool { return meaning(name, value) == "" }

// defaults has the values, other than zero, that leaving an attribute out stands for.
var defaults = object{"strategy": "next", "grow_strategy": "next", "address_count": int64(1), "fixed_space": "default"}

// meaning returns one text for all spellings of a value, which is empty for the default.
func meaning(name string, value any) string {
	var parts []string
	switch value := value.(type) {
	case unknown:
		return rand.Text()
	case object:
		literal := name == "host_selector" || strings.HasSuffix(name, "labels")
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if item, isText := value[key].(string); literal && isText {
				parts = append(parts, fmt.Sprintf("%q=%q", key, item))
			} else if item := meaning(key, value[key]); item != "" {
				parts = append(parts, fmt.Sprintf("%q=%q", key, item))
			}
		}
	case []any:
		if slices.Contains([]string{"cidrs", "ranges", "exclude", "offsets", "last_octets"}, name) {
			if set, ok := union(value); ok {
				return set
			}
		}
		for _, item := range value {
			parts = append(parts, strconv.Quote(meaning(name, item)))
		}
		if name == "members" {
			slices.Sort(parts)
		}
	case string:
		if value != defaults[name] {
			return spelling(name, value)
		}
	case int64, bool:
		if value != defaults[name] && value != int64(0) && value != false {
			return fmt.Sprint(value)
		}
	}
	return strings.Join(parts, ",")
}

func spelling(name, value string) string {
	switch name {
	case "address", "fixed_address", "prefer", "cidr", "gateway", "dns_servers", "ntp_servers", "boot_server", "destination", "via":
		if set, ok := union([]any{value}); ok {
			return set
		}
	case "mac":
		if mac, err := alloc.ParseMAC(value); err == nil {
			return mac.String()
		}
	case "hostname", "search_domains":
		return strings.TrimSuffix(strings.ToLower(value), ".")
	case "cooldown", "grow_cooldown", "dhcp_lease_time", "shrink_after", "ttl", "bind_within":
		if length, err := duration.Parse(value); err == nil {
			return meaning("", int64(length))
		}
	}
	return value
}

// union describes the set of addresses, MACs or numbers that items cover, however they divide and order it.
func union(items []any) (string, bool) {
	var spans, merged [][2]*big.Int
	for _, item := range items {
		first, last := span(fmt.Sprint(item))
		if first == nil || last == nil {
			return "", false
		}
		spans = append(spans, [2]*big.Int{first, last})
	}
	slices.SortFunc(spans, func(a, b [2]*big.Int) int { return a[0].Cmp(b[0]) })
	for _, next := range spans {
		if n := len(merged) - 1; n < 0 || new(big.Int).Sub(next[0], merged[n][1]).Cmp(big.NewInt(1)) > 0 {
			merged = append(merged, next)
		} else if next[1].Cmp(merged[n][1]) > 0 {
			merged[n][1] = next[1]
		}
	}
	return strings.Trim(fmt.Sprint(merged), "[]"), true
}

func span(item string) (first, last *big.Int) {
	if only := point(item); only != nil {
		return only, only
	}
	if prefix, err := alloc.ParsePrefix(item); err == nil {
		first = point(prefix.Addr().String())
		size := new(big.Int).Lsh(big.NewInt(1), uint(prefix.Addr().BitLen()-prefix.Bits()))
		return first, size.Add(size, first).Sub(size, big.NewInt(1))
	}
	from, to, found := strings.Cut(item, "..")
	if middle := len(item) / 2; !found && strings.Count(item, "-") > 1 { // Two MACs, themselves with dashes.
		from, to = item[:middle], item[middle+1:]
	} else if !found {
		from, to, _ = strings.Cut(item, "-")
	}
	return point(from), point(to)
}

// point puts numbers, MACs and the two families far apart on one line.
func point(item string) *big.Int {
	item = strings.TrimSpace(item)
	if addr, err := netip.ParseAddr(item); err == nil {
		return new(big.Int).SetBytes(append([]byte{1}, addr.AsSlice()...))
	}
	if mac, err := alloc.ParseMAC(item); err == nil {
		return new(big.Int).SetBytes(append([]byte{1}, mac...))
	}
	number, _ := new(big.Int).SetString(item, 10)
	return number
}

// withoutDefaults returns value as a person would write it: with nil for all that need not be said.
func withoutDefaults(name string, value any) any {
	if isDefault(name, value) {
		return nil
	}
	if fields, nested := value.(object); nested && name != "host_selector" && !strings.HasSuffix(name, "labels") {
		out := object{}
		for key, item := range fields {
			out[key] = withoutDefaults(key, item)
		}
		return out
	}
	list, isList := value.([]any)
	if !isList {
		return value
	}
	list = slices.Clone(list)
	for i, item := range list {
		if _, nested := item.(object); nested {
			list[i] = withoutDefaults(name, item)
		}
	}
	return list
}
