package cli

import (
	"github.com/spf13/cobra"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

func (a *app) clusterCommands() *cobra.Command {
	return group("cluster", "Form, inspect, change and repair the cluster",
		namedServersOnly(rpc(a, (*client.Client).Init, spec{
			use:   "init",
			short: "Found a cluster on the first --server; the blank nodes that it has found join",
		}, func(r *allotv1.InitResponse) table {
			return sentence("Founded cluster %s on node %s.", r.GetHeader().GetClusterId(), r.GetHeader().GetNode())
		})),

		calls(a.statusCommand()), a.removeCommand(), a.admitCommand(), a.demoteCommand(), a.promoteCommand(), a.transferCommand(),
		namedServersOnly(calls(a.verifyCommand())), a.recoverCommand(),

		rpc(a, (*client.Client).Resume, spec{
			use:   "resume",
			short: "End the pause after a restore or a recovery, once all that is in use is registered",
		}, func(r *allotv1.ResumeResponse) table {
			if !r.GetResumed() {
				return sentence("Automatic allocation was not paused.")
			}
			return sentence("Automatic allocation has resumed.")
		}),

		rpc(a, (*client.Client).StateHash, spec{
			use:   "hash",
			short: "Digest one node's records; nodes at the same revision must agree",
		}, func(r *allotv1.StateHashResponse) table {
			return properties([]property{{"Node", r.GetHeader().GetNode()}, {"Revision", r.GetRevision()}, {"Hash", r.GetHash()}})
		}),

		group("settings", "Show and change what holds for the whole cluster",
			rpc(a, (*client.Client).GetSettings, spec{
				use:   "get",
				short: "Show the cluster's settings",
			}, func(r *allotv1.GetSettingsResponse) table { return describeSettings(r.GetSettings()) }),
			rpc(a, (*client.Client).UpdateSettings, spec{
				use:     "update",
				short:   "Change the given settings",
				example: "  allot cluster settings update --history-max-age 365d --history-max-count 1000000",
				help: map[string]string{
					"history-max-age":   "how long a holding stays in the history after it ends, such as 90d; 0 turns the history off",
					"history-max-count": "how many ended holdings the history keeps; 0 turns the history off",
					"state-budget-mib":  "how many MiB the records may take on each node, 16 or more (default: what suits the smallest voter's memory)",
				},
			}, func(r *allotv1.UpdateSettingsResponse) table { return describeSettings(r.GetSettings()) }),
		),
	)
}

func describeSettings(s *allotv1.Settings) table {
	return properties([]property{
		{"History max age", formatDuration(s.GetHistoryMaxAge().AsDuration())},
		{"History max count", s.GetHistoryMaxCount()},
		{"State budget MiB", ifSet(s.GetStateBudgetMib())},
		{"Revision", s.GetRevision()},
		{"Changed by", s.GetChangedBy()},
	})
}
