package main

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/compiler/protogen"
)

// readRoles reads the server's table of rules. It is parsed and not imported, since the
// server does not compile between a change of the schema and the run of this plugin.
func readRoles(path string, services []*protogen.Service) (map[string]string, error) {
	file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
	if err != nil {
		return nil, err
	}
	roles := map[string]string{}
	for node := range ast.Preorder(file) {
		byRole, ok := node.(*ast.KeyValueExpr)
		if !ok || selected(byRole.Key) == "" {
			continue
		}
		for _, element := range elements(byRole.Value) {
			if byService, ok := element.(*ast.KeyValueExpr); ok {
				for _, method := range elements(byService.Value) {
					roles[literal(byService.Key)+"."+literal(method)] = words(selected(byRole.Key), "-")
				}
			}
		}
	}
	for _, service := range services {
		for _, method := range service.Methods {
			if roles[callName(method)] == "" {
				return nil, fmt.Errorf("rpc/%s gives %s no role", path, callName(method))
			}
		}
	}
	return roles, nil
}

// stateCodes has the wire's names for those codes of package fsm that it spells otherwise.
var stateCodes = map[string]string{
	"invalid": "invalid_argument", "exists": "already_exists", "exhausted": "resource_exhausted",
	"precondition": "failed_precondition", "denied": "permission_denied", "too_old": "out_of_range",
}

var reasonForm = regexp.MustCompile(`^[A-Z]+(_[A-Z]+)*$`)

// readReasons finds each place in some packages where a code is followed by a literal
// reason, as in refuse(Exists, "OVERLAP", ...), and returns the reasons by code.
func readReasons(dirs ...string) (map[string][]string, error) {
	// These reach their errors through a variable. KIND_NOT_FOUND stands for all of its form.
	reasons := map[string][]string{
		"invalid_argument":    {"MALFORMED"},
		"not_found":           {"KIND_NOT_FOUND", "MEMBER_NOT_FOUND"},
		"failed_precondition": {"MEMBER_UNFIT", "UPGRADE_NEEDED", "WOULD_LOSE_QUORUM"},
	}
	for _, dir := range dirs {
		entries, err := os.ReadDir(dir)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if filepath.Ext(entry.Name()) != ".go" || strings.HasSuffix(entry.Name(), "_test.go") {
				continue
			}
			file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(dir, entry.Name()), nil, parser.SkipObjectResolution)
			if err != nil {
				return nil, err
			}
			for node := range ast.Preorder(file) {
				code, reason := codeAndReason(node)
				if slices.Contains(codes(), code) && reasonForm.MatchString(reason) && !strings.HasSuffix(reason, "_NOT_FOUND") {
					reasons[code] = append(reasons[code], reason)
				}
			}
		}
	}
	for code, found := range reasons {
		slices.Sort(found)
		reasons[code] = slices.Compact(found)
	}
	return reasons, nil
}

// codeAndReason reads the first two arguments of a call, or the first two fields of a literal.
func codeAndReason(node ast.Node) (code, reason string) {
	var parts []ast.Expr
	switch node := node.(type) {
	case *ast.CallExpr:
		parts = node.Args
	case *ast.CompositeLit:
		for _, element := range node.Elts {
			if field, ok := element.(*ast.KeyValueExpr); ok {
				parts = append(parts, field.Value)
			}
		}
	}
	if len(parts) < 2 {
		return "", ""
	}
	name := selected(parts[0])
	if local, ok := parts[0].(*ast.Ident); ok {
		name = local.Name
	}
	code = words(strings.TrimPrefix(name, "Code"), "_")
	return cmp.Or(stateCodes[code], code), literal(parts[1])
}

func codes() (names []string) {
	for code := connect.CodeCanceled; code <= connect.CodeUnauthenticated; code++ {
		names = append(names, code.String())
	}
	return names
}

func elements(e ast.Expr) []ast.Expr {
	if composite, ok := e.(*ast.CompositeLit); ok {
		return composite.Elts
	}
	return nil
}

// selected returns the Name of pkg.Name, and "" for any other expression.
func selected(e ast.Expr) string {
	if selector, ok := e.(*ast.SelectorExpr); ok {
		return selector.Sel.Name
	}
	return ""
}

// literal returns the value of a string literal, and "" for any other expression.
func literal(e ast.Expr) (value string) {
	if basic, ok := e.(*ast.BasicLit); ok && basic.Kind == token.STRING {
		value, _ = strconv.Unquote(basic.Value) // The parser has checked it.
	}
	return value
}

var wordStart = regexp.MustCompile(`\B[A-Z]`)

// words turns TenantAdmin into tenant-admin.
func words(name, separator string) string {
	return strings.ToLower(wordStart.ReplaceAllString(name, separator+"$0"))
}
