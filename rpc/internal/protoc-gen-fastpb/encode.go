package main

import (
	"google.golang.org/protobuf/compiler/protogen"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
)

func (g generator) size(m *protogen.Message) {
	g.line("\nfunc size%s(m *%s) (n int) {\nif m == nil {\nreturn 0\n}", suffix(m), m.GoIdent)
	var sizeOf func(f *protogen.Field, value string) string
	sizeOf = func(f *protogen.Field, value string) string {
		switch {
		case f.Desc.IsMap():
			return "sizeBytes(2 + sizeBytes(len(key)) + " + sizeOf(f.Message.Fields[1], value) + ")"
		case f.Message != nil:
			return "sizeBytes(size" + suffix(f.Message) + "(" + value + "))"
		case isNumber(f):
			return "sizeVarint(" + varintOf(f, value) + ")"
		}
		return "sizeBytes(len(" + value + "))"
	}
	g.eachValue(m, "return sizeOther(m)", func(f *protogen.Field, value string) {
		g.line("n += %d + %s", protowire.SizeVarint(tagOf(f)), sizeOf(f, value))
	})
	g.line("return n + len(m.ProtoReflect().GetUnknown())\n}")
}

func (g generator) encode(m *protogen.Message) {
	g.line("\nfunc append%s(b []byte, m *%s, failed *bool) []byte {\nif m == nil {\nreturn b\n}", suffix(m), m.GoIdent)
	var write func(f *protogen.Field, value string)
	write = func(f *protogen.Field, value string) {
		switch {
		case f.Desc.IsMap():
			g.line("b = begin(b, %d)\nentry := len(b)", tagOf(f))
			write(f.Message.Fields[0], "key")
			write(f.Message.Fields[1], value)
			g.line("b = end(b, entry)")
		case f.Message != nil:
			g.line("b = begin(b, %d)\nstart := len(b)\nb = end(append%s(b, %s, failed), start)", tagOf(f), suffix(f.Message), value)
		case isNumber(f):
			g.line("b = appendNumber(b, %d, %s)", tagOf(f), varintOf(f, value))
		default:
			g.line("b = appendText(b, %d, %s, failed)", tagOf(f), value)
		}
	}
	g.eachValue(m, "*failed = true", write)
	g.line("return append(b, m.ProtoReflect().GetUnknown()...)\n}")
}

func varintOf(f *protogen.Field, value string) string {
	if f.Desc.Kind() == protoreflect.BoolKind {
		return "1"
	}
	return "uint64(" + value + ")"
}

// eachValue writes the conditions and loops that reach every value which is encoded, and has visit write their bodies.
// The statement other is for the cases of a oneof that are not handled.
func (g generator) eachValue(m *protogen.Message, other string, visit func(f *protogen.Field, value string)) {
	for _, f := range handled(m) {
		value := "m." + f.GoName
		switch {
		case inOneof(f):
			continue
		case f.Desc.IsMap():
			g.line("for key, value := range %s {", value)
			value = "value"
		case f.Desc.IsList():
			g.line("for _, value := range %s {", value)
			value = "value"
		case f.Message != nil:
			g.line("if %s != nil {", value)
		case f.Desc.HasPresence():
			g.line("if %s != nil {", value)
			value = "*" + value
		case f.Desc.Kind() == protoreflect.BoolKind:
			g.line("if %s {", value)
		case isNumber(f):
			g.line("if %s != 0 {", value)
		default:
			g.line(`if %s != "" {`, value)
		}
		visit(f, value)
		g.line("}")
	}
	for _, oneof := range m.Oneofs {
		if oneof.Desc.IsSynthetic() {
			continue
		}
		g.line("switch one := m.%s.(type) {\ncase nil:", oneof.GoName)
		for _, f := range handled(m) {
			if f.Oneof == oneof {
				g.line("case *%s:\nif one != nil {", f.GoIdent)
				visit(f, "one."+f.GoName)
				g.line("}")
			}
		}
		g.line("default:\n%s\n}", other)
	}
}
