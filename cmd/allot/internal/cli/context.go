package cli

import (
	"cmp"
	"encoding/pem"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/allot-ipam/allot/cmd/allot/internal/contexts"
	"github.com/allot-ipam/allot/rpc/client"
)

func (a *app) contextCommands() *cobra.Command {
	set := a.contextChange("set NAME", "Save the given connection flags as a context, or change them in one", a.setContext)
	set.Long = set.Short + `.

It takes --server, --ca-file, --token-file, --insecure-token, --tenant, --space and
--cluster-id from the command line alone, and an empty value removes one. The two
files are copied. The first context becomes the current one.`
	set.Example = "  allot context set prod --server n1:7420,n2:7420,n3:7420 --ca-file ca.pem --token-file admin.token"
	takes(set, "server", "ca-file", "token-file", "insecure-token", "tenant", "space", "cluster-id", "output")
	set.PersistentPreRunE = func(*cobra.Command, []string) error { return nil } // No variable is saved unasked.

	return group("context", "Keep servers and credentials under a name", set,
		a.contextChange("use NAME", `Make a context the current one; "none" is none`, useContext),
		a.contextChange("delete NAME", "Forget a context; its token stays valid", deleteContext),
		takes(&cobra.Command{Use: "list", Short: "List the contexts", Args: positions{}.check, RunE: a.listContexts}, "output"),
		takes(&cobra.Command{
			Use: "get [NAME]", Short: "Show a context, or else the one in use, without its token",
			Args: positions{{field: &field{name: "name"}, optional: true}}.check, ValidArgsFunction: contextNames, RunE: a.showContext,
		}, "context", "output"),
	)
}

// contextChange returns a command that edits the file, and then shows the context
// as JSON, or the sentence that change returns.
func (a *app) contextChange(use, short string, change func(f *contexts.File, name string) (string, error)) *cobra.Command {
	return takes(&cobra.Command{
		Use: use, Short: short, Args: positions{{field: &field{name: "name"}}}.check, ValidArgsFunction: contextNames,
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
			return a.printValue(cmd, view, sentence("%s", done))
		},
	}, "output")
}

func (a *app) setContext(f *contexts.File, name string) (string, error) {
	if err := contexts.CheckName(name); err != nil {
		return "", usageError{err}
	}
	c, exists := f.Contexts[name]
	if a.flags.Changed("server") {
		c.Servers = a.config.Endpoints
	} else if !exists {
		return "", usagef("a new context needs --server")
	}
	if a.flags.Changed("insecure-token") {
		c.InsecureToken = a.config.InsecureToken
	}
	for _, setting := range []struct {
		flag  string
		value *string
		read  func(path string) (string, error)
	}{
		{"tenant", &c.Tenant, nil}, {"space", &c.Space, nil}, {"cluster-id", &c.ClusterID, nil},
		{"ca-file", &c.CA, readCertificates}, {"token-file", &c.Token, client.ReadToken},
	} {
		flag := a.flags.Lookup(setting.flag)
		if !flag.Changed {
			continue
		}
		if *setting.value = flag.Value.String(); setting.read != nil && *setting.value != "" {
			var err error
			if *setting.value, err = setting.read(*setting.value); err != nil {
				return "", usageError{err}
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
		return usagef("the CA: %w", err)
	}
	c, err := newClient(client.Config{
		Endpoints: saved.Servers, TLS: secure, Token: saved.Token, InsecureToken: saved.InsecureToken, ClusterID: saved.ClusterID,
	})
	if err == nil {
		c.Close()
	}
	return err
}

// readCertificates leaves out all else that a PEM file may hold, such as a key.
func readCertificates(path string) (string, error) {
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

func (a *app) listContexts(cmd *cobra.Command, _ []string) error {
	f, err := contexts.Load()
	if err != nil {
		return err
	}
	views := []contextView{}
	for _, name := range slices.Sorted(maps.Keys(f.Contexts)) {
		views = append(views, viewContext(f, name))
	}
	return a.printValue(cmd, map[string]any{"contexts": views}, columns("NAME CURRENT SERVERS CA TOKEN TENANT SPACE", views, func(v contextView) []any {
		return []any{v.Name, v.Current, v.Servers, v.HasCA, v.HasToken, v.Tenant, v.Space}
	}))
}

func (a *app) showContext(cmd *cobra.Command, args []string) error {
	if len(args) > 0 && a.wasTyped("context") {
		return usagef("NAME is given twice: drop the argument or --context")
	}
	f, err := contexts.Load()
	if err != nil {
		return err
	}
	name := cmp.Or(a.context, f.Current, contexts.None)
	if len(args) > 0 {
		name = args[0]
	} else if name == contexts.None {
		return usagef("no context is in use: name one")
	}
	if _, err := f.Get(name); err != nil {
		return err
	}
	v := viewContext(f, name)
	return a.printValue(cmd, v, properties([]property{
		{"Name", v.Name}, {"Current", v.Current}, {"Servers", v.Servers}, {"CA", v.HasCA}, {"Token", v.HasToken},
		{"Insecure token", ifSet(v.InsecureToken)}, {"Tenant", v.Tenant}, {"Space", v.Space}, {"Cluster id", v.ClusterID},
	}))
}

func contextNames(*cobra.Command, []string, string) (names []string, _ cobra.ShellCompDirective) {
	if f, err := contexts.Load(); err == nil {
		names = slices.Sorted(maps.Keys(f.Contexts))
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
