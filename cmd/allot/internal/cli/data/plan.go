package data

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"connectrpc.com/connect"
	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/allot-ipam/allot/cmd/allot/internal/cli/bind"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/clierr"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/render"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/session"
	"github.com/allot-ipam/allot/cmd/allot/internal/converge"
	"github.com/allot-ipam/allot/cmd/allot/internal/planfile"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
	"github.com/allot-ipam/allot/rpc/textfile"
)

// planner is what plan and apply share.
type planner struct {
	*session.Session
	cmd      *cobra.Command
	paths    []string
	encoding textfile.Encoding
	options  converge.Options
}

func newPlanner(s *session.Session, cmd *cobra.Command) *planner {
	p := &planner{Session: s, cmd: session.Calls(cmd, "tenant")}
	cmd.Flags().StringArrayVarP(&p.paths, "file", "f", nil, "a YAML `file`, a folder of them, or - for standard input; repeat the flag")
	cmd.Flags().BoolVar(&p.options.TakeOver, "take-over", false, "make these files the owner of what they list and another name manages")
	bind.Encoding(cmd, &p.encoding)
	bind.RefuseVariables(cmd, "file", "take-over")
	return p
}

func (p *planner) read() (*planfile.Plan, error) {
	if len(p.paths) == 0 || slices.Contains(p.paths, "") {
		return nil, clierr.Usagef("name the plan's files or their folder with -f")
	}
	return planfile.Read(p.paths, p.cmd.InOrStdin(), &p.encoding)
}

func (p *planner) tenant(ctx context.Context, c *client.Client) (string, *allotv1.ResponseHeader, error) {
	identity, err := session.WithTimeout(p.Session, c.GetIdentity)(ctx, &allotv1.GetIdentityRequest{})
	return cmp.Or(p.Config.Tenant, identity.GetTenant(), "default"), identity.GetHeader(), err
}

func (p *planner) compare(ctx context.Context, c *client.Client, plan *planfile.Plan) (*converge.Proposal, error) {
	tenant, _, err := p.tenant(ctx, c)
	if err != nil {
		return nil, err
	}
	proposal, err := converge.Compare(ctx, c, plan, p.options)
	if err != nil {
		return nil, inOwnWords(err)
	}
	proposal.Tenant = tenant
	return proposal, nil
}

// inOwnWords names the record that was refused, in place of its step.
func inOwnWords(err error) error {
	refusal, ok := errors.AsType[*converge.RefusalError](err)
	if !ok {
		return err
	}
	message := stepPrefix.ReplaceAllString(client.Message(refusal.Err), "")
	if connect.CodeOf(refusal.Err) == connect.CodeAborted {
		message = "it has changed since the plan was made; make the plan again"
	}
	return clierr.Reword(refusal.Err, "%s: %s", render.Cell(refusal.About), message)
}

var stepPrefix = regexp.MustCompile(`^step \d+ of \d+[^:]*: `)

// differsError ends a plan with --exit-code.
type differsError struct{}

func (differsError) Error() string   { return "the cluster differs from the plan" }
func (differsError) ExitStatus() int { return 4 }

func PlanCommand(s *session.Session) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan -f PATH",
		Short: "Show how the cluster differs from a plan in YAML",
		Long: `Show what "allot apply --prune" would create, change, rename and delete, and change nothing.

"allot export --format yaml" writes a plan to begin with. -o markdown suits a pull request.`,
		Example: `  allot plan -f plan/ --exit-code
  allot plan -f plan/ --out reviewed.json -o markdown`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return clierr.Usagef("write -f before %q", args[0])
			}
			return nil
		},
	}
	p, flags := newPlanner(s, cmd), cmd.Flags()
	flags.BoolVar(&p.options.Prune, "prune", true, "include the deletion of what the files own and no longer list")
	exitCode := flags.Bool("exit-code", false, "exit with 4 if there is any difference")
	out := flags.String("out", "", "save the changes, for \"allot apply\" of this `file`")
	schema := flags.Bool("schema", false, "only print the JSON Schema of the files")
	bind.RefuseVariables(cmd, "prune", "out", "schema")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *schema {
			return render.WriteJSON(cmd.OutOrStdout(), planfile.Schema())
		}
		plan, err := p.read()
		if err != nil {
			return err
		}
		return s.Run(cmd, func(ctx context.Context, c *client.Client) error {
			proposal, err := p.compare(ctx, c, plan)
			if err == nil && *out != "" {
				err = save(proposal, *out)
			}
			if err != nil {
				return err
			}
			if err := p.show(proposal); err != nil || !*exitCode || len(proposal.Changes) == 0 {
				return err
			}
			return differsError{}
		})
	}
	return session.TakesMarkdown(cmd)
}

