package admin

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/allot-ipam/allot/cmd/allot/internal/backups"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/bind"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/clierr"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/render"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/session"
)

// checkPin applies --cluster-id to a file or a directory.
func checkPin(s *session.Session, path, clusterID string) error {
	if pinned := s.Config.ClusterID; pinned != "" && pinned != clusterID {
		return fmt.Errorf("%s is of cluster %s, but --cluster-id is %s", path, render.Cell(clusterID), pinned)
	}
	return nil
}

func restoreCommand(s *session.Session) *cobra.Command {
	var dir, name string
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Make a backup the data directory of a new cluster's first node",
		Long: `Make a backup the data directory of a new cluster's first node.

The whole file is checked first. No server is called, and the directory must be
missing or empty. What happened after the backup is lost, so the new cluster has
another id, and chooses no address until "allot cluster resume".`,
		Example: "  allot snapshot restore allot.backup --data-dir /var/lib/allot --name n1",
		Args:    oneFile,
		RunE: func(cmd *cobra.Command, args []string) error {
			if dir == "" || name == "" {
				return clierr.Usagef("--data-dir and --name are required: give those that the node will be started with")
			}
			b, err := openBackup(s, cmd, args[0])
			if err != nil {
				return err
			}
			o, err := backups.Restore(b, dir, name, time.Now())
			if err != nil {
				return err
			}
			return printOutcome(s, cmd, dir, o)
		},
	}
	cmd.Flags().StringVar(&dir, "data-dir", "", "the new node's `directory`, missing or empty")
	cmd.Flags().StringVar(&name, "name", "", "the new node's name")
	return session.Takes(cmd, session.OfflineFlags...)
}

func recoverCommand(s *session.Session) *cobra.Command {
	var dir string
	var dryRun, confirmed bool
	cmd := &cobra.Command{
		Use:   "recover",
		Short: "Make a stopped survivor a new cluster, after the quorum is lost for good",
		Long: `Make a stopped survivor the only member of a new cluster, after the quorum is
lost for good. It cannot be undone.

Stop all survivors and run --dry-run on each. Recover the one with the highest last
term, and among those the highest last index. Acknowledged writes that it never got
are lost, so the new cluster has another id, and chooses no address until
"allot cluster resume".`,
		Example: `  allot cluster recover --data-dir /var/lib/allot --dry-run
  allot cluster recover --data-dir /var/lib/allot --yes`,
		Args: bind.Args(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if dir == "" {
				return clierr.Usagef("--data-dir is required: give that of a stopped survivor")
			}
			if !dryRun && !confirmed {
				return clierr.Usagef("a recovery can lose acknowledged writes, and cannot be undone: " +
					"compare the survivors with --dry-run, then confirm with --yes")
			}
			if dryRun || s.Config.ClusterID != "" {
				o, err := backups.Examine(dir)
				if err == nil {
					err = checkPin(s, dir, o.OldClusterID)
				}
				if err != nil {
					return err
				}
				if dryRun {
					return printOutcome(s, cmd, dir, o)
				}
			}
			o, err := backups.Recover(dir, time.Now())
			if err != nil {
				return err
			}
			return printOutcome(s, cmd, dir, o)
		},
	}
	cmd.Flags().StringVar(&dir, "data-dir", "", "the stopped survivor's `directory`")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "only say how far its log goes")
	cmd.Flags().BoolVar(&confirmed, "yes", false, "confirm that the other voters are gone for good")
	bind.RefuseVariables(cmd, "yes")
	return session.Takes(cmd, session.OfflineFlags...)
}

const nextSteps = `
Next:
  1. Make sure that every node of the old cluster is stopped, and stays so.
  2. Start this node, with its usual addresses: allot serve --name %s --data-dir %s
  3. Join the other nodes to it, with empty data directories.
  4. Register what is in use but missing: allot ip alloc --owner OWNER --addresses ADDRESS,...
  5. Let addresses be chosen again: allot cluster resume`

func printOutcome(s *session.Session, cmd *cobra.Command, dir string, o backups.Outcome) error {
	t := render.Properties(
		"Node", o.Node, "Old cluster", o.OldClusterID, "Old revision", o.OldRevision, "Allocations", o.Allocations,
		"Last term", render.IfSet(o.LastTerm), "Last index", render.IfSet(o.LastIndex),
		"New cluster", o.ClusterID, "New revision", render.IfSet(o.Revision),
	)
	if err := s.PrintValue(cmd, o, t); err != nil {
		return err
	}
	if o.ClusterID == "" {
		fmt.Fprintln(cmd.ErrOrStderr(), "Dry run: nothing was changed. The best survivor has the highest last term, then index.")
	} else {
		fmt.Fprintf(cmd.ErrOrStderr(), nextSteps+"\n", o.Node, dir)
	}
	return nil
}
