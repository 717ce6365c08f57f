package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"regexp"
	"strconv"
	"strings"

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
