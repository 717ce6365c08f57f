package session

import (
	"cmp"
	"encoding/pem"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/allot-ipam/allot/cmd/allot/internal/cli/bind"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/clierr"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/render"
	"github.com/allot-ipam/allot/cmd/allot/internal/contexts"
	"github.com/allot-ipam/allot/rpc/client"
)

func (s *Session) ContextCommands() *cobra.Command {
	set := s.contextChange("set NAME", "Save the given connection flags as a context, or change them in one", s.setContext)
	set.Long = set.Short + `.

It takes --server, --ca-file, --token-file, --insecure-token, --tenant, --space and
--cluster-id from the command line alone, and an empty value removes one. The two
files are copied. The first context becomes the current one.`
	set.Example = "  allot context set prod --server n1:7420,n2:7420,n3:7420 --ca-file ca.pem --token-file admin.token"
	Takes(set, "server", "ca-file", "token-file", "insecure-token", "tenant", "space", "cluster-id", "output")
	set.PersistentPreRunE = func(*cobra.Command, []string) error { return nil } // No variable is saved unasked.

	return Group("context", "Keep servers and credentials under a name", set,
		s.contextChange("use NAME", `Make a context the current one; "none" is none`, useContext),
		s.contextChange("delete NAME", "Forget a context; its token stays valid", deleteContext),
		Takes(&cobra.Command{Use: "list", Short: "List the contexts", Args: bind.Args(), RunE: s.listContexts}, "output"),
		Takes(&cobra.Command{
			Use: "get [NAME]", Short: "Show a context, or else the one in use, without its token",
			Args: bind.Args("[NAME]"), ValidArgsFunction: contextNames, RunE: s.showContext,
		}, "context", "output"),
	)
}

// contextChange returns a command that edits the file, and then shows the context
// as JSON, or the sentence that change returns.
func (s *Session) contextChange(use, short string, change func(f *contexts.File, name string) (string, error)) *cobra.Command {
	return Takes(&cobra.Command{
		Use: use, Short: short, Args: bind.Args("NAME"), ValidArgsFunction: contextNames,
		RunE: func(cmd *cobra.Command, args []string) error {
			var done string
			var view contextView
			err := contexts.Update(func(f *contexts.File) (err error) {
				done, err = change(f, args[0])
				view = viewContext(f, args[0])
				return err
			})
			if err != nil {
				return err
			}
			return s.PrintValue(cmd, view, render.Sentence("%s", done))
		},
	}, "output")
}

func (s *Session) setContext(f *contexts.File, name string) (string, error) {
	if err := contexts.CheckName(name); err != nil {
		return "", clierr.Usage(err)
	}
	c, exists := f.Contexts[name]
	if s.flags.Changed("server") {
		c.Servers = s.Config.Endpoints
	} else if !exists {
		return "", clierr.Usagef("a new context needs --server")
	}
	if s.flags.Changed("insecure-token") {
		c.InsecureToken = s.Config.InsecureToken
	}
	for _, setting := range []struct {
		flag  string
		value *string
		read  func(path string) (string, error)
	}{
		{"tenant", &c.Tenant, nil}, {"space", &c.Space, nil}, {"cluster-id", &c.ClusterID, nil},
		{"ca-file", &c.CA, ReadCertificates}, {"token-file", &c.Token, client.ReadToken},
	} {
		flag := s.flags.Lookup(setting.flag)
		if !flag.Changed {
			continue
		}
		if *setting.value = flag.Value.String(); setting.read != nil && *setting.value != "" {
			var err error
			if *setting.value, err = setting.read(*setting.value); err != nil {
				return "", clierr.Usage(err)
			}
		}
	}
	if err := checkContext(c); err != nil {
		return "", err
	}
	if len(f.Contexts) == 0 {
		f.Current = name
	}
	if f.Contexts[name] = c; f.Current != name {
		return fmt.Sprintf(`Saved context %s. "allot context use %[1]s" makes it the current one.`, name), nil
	}
	return fmt.Sprintf("Saved context %s, the current one.", name), nil
}

