package importfile

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// This file reads the XML of Export-DhcpServer, whose elements are named as the columns of Export-Csv are.

const maxWindowsDepth = 32

var (
	windowsXMLStart = regexp.MustCompile(`^\s*(<\?xml[^>]*>\s*)?(<!--(?s:.*?)-->\s*)*<DHCPServer[\s>]`)
	// controlEscape is what Windows writes for a stray byte in a client's name, though XML forbids it.
	controlEscape = regexp.MustCompile(`&#x(0?[0-8BCEFbcef]|1[0-9A-Fa-f]);`)
)

type windowsElement struct {
	// name is folded as a title.
	name     string
	text     []byte
	line     int
	children []*windowsElement
}

func parseWindowsXML(text string) (*windowsElement, error) {
	decoder := xml.NewDecoder(strings.NewReader(controlEscape.ReplaceAllString(text, "")))
	decoder.CharsetReader = func(_ string, decoded io.Reader) (io.Reader, error) { return decoded, nil }
	open, names := []*windowsElement{{}}, map[string]string{}
	for {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return open[0], nil
		} else if err != nil {
			return nil, fmt.Errorf("%w; export it again", err)
		}
		switch parent := open[len(open)-1]; token := token.(type) {
		case xml.StartElement:
			if len(open) > maxWindowsDepth {
				return nil, fmt.Errorf("its elements are nested more than %d deep, which is the limit", maxWindowsDepth)
			}
			if names[token.Name.Local] == "" {
				names[token.Name.Local] = foldTitle(token.Name.Local)
			}
			e := &windowsElement{name: names[token.Name.Local]}
			e.line, _ = decoder.InputPos()
			parent.children, open = append(parent.children, e), append(open, e)
		case xml.EndElement:
			open = open[:len(open)-1]
		case xml.CharData:
			if len(parent.children) == 0 {
				parent.text = append(parent.text, token...)
			}
		}
	}
}

func (e *windowsElement) named(name string) (found []*windowsElement) {
	for _, child := range e.children {
		if child.name == name {
			found = append(found, child)
		}
	}
	return found
}

// items returns the elements in a list, such as the scopes in Scopes.
func (e *windowsElement) items(list string) (found []*windowsElement) {
	for _, child := range e.named(list) {
		found = append(found, child.children...)
	}
	return found
}

// cell joins the texts of an element that is repeated.
func (e *windowsElement) cell(names ...string) string {
	for _, name := range names {
		var texts []string
		for _, child := range e.named(name) {
			texts = append(texts, trim(string(child.text)))
		}
		if text := strings.Join(texts, ","); text != "" {
			return text
		}
	}
	return ""
}

func (s *recordSet) readWindowsXML(text string) error {
	root, err := parseWindowsXML(text)
	if err != nil {
		return err
	}
	for _, family := range root.items("dhcpserver") {
		if family.name != "ipv4" && family.name != "ipv6" {
			continue
		}
		is6 := family.name == "ipv6"
		inherited := s.windowsOptionsOf(family, is6, nil)
		for _, e := range family.items("scopes") {
			s.at.Line = e.line
			if c := s.readWindowsScope(e.cell); c != nil {
				c.inherited, c.options = inherited, mergedOptions(c.options, s.windowsOptionsOf(e, is6, c))
				s.readWindowsContents(e, c)
			}
		}
		s.readWindowsContents(family, nil)
		for _, part := range family.children {
			if len(part.children) > 0 && !slices.Contains([]string{"scopes", "optionvalues", "reservations", "leases"}, part.name) {
				s.notes.add("parts of the server's settings that are not used", part.name)
			}
		}
	}
	if s.at.Line = 0; len(s.scopes.all)+len(s.rows)+len(s.leases)+len(s.Problems) == 0 {
		return errors.New("it has no scope of a Windows DHCP server: write it with Export-DhcpServer")
	}
	return nil
}

// windowsOptionsOf returns those for all clients. A router for some of them is withheld, if it lies in c.
func (s *recordSet) windowsOptionsOf(e *windowsElement, is6 bool, c *scope) scopeOptions {
	all := scopeOptions{}
	for _, value := range e.items("optionvalues") {
		s.at.Line = value.line
		if option := s.readWindowsOption(value.cell, value.cell("value"), is6); value.cell("userclass") == "" {
			maps.Copy(all, option)
		} else {
			s.addWindowsRouters(c, option)
		}
	}
	return all
}

func (s *recordSet) addWindowsRouters(c *scope, options scopeOptions) {
	if c != nil && options[scopeRouters] != "" {
		s.scopes.routers = append(s.scopes.routers, scopeRouter{s.at, "", c.prefix.Addr(), options[scopeRouters]})
	}
}

// readWindowsContents takes what lies in a scope, or with c nil beside the scopes.
func (s *recordSet) readWindowsContents(e *windowsElement, c *scope) {
	for _, exclusion := range e.items("exclusionranges") {
		s.at.Line = exclusion.line
		s.readWindowsExclusion(exclusion.cell, "Excluded from DHCP")
	}
	for _, policy := range e.items("policies") {
		if isNo(policy.cell("enabled")) {
			continue
		}
		why := "For the DHCP policy " + policy.cell("name")
		for _, span := range policy.items("ipranges") {
			s.at.Line = span.line
			s.readWindowsExclusion(span.cell, why)
		}
	}
	for _, some := range slices.Concat(e.items("policies"), e.items("reservations")) {
		if options := s.windowsOptionsOf(some, c != nil && c.prefix.Addr().Is6(), c); len(options) > 0 {
			s.addWindowsRouters(c, options)
			s.noteRow("options of a policy or a reservation, which are not used")
		}
	}
	reserved := map[string]bool{}
	for _, client := range slices.Concat(e.items("reservations"), e.items("leases")) {
		// A reservation is listed again among the leases.
		if address := client.cell("ipaddress"); !reserved[address] {
			s.at.Line, reserved[address] = client.line, client.name == "reservation"
			s.readWindowsClient(client.cell)
		}
	}
}
