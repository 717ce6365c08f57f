package provider

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"google.golang.org/protobuf/reflect/protoreflect"
)

var update = flag.Bool("update", false, "rewrite the reference")

func TestSchemasAreValid(t *testing.T) {
	reply, err := providerserver.NewProtocol6(New())().GetProviderSchema(t.Context(), &tfprotov6.GetProviderSchemaRequest{})
	if err != nil {
		t.Fatal(err)
	}
	for _, problem := range reply.Diagnostics {
		t.Error(problem.Summary, problem.Detail)
	}
	if len(reply.ResourceSchemas) != len(kinds()) || len(reply.DataSourceSchemas) != len(queries()) {
		t.Errorf("there are %d resources and %d data sources", len(reply.ResourceSchemas), len(reply.DataSourceSchemas))
	}
}

func TestReference(t *testing.T) {
	const path = "../../../../docs/reference/terraform.md"
	var page strings.Builder
	section := func(title, doc string, attributes []attribute) {
		fmt.Fprintf(&page, "\n%s\n\n%s\n\n| Attribute | Type | Use | Meaning |\n|---|---|---|---|\n", title, doc)
		rows(&page, "", attributes)
	}
	page.WriteString("# Terraform provider reference\n\n`make generate` writes this page. " +
		"[The guide](../terraform.md) explains the provider.\n" +
		"A *chosen* attribute may be left to the cluster. One *for creation* is not read back.\n")
	section("## Provider", "Each is also a variable: `ca_file` is `ALLOT_CA_FILE`.", settings)
	page.WriteString("\n## Resources\n")
	for _, k := range kinds() {
		section("### allot_"+k.name, fmt.Sprintf("%s Import id: `%s`.", k.doc, strings.ToUpper(strings.Join(k.key, ","))), k.attributes)
	}
	page.WriteString("\n## Data sources\n")
	for _, q := range queries() {
		section("### data.allot_"+q.name, q.doc, q.attributes())
	}
	if *update {
		if err := os.WriteFile(path, []byte(page.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if have, err := os.ReadFile(path); err != nil || string(have) != page.String() {
		t.Errorf("%s is not current (%v): run 'make generate'", path, err)
	}
}

var uses = map[mode]string{optional: "optional", required: "required", chosen: "chosen", input: "for creation", output: "result"}

func rows(page *strings.Builder, prefix string, attributes []attribute) {
	for _, a := range attributes {
		use := uses[a.mode]
		if a.fixed && a.inPlace != nil {
			use += ", may replace"
		} else if a.fixed {
			use += ", replaces"
		}
		if a.sensitive {
			use += ", sensitive"
		}
		fmt.Fprintf(page, "| `%s%s` | %s | %s | %s |\n", prefix, a.name, typeName(a.field), use, a.description())
		if nested(a.field) && a.mode != output {
			rows(page, prefix+a.name+".", attributesOf(a.field.Message(), ""))
		}
	}
}

func typeName(field protoreflect.FieldDescriptor) string {
	name := "string"
	switch {
	case field == nil:
		return name
	case field.IsMap():
		return "map of " + typeName(field.MapValue())
	case nested(field):
		name = fmt.Sprintf("[%s](api.md#%s)", field.Message().Name(), strings.ToLower(string(field.Message().Name())))
	case field.Kind() == protoreflect.BoolKind:
		name = "bool"
	case strings.Contains(field.Kind().String(), "int"):
		name = "number"
	}
	if field.IsList() {
		return "list of " + name
	}
	return name
}
