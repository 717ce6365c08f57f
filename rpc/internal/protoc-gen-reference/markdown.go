package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"google.golang.org/protobuf/compiler/protogen"
)

const preface = `# API reference

[The API](../api.md) explains the protocol, and [openapi.yaml](../openapi.yaml) describes it for tools. Fields have their JSON
names here. In JSON a ~uint64~ is a string, a ~duration~ is seconds as in ~"3600s"~, a ~timestamp~ is RFC 3339, a ~fieldmask~ is
names separated by commas, and ~bytes~ are base64. A call needs the role shown, or a [higher one](#role). Reads also work by GET.

[Calls](#calls) · [Common fields](#common-fields) · [Errors](#errors) · [Messages](#messages) · [Enums](#enums)
`

// The schema numbers the fields that many requests share from here on.
const firstCommonField = 100

// page is reference/api.md while it is being written.
type page struct {
	io.Writer
	*api
	// calls has the call of each request and reply, in whose section it is described.
	calls map[*protogen.Message]*protogen.Method
	// common has the usual form of each common field, in order of appearance.
	common  []*protogen.Field
	anchors map[string]bool
	err     error
}

func (a *api) writeMarkdown(w io.Writer) error {
	p := &page{Writer: w, api: a, calls: map[*protogen.Message]*protogen.Method{}, anchors: map[string]bool{}, common: a.commonFields()}
	fmt.Fprintf(p, "<!-- %s -->\n\n%s", notice, strings.ReplaceAll(preface, "~", "`"))

	p.heading(2, "Calls", "")
	p.table("Service", "Calls")
	for _, service := range a.services {
		var links []string
		for _, method := range service.Methods {
			p.calls[method.Input], p.calls[method.Output] = method, method
			links = append(links, link(method.GoName, method.GoName))
		}
		p.row(link(service.GoName, service.GoName), strings.Join(links, ", "))
	}

	p.heading(2, "Common fields", "Every reply has a `header`. Each request names those of the others that it takes.")
	p.fields("Field", p.common)

	p.heading(2, "Errors", "The `reason` of an [ErrorDetail](#errordetail) is one of these. "+
		"[The API](../api.md#errors) says how to read an error.")
	p.table("Reason", "Code", "When")
	for _, r := range a.reasons {
		p.row("`"+r.value+"`", "`"+strings.Join(r.codes, "`, `")+"`", r.meaning)
	}

	for _, service := range a.services {
		p.heading(2, service.GoName, prose(service.Comments))
		for _, method := range service.Methods {
			p.call(method)
		}
	}
	p.heading(2, "Messages", "")
	for _, message := range a.messages {
		if p.calls[message] == nil {
			p.heading(3, message.GoIdent.GoName, prose(message.Comments)+oneofs(message))
			p.fields("Field", message.Fields)
		}
	}
	p.heading(2, "Enums", "")
	for _, enum := range a.enums {
		p.heading(3, enum.GoIdent.GoName, prose(enum.Comments))
		p.table("Value", "Meaning")
		for _, value := range enum.Values {
			p.row("`"+string(value.Desc.Name())+"`", prose(value.Comments))
		}
	}
	return p.err
}

// commonFields returns, for each name of a common field, one that has the most frequent comment.
func (a *api) commonFields() (common []*protogen.Field) {
	counts, position := map[string]int{}, map[string]int{}
	for _, message := range a.messages {
		for _, field := range message.Fields {
			if field.Desc.Number() < firstCommonField && field.GoName != "Header" {
				continue
			}
			counts[wording(field)]++
			if i, seen := position[field.GoName]; !seen {
				position[field.GoName], common = len(common), append(common, field)
			} else if counts[wording(field)] > counts[wording(common[i])] {
				common[i] = field
			}
		}
	}
	return common
}

func wording(field *protogen.Field) string { return field.GoName + " " + prose(field.Comments) }

func (p *page) call(method *protogen.Method) {
	kind := "write"
	if isRead(method) {
		kind = "read"
	}
	if method.Desc.IsStreamingServer() {
		kind = "server stream"
	}
	p.heading(3, method.GoName, fmt.Sprintf("`/%s/%s` · %s · role `%s`\n\n%s",
		method.Parent.Desc.FullName(), method.Desc.Name(), kind, role(method), prose(method.Comments)))
	p.body("Request", method.Input)
	p.body("Reply", method.Output)
}

// body describes a request or a reply, with the common fields by name alone.
func (p *page) body(title string, message *protogen.Message) {
	var own []*protogen.Field
	var common []string
	for _, field := range message.Fields {
		switch {
		case !slices.ContainsFunc(p.common, func(usual *protogen.Field) bool { return wording(usual) == wording(field) }):
			own = append(own, field)
		case field.GoName != "Header":
			common = append(common, "`"+field.Desc.JSONName()+"`")
		}
	}
	fmt.Fprint(p, "\n", prose(message.Comments), oneofs(message))
	if common != nil {
		fmt.Fprintf(p, " Common fields: %s.", strings.Join(common, ", "))
	}
	fmt.Fprintln(p)
	p.fields(title, own)
}

func (p *page) fields(title string, fields []*protogen.Field) {
	if len(fields) > 0 {
		p.table(title, "Type", "Meaning")
	}
	for _, field := range fields {
		p.row("`"+field.Desc.JSONName()+"`", p.typeOf(field), prose(field.Comments))
	}
}

func (p *page) typeOf(field *protogen.Field) string {
	value := valueOf(field)
	name := value.Desc.Kind().String()
	switch message := value.Message; {
	case value.Enum != nil:
		name = link(value.Enum.GoIdent.GoName, value.Enum.GoIdent.GoName)
	case message == nil:
	case message.Desc.FullName().Parent() == "google.protobuf":
		name = strings.ToLower(message.GoIdent.GoName)
	case p.calls[message] != nil:
		name = link(message.GoIdent.GoName, p.calls[message].GoName)
	default:
		name = link(message.GoIdent.GoName, message.GoIdent.GoName)
	}
	switch {
	case field.Desc.IsMap():
		return "map of " + name
	case field.Desc.IsList():
		return "list of " + name
	case field.Desc.HasOptionalKeyword():
		return "optional " + name
	}
	return name
}

func link(text, heading string) string { return "[" + text + "](#" + strings.ToLower(heading) + ")" }

func (p *page) heading(level int, title, text string) {
	if p.anchors[strings.ToLower(title)] {
		p.err = errors.Join(p.err, fmt.Errorf("two sections of the reference are called %s, so links would miss one", title))
	}
	p.anchors[strings.ToLower(title)] = true
	fmt.Fprintf(p, "\n%s %s\n", strings.Repeat("#", level), title)
	if text != "" {
		fmt.Fprintf(p, "\n%s\n", text)
	}
}

func (p *page) table(headings ...string) {
	fmt.Fprintln(p)
	p.row(headings...)
	fmt.Fprintln(p, "|"+strings.Repeat("---|", len(headings)))
}

var cellEscapes = strings.NewReplacer("|", `\|`, "<", "&lt;")

func (p *page) row(cells ...string) {
	for _, cell := range cells {
		fmt.Fprint(p, strings.TrimRight("| "+cellEscapes.Replace(cell), " "), " ")
	}
	fmt.Fprintln(p, "|")
}
