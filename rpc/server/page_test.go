package server

import (
	"testing"

	"github.com/allot-ipam/allot/rpc/allotv1"
)

func FuzzPageToken(f *testing.F) {
	f.Add(page{list: "subnets"}.token("10.0.0.0"))
	f.Add("not a token")
	f.Add("2001:db8::1")
	f.Fuzz(func(t *testing.T, text string) {
		var p parser
		pg := p.page("subnets", &allotv1.ListSubnetsRequest{PageToken: text})
		if p.failure == nil && text != "" && pg.token(pg.after) != text {
			t.Fatalf("%q was accepted, but is no token", text)
		}
		p.afterAddr(pg)

		p = parser{}
		if pg = p.page("subnets", &allotv1.ListSubnetsRequest{PageToken: pg.token(text)}); p.failure != nil || pg.after != text {
			t.Fatalf("the token for %q leads to %q: %v", text, pg.after, p.failure)
		}
		// Anyone can make a right checksum, so the key is input too.
		if addr := p.afterAddr(pg); text != "" && addr.IsValid() == (p.failure != nil) {
			t.Fatalf("the key %q gives %v and %v", text, addr, p.failure)
		}
	})
}

func FuzzOffsets(f *testing.F) {
	f.Add("-3..-2")
	f.Add("0..9223372036854775807")
	f.Fuzz(func(t *testing.T, text string) {
		if r, err := parseOffsets(text); err == nil {
			if again, err := parseOffsets(formatOffsets(r)); err != nil || again != r || r.Length == 0 {
				t.Fatalf("%q gave %+v, and then %+v, %v", text, r, again, err)
			}
		}
	})
}