func save(proposal *converge.Proposal, path string) error {
	data, err := proposal.Save()
	if err != nil {
		return err
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is a directory, a pipe or a device: name a plain file", path)
	}
	if isYAML(path) {
		return clierr.Usagef("--out %s would pass for a file of the plan, or replace one: give it a name that ends in .json", path)
	}
	return renameio.WriteFile(path, data, 0o600, renameio.WithTempDir(filepath.Dir(path)))
}

func (p *planner) show(proposal *converge.Proposal) error {
	if p.JSON() {
		return render.WriteJSON(p.cmd.OutOrStdout(), proposal)
	}
	w := bufio.NewWriter(p.cmd.OutOrStdout())
	if p.Markdown() {
		writeMarkdown(w, proposal)
	} else {
		writeChanges(w, proposal)
		fmt.Fprintln(w, strings.Join(summary(proposal), "\n"))
	}
	return w.Flush()
}

var signs = map[converge.Action]string{converge.Create: "+", converge.Update: "~", converge.Rename: ">", converge.Delete: "-"}

// writeChanges begins every line with a sign or a space, so that no value can pose as anything else.
func writeChanges(w *bufio.Writer, proposal *converge.Proposal) {
	text := func(value *string) string {
		if value == nil {
			return "(not set)"
		} else if *value == "" {
			return `""`
		}
		return render.Cell(*value)
	}
	for _, change := range proposal.Changes {
		fmt.Fprintf(w, "%s %s %s", signs[change.Action], change.Action, render.Cell(change.Label()))
		if change.OldName != "" {
			fmt.Fprintf(w, " (was %s)", render.Cell(change.OldName))
		}
		fmt.Fprintln(w)
		for _, field := range change.Fields {
			value := text(field.Old) + " -> " + text(field.New)
			if change.Action == converge.Create || change.Action == converge.Delete {
				value = text(cmp.Or(field.New, field.Old))
			}
			fmt.Fprintf(w, "      %s: %s\n", render.Cell(field.Name), value)
		}
	}
}

// writeMarkdown keeps users' text in a block of code. Each line there is indented too far to end it, or begins with a sign.
func writeMarkdown(w *bufio.Writer, proposal *converge.Proposal) {
	fmt.Fprintln(w, "**"+strings.Join(summary(proposal), "**\n\n**")+"**")
	if len(proposal.Changes) > 0 {
		fmt.Fprintln(w, "\n```diff")
		writeChanges(w, proposal)
		fmt.Fprintln(w, "```")
	}
}

func summary(p *converge.Proposal) []string {
	lines := []string{"No differences."}
	if len(p.Changes) > 0 {
		lines[0] = fmt.Sprintf("Plan: %d to create, %d to change, %d to rename, %d to delete.",
			p.Count(converge.Create), p.Count(converge.Update), p.Count(converge.Rename), p.Count(converge.Delete))
	}
	if p.Adopted > 0 {
		lines = append(lines, fmt.Sprintf("Applying marks %s as managed by these files.", render.Plural(p.Adopted, "more record")))
	}
	if p.Kept > 0 {
		lines = append(lines, fmt.Sprintf("Only --prune deletes the %s that these files no longer list.", render.Plural(p.Kept, "record")))
	}
	if p.Unchecked > 0 {
		lines = append(lines,
			fmt.Sprintf("It takes several transactions, so the last %s could not be tried.", render.Plural(p.Unchecked, "write")))
	}
	return lines
}
