package data

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/allot-ipam/allot/cmd/allot/internal/cli/bind"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/clierr"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/render"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/session"
	"github.com/allot-ipam/allot/cmd/allot/internal/converge"
	"github.com/allot-ipam/allot/rpc/client"
)

type applier struct {
	*planner
	yes, dryRun bool
	comment     string
}

func ApplyCommand(s *session.Session) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "apply [FILE]",
		Short: "Make the cluster agree with a plan in YAML",
		Long: `Make the cluster agree with the plan of -f, in one transaction that "allot undo" takes back.

A field that the files leave out goes back to its default. FILE is one of "allot plan --out":
exactly its changes are made, or none if one of their records has changed since.`,
		Example: `  allot apply -f plan/ --prune
  allot apply reviewed.json`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 1 || len(args) == 1 && (cmd.Flags().Changed("file") || cmd.Flags().Changed("take-over")) {
				return clierr.Usagef("give either one FILE of \"allot plan --out\", or -f before each path of a plan")
			}
			return nil
		},
	}
	a, flags := &applier{planner: newPlanner(s, cmd)}, cmd.Flags()
	flags.BoolVar(&a.options.Prune, "prune", false, "delete what the files own and no longer list; never what has other holders")
	flags.BoolVarP(&a.yes, "yes", "y", false, "do not ask first")
	flags.BoolVar(&a.dryRun, "dry-run", false, "only show what would change")
	bind.Comment(cmd, &a.comment)
	bind.RefuseVariables(cmd, "prune", "yes")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if len(args) == 1 {
			return a.applySaved(args[0])
		}
		plan, err := a.read()
		if err != nil {
			return err
		}
		return s.Run(cmd, func(ctx context.Context, c *client.Client) error {
			proposal, err := a.compare(ctx, c, plan)
			if err != nil {
				return err
			}
			return a.apply(ctx, c, proposal)
		})
	}
	return cmd
}

func (a *applier) applySaved(path string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	proposal, err := converge.Load(data)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	} else if deletes := proposal.Count(converge.Delete); deletes > 0 && !a.options.Prune {
		return clierr.Usagef("%s deletes %s: add --prune, or make it again with \"allot plan --prune=false\"", path,
			render.Plural(deletes, "record"))
	}
	a.yes = true // It has been reviewed.
	return a.Run(a.cmd, func(ctx context.Context, c *client.Client) error {
		tenant, header, err := a.tenant(ctx, c)
		if err != nil {
			return err
		} else if tenant != proposal.Tenant || header.GetClusterId() != proposal.ClusterID {
			return fmt.Errorf("%s is for tenant %s of cluster %s, and this is tenant %s of cluster %s: check --tenant and --server",
				path, render.Cell(proposal.Tenant), render.Cell(proposal.ClusterID), tenant, header.GetClusterId())
		}
		if err := proposal.Try(ctx, c); err != nil {
			return inOwnWords(err)
		}
		return a.apply(ctx, c, proposal)
	})
}

func (a *applier) apply(ctx context.Context, c *client.Client, proposal *converge.Proposal) (err error) {
	stderr := a.cmd.ErrOrStderr()
	if !a.JSON() {
		if err := a.show(proposal); err != nil {
			return err
		}
	}
	var ids []string
	switch {
	case a.dryRun:
		fmt.Fprintln(stderr, "Dry run: nothing was changed.")
	case !proposal.IsEmpty():
		if err := a.confirm(ctx); err != nil {
			return err
		}
		ids, err = proposal.Apply(ctx, c, a.comment)
	}
	var undo []string
	for _, id := range slices.Backward(ids) {
		undo = append(undo, "allot undo --request-id "+id)
	}
	switch {
	case err != nil && len(ids) > 0:
		return clierr.Partial(clierr.Reword(err, "%s\nPart of the plan is applied. Apply its files again to finish, or take it back: %s",
			inOwnWords(err), strings.Join(undo, "; ")))
	case client.MaybeApplied(err): // The usual hint names a flag that this command lacks.
		return clierr.Partial(clierr.Reword(err, "%s\nThe plan may have been applied. \"allot plan\" shows whether", client.Message(err)))
	case err != nil:
		return inOwnWords(err)
	case a.JSON():
		return render.WriteJSON(a.cmd.OutOrStdout(), struct {
			*converge.Proposal
			RequestIDs []string `json:"requestIds,omitempty"`
		}{proposal, ids})
	case len(ids) > 0:
		fmt.Fprintf(stderr, "Applied. To take it back: %s\n", strings.Join(undo, "; "))
	}
	return nil
}

func (a *applier) confirm(ctx context.Context) error {
	if a.yes {
		return nil
	}
	if file, ok := a.cmd.InOrStdin().(*os.File); !ok || !render.IsTerminal(file) || a.JSON() || slices.Contains(a.paths, "-") {
		return clierr.Usagef("nothing was changed, since there is no terminal to ask at: add --yes")
	}
	fmt.Fprint(a.cmd.ErrOrStderr(), "Apply this? Type yes: ")
	answer := make(chan string, 1)
	go func() { // A read cannot be interrupted, so it is left behind.
		line, _ := bufio.NewReader(a.cmd.InOrStdin()).ReadString('\n')
		answer <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case line := <-answer:
		if line == "yes" || line == "y" {
			return nil
		}
	case <-ctx.Done():
	}
	return errors.New("nothing was changed")
}
