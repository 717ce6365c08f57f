package convert

import (
	"testing"

	pb "github.com/allot-ipam/allot/rpc/allotv1"
)

func FuzzPageToken(f *testing.F) {
	f.Add(Page{list: "subnets"}.Token("10.0.0.0"))
	f.Add("not a token")
	f.Add("2001:db8::1")
	f.Fuzz(func(t *testing.T, text string) {
		var p Parser
		pg := p.ParsePage("subnets", &pb.ListSubnetsRequest{PageToken: text})
		if p.Err == nil && text != "" && pg.Token(pg.After) != text {
			t.Fatalf("%q was accepted, but is no token", text)
		}
		p.AfterAddr(pg)

		p = Parser{}
		if pg = p.ParsePage("subnets", &pb.ListSubnetsRequest{PageToken: pg.Token(text)}); p.Err != nil || pg.After != text {
			t.Fatalf("the token for %q leads to %q: %v", text, pg.After, p.Err)
		}
		// Anyone can make a right checksum, so the key is input too.
		if addr := p.AfterAddr(pg); text != "" && addr.IsValid() == (p.Err != nil) {
			t.Fatalf("the key %q gives %v and %v", text, addr, p.Err)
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
