package main

import (
	"google.golang.org/protobuf/compiler/protogen"
	"google.golang.org/protobuf/reflect/protoreflect"
)

func (g generator) decode(m *protogen.Message) {
	g.line("\nfunc read%s(b []byte, m *%s) bool {\nr := reader{data: b}\nfor r.more() {\nswitch r.varint() {", suffix(m), m.GoIdent)
	for _, f := range handled(m) {
		g.line("case %d:", tagOf(f))
		g.readField(f)
	}
	g.line("default:\nreturn false\n}\n}\nreturn !r.failed\n}")
}

// readField gives up on a message that comes twice, since the two would have to be merged.
func (g generator) readField(f *protogen.Field) {
	switch field := "m." + f.GoName; {
	case f.Desc.IsMap():
		g.line("end := r.beginEntry()\nkey := r.text()\nr.require(r.varint() == %d)", tagOf(f.Message.Fields[1]))
		g.readValue(f.Message.Fields[1])
		g.line("r.require(r.at == end)\nput(&%s, key, value)", field)
	case inOneof(f):
		g.line("both := new(struct {\none %s\nvalue %s\n})", f.GoIdent, f.Message.GoIdent)
		g.line("r.require(m.%s == nil && read%s(r.bytes(), &both.value))", f.Oneof.GoName, suffix(f.Message))
		g.line("both.one.%s, m.%s = &both.value, &both.one", f.GoName, f.Oneof.GoName)
	case f.Desc.IsList():
		g.readValue(f)
		g.line("%s = append(%[1]s, value)", field)
	case f.Message != nil:
		g.readValue(f)
		g.line("r.require(%s == nil)\n%[1]s = value", field)
	case f.Desc.HasPresence():
		g.line("%s = new(r.text())", field)
	case f.Enum != nil:
		g.line("%s = %s(r.varint())", field, f.Enum.GoIdent)
	case f.Desc.Kind() == protoreflect.BoolKind:
		g.line("%s = r.varint() != 0", field)
	case isNumber(f):
		g.line("%s = %s(r.varint())", field, f.Desc.Kind())
	default:
		g.line("%s = r.text()", field)
	}
}

// readValue declares value, as a message or a string.
func (g generator) readValue(f *protogen.Field) {
	if f.Message == nil {
		g.line("value := r.text()")
		return
	}
	g.line("value := new(%s)\nr.require(read%s(r.bytes(), value))", f.Message.GoIdent, suffix(f.Message))
}