// checkContext refuses what no later command could use. It calls no server.
func checkContext(saved contexts.Context) error {
	secure, err := trust(saved.CA)
	if err != nil {
		return clierr.Usagef("the CA: %w", err)
	}
	c, err := newClient(client.Config{
		Endpoints: saved.Servers, TLS: secure, Token: saved.Token, InsecureToken: saved.InsecureToken, ClusterID: saved.ClusterID,
	})
	if err == nil {
		c.Close()
	}
	return err
}

// ReadCertificates leaves out all else that a PEM file may hold, such as a key.
func ReadCertificates(path string) (string, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return "", fmt.Errorf("read the CA file: %w", err)
	}
	var certificates []byte
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			certificates = append(certificates, pem.EncodeToMemory(block)...)
		}
	}
	if certificates == nil {
		return "", fmt.Errorf("the CA file %s holds no PEM certificate: give the cluster's ca.pem", path)
	}
	return string(certificates), nil
}

func useContext(f *contexts.File, name string) (string, error) {
	if name == contexts.None {
		f.Current = ""
		return "No context is current.", nil
	}
	_, err := f.Get(name)
	f.Current = name
	return fmt.Sprintf("Context %s is the current one.", name), err
}

func deleteContext(f *contexts.File, name string) (string, error) {
	_, err := f.Get(name)
	if delete(f.Contexts, name); f.Current == name {
		f.Current = ""
	}
	return fmt.Sprintf("Deleted context %s.", name), err
}

// A contextView is all that is ever shown of a context.
type contextView struct {
	Name          string   `json:"name"`
	Current       bool     `json:"current"`
	Servers       []string `json:"servers"`
	HasCA         bool     `json:"hasCa"`
	HasToken      bool     `json:"hasToken"`
	InsecureToken bool     `json:"insecureToken"`
	Tenant        string   `json:"tenant"`
	Space         string   `json:"space"`
	ClusterID     string   `json:"clusterId"`
}

func viewContext(f *contexts.File, name string) contextView {
	c := f.Contexts[name]
	return contextView{
		Name: name, Current: name == f.Current, Servers: c.Servers, HasCA: c.CA != "", HasToken: c.Token != "",
		InsecureToken: c.InsecureToken, Tenant: c.Tenant, Space: c.Space, ClusterID: c.ClusterID,
	}
}

func (s *Session) listContexts(cmd *cobra.Command, _ []string) error {
	f, err := contexts.Load()
	if err != nil {
		return err
	}
	views := []contextView{}
	for _, name := range slices.Sorted(maps.Keys(f.Contexts)) {
		views = append(views, viewContext(f, name))
	}
	t := render.Columns("NAME CURRENT SERVERS CA TOKEN TENANT SPACE", views, func(v contextView) []any {
		return []any{v.Name, v.Current, v.Servers, v.HasCA, v.HasToken, v.Tenant, v.Space}
	})
	return s.PrintValue(cmd, map[string]any{"contexts": views}, t)
}

func (s *Session) showContext(cmd *cobra.Command, args []string) error {
	if len(args) > 0 && s.WasTyped("context") {
		return clierr.Usagef("NAME is given twice: drop the argument or --context")
	}
	f, err := contexts.Load()
	if err != nil {
		return err
	}
	name := cmp.Or(s.context, f.Current, contexts.None)
	if len(args) > 0 {
		name = args[0]
	} else if name == contexts.None {
		return clierr.Usagef("no context is in use: name one")
	}
	if _, err := f.Get(name); err != nil {
		return err
	}
	v := viewContext(f, name)
	return s.PrintValue(cmd, v, render.Properties(
		"Name", v.Name, "Current", v.Current, "Servers", v.Servers, "CA", v.HasCA, "Token", v.HasToken,
		"Insecure token", render.IfSet(v.InsecureToken), "Tenant", v.Tenant, "Space", v.Space, "Cluster id", v.ClusterID,
	))
}

func contextNames(*cobra.Command, []string, string) (names []string, _ cobra.ShellCompDirective) {
	if f, err := contexts.Load(); err == nil {
		names = slices.Sorted(maps.Keys(f.Contexts))
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
