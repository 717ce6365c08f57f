package alloc

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// textCase expects either canonical text or an error that holds a phrase.
type textCase struct{ text, want, refusal string }

func addrCases() []textCase {
	return []textCase{
		{text: "192.0.2.1", want: "192.0.2.1"},
		{text: "2001:0DB8:0:0::00AB", want: "2001:db8::ab"},
		{text: "::", want: "::"},
		{text: "192.0.2.010", refusal: "octal; did you mean 192.0.2.10?"},
		{text: "fe80::1%eth0", refusal: "zone means something on one host only; did you mean fe80::1?"},
		{text: "::ffff:192.0.2.1", refusal: "did you mean 192.0.2.1?"},
		{text: "::FFFF:c000:201", refusal: "did you mean 192.0.2.1?"},
		{text: "192.0.2.1\n", refusal: "spaces; did you mean 192.0.2.1?"},
		{text: "192.0.2.1/24", refusal: "length; did you mean 192.0.2.1?"},
		{text: "192.0.2.1:80", refusal: "port; did you mean 192.0.2.1?"},
		{text: "[2001:db8::1]", refusal: "brackets; did you mean 2001:db8::1?"},
		{text: "192.0.2.256", refusal: "write it like"},
		{text: "192.0.2", refusal: "write it like"},
		{text: "", refusal: "missing"},
	}
}

func prefixCases() []textCase {
	return []textCase{
		{text: "0.0.0.0/0", want: "0.0.0.0/0"},
		{text: "::/0", want: "::/0"},
		{text: "2001:0DB8:0::/48", want: "2001:db8::/48"},
		{text: "198.51.100.77/24", refusal: "host bits set; did you mean 198.51.100.0/24?"},
		{text: "2001:db8::1/64", refusal: "did you mean 2001:db8::/64?"},
		{text: "010.0.0.1/8", refusal: "octal; did you mean 10.0.0.0/8?"},
		{text: "10.0.0.0/08", refusal: "did you mean 10.0.0.0/8?"},
		{text: "10.0.0.0/255.255.254.0", refusal: "did you mean 10.0.0.0/23?"},
		{text: "10.0.0.0/255.0.255.0", refusal: "from 0 to 32"},
		{text: "::ffff:10.0.0.0/120", refusal: "did you mean 10.0.0.0/24?"},
		{text: "::ffff:0:0/80", refusal: "IPv4 written as IPv6; write it like"},
		{text: "fe80::%eth0/64", refusal: "did you mean fe80::/64?"},
		{text: "10.0.0.0/33", refusal: "from 0 to 32"},
		{text: "2001:db8::/129", refusal: "from 0 to 128"},
		{text: "10.0.0.0", refusal: "length is missing"},
		{text: "/24", refusal: "address is missing"},
	}
}

func rangeCases() []textCase {
	return []textCase{
		{text: "10.0.0.5", want: "10.0.0.5"},
		{text: "10.0.0.5/32", want: "10.0.0.5"},
		{text: "10.0.0.5-10.0.0.5", want: "10.0.0.5"},
		{text: "10.0.0.5-10.0.0.9", want: "10.0.0.5-10.0.0.9"},
		{text: "10.0.0.8-10.0.0.15", want: "10.0.0.8/29"},
		{text: "2001:DB8::1-2001:db8::00ff", want: "2001:db8::1-2001:db8::ff"},
		{text: "::/0", want: "::/0"},
		{text: "::/80", want: "::/80"},
		{text: "10.0.0.9-10.0.0.5", refusal: "ends before it starts; did you mean 10.0.0.5-10.0.0.9?"},
		{text: "10.0.0.5-9", refusal: "did you mean 10.0.0.5-10.0.0.9?"},
		{text: "10.0.0.5 - 10.0.0.9", refusal: "spaces; did you mean 10.0.0.5-10.0.0.9?"},
		{text: "10.0.0.5-10.0.0.09", refusal: "octal; did you mean 10.0.0.5-10.0.0.9?"},
		{text: "10.0.0.9/29", refusal: "did you mean 10.0.0.8/29?"},
		{text: "10.0.0.5-2001:db8::1", refusal: "mixes IPv4 and IPv6"},
		{text: "10.0.0.5-", refusal: "missing"},
		{text: "10.0.0.1-10.0.0.2-10.0.0.3", refusal: "write it like"},
	}
}

func macCases() []textCase {
	const want = "02:00:5e:10:0a:ff"
	return []textCase{
		{text: "02:00:5E:10:0A:FF", want: want},
		{text: "02-00-5e-10-0a-ff", want: want},
		{text: "0200.5e10.0aff", want: want},
		{text: "0200-5e10-0aff", want: want},
		{text: "02005e-100aff", want: want},
		{text: "02005e100aff", want: want},
		{text: "2:0:5e:10:a:ff", want: want},
		{text: want + " ", refusal: "did you mean " + want + "?"},
		{text: "02:00:5e:10:0a", refusal: "48 bits"},
		{text: "02:00:5e:10:0a:ff:00:01", refusal: "48 bits"},
		{text: "02:00-5e:10:0a:ff", refusal: "48 bits"},
		{text: "02:00:5e:10:0a:fg", refusal: "48 bits"},
		{text: "192.168.100.200", refusal: "48 bits"},
		{text: "", refusal: "48 bits"},
	}
}

func TestParseAddr(t *testing.T)   { checkText(t, ParseAddr, addrCases()) }
func TestParsePrefix(t *testing.T) { checkText(t, ParsePrefix, prefixCases()) }
func TestParseRange(t *testing.T)  { checkText(t, ParseRange, rangeCases()) }
func TestParseMAC(t *testing.T)    { checkText(t, ParseMAC, macCases()) }

// FuzzParse gives each text to every parser.
func FuzzParse(f *testing.F) {
	for _, seed := range slices.Concat(addrCases(), prefixCases(), rangeCases(), macCases()) {
		f.Add(seed.text)
	}
	f.Add(strings.Repeat("1.", 1000))
	f.Fuzz(func(t *testing.T, text string) {
		checkAnyText(t, ParseAddr, text)
		checkAnyText(t, ParsePrefix, text)
		checkAnyText(t, ParseRange, text)
		checkAnyText(t, ParseMAC, text)
	})
}

func checkText[T fmt.Stringer](t *testing.T, parse func(string) (T, error), cases []textCase) {
	t.Helper()
	for _, c := range cases {
		got, err := parse(c.text)
		if c.refusal != "" {
			wantError(t, err, c.refusal)
		} else if err != nil || got.String() != c.want {
			t.Errorf("%q gave %v, %v; want %s", c.text, got, err, c.want)
		}
	}
}

// checkAnyText checks that accepted text survives a round trip, that a refusal is
// short and quotes its input, and that any suggestion would be accepted.
func checkAnyText[T fmt.Stringer](t *testing.T, parse func(string) (T, error), text string) {
	t.Helper()
	value, err := parse(text)
	var canonical string
	if err == nil {
		canonical = value.String()
	} else {
		_, advice, quoted := strings.Cut(err.Error(), quote(text))
		if !quoted || len(err.Error()) > 700 {
			t.Fatalf("%q gave an overlong error, or one without the input: %v", text, err)
		}
		_, suggestion, ok := strings.Cut(advice, "did you mean ")
		if !ok {
			return
		}
		canonical = strings.TrimSuffix(suggestion, "?")
	}
	if again, err := parse(canonical); err != nil || again.String() != canonical {
		t.Fatalf("%q led to %q, which gave %v, %v", text, canonical, again, err)
	}
}
