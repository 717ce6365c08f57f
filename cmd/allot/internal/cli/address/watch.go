package address

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/allot-ipam/allot/cmd/allot/internal/cli/bind"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/clierr"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/render"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/session"
	"github.com/allot-ipam/allot/cmd/allot/internal/webhook"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
	"github.com/allot-ipam/allot/rpc/textfile"
)

// secretVariable has no flag, since a command line is there for any user to read.
const secretVariable = "ALLOT_WEBHOOK_SECRET" //nolint:gosec // It is the name, not the secret.

type watchFlags struct {
	until        uint64
	positionFile string
	webhook      string
	secretFiles  []string
}

func watchCommand(s *session.Session) *cobra.Command {
	request := &allotv1.WatchRequest{}
	cmd := s.Command(request, bind.Spec{
		Use:   "watch",
		Short: "Print a space's changes as they happen, or relay them to a webhook",
		Example: `  allot watch
  allot watch --host rack1-a --kind allocation -o json
  allot watch --webhook https://dns.example/allot --webhook-secret-file secret --position-file position.json`,
		Help: bind.Help{
			"after-revision": "start after this revision, unless there is a saved position (default: from now on)",
			"all-tenants":    "in the public space: include other tenants' changes",
		},
	})
	var w watchFlags
	flags := cmd.Flags()
	flags.Uint64Var(&w.until, "until-revision", 0, "exit once this `revision` has been passed (default: run until interrupted)")
	flags.StringVar(&w.positionFile, "position-file", "", "save the position in this `file`, and resume from it")
	flags.StringVar(&w.webhook, "webhook", "", "POST each revision's changes to this `URL` instead of printing them; needs --position-file")
	flags.StringArrayVar(&w.secretFiles, "webhook-secret-file", nil,
		"the `file` with the secret that signs them, or with two during a rotation (default: the variable "+secretVariable+")")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		for _, name := range []string{"position-file", "webhook"} {
			if flag := flags.Lookup(name); flag.Changed && flag.Value.String() == "" {
				return clierr.Usagef("--%s is empty; give a value or leave it out", name)
			}
		}
		if slices.Contains(w.secretFiles, "") {
			return clierr.Usagef("--webhook-secret-file is empty; give a value or leave it out")
		}
		if flags.Changed("until-revision") && w.until <= request.GetAfterRevision() {
			return clierr.Usagef("--until-revision must be more than %d", request.GetAfterRevision())
		}
		if err := s.Resolve(); err != nil {
			return err
		}
		request.Tenant, request.Space = s.Config.Tenant, s.Config.Space
		s.Config.Logger = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
		r := webhook.Relay{PositionFile: w.positionFile, Until: w.until, Asked: webhook.NamesOf(request)}
		var err error
		if r.Deliver, err = destination(s, cmd, w, request); err != nil {
			return err
		}
		if err := resume(s, &r, request); err != nil {
			return err
		}
		return s.Run(cmd, func(ctx context.Context, c *client.Client) error {
			err := r.Run(ctx, c.Follow(ctx, request))
			if ctx.Err() != nil {
				return nil // An interrupt is how a watch is meant to end.
			}
			return explainWatchEnd(err, w.positionFile)
		})
	}
	return cmd
}

// destination returns what takes each revision's events: a printer or a webhook.
func destination(s *session.Session, cmd *cobra.Command, w watchFlags, request *allotv1.WatchRequest) (webhook.Deliver, error) {
	if w.webhook == "" {
		if len(w.secretFiles) > 0 {
			return nil, clierr.Usagef("--webhook-secret-file needs a --webhook")
		}
		return func(_ context.Context, message *allotv1.WatchResponse) error {
			return writeEvents(cmd.OutOrStdout(), s.JSON(), message)
		}, nil
	}
	if w.positionFile == "" {
		return nil, clierr.Usagef("--webhook needs a --position-file, or a restart would skip changes")
	}
	secrets, err := readSecrets(w.secretFiles)
	if err != nil {
		return nil, err
	}
	sender, err := webhook.NewSender(webhook.Config{
		URL: w.webhook, Secrets: secrets, Filter: request, Timeout: s.Timeout, Logger: s.Config.Logger,
	})
	if err != nil {
		return nil, clierr.Usage(err)
	}
	return sender.Deliver, nil
}

func readSecrets(files []string) (secrets []string, _ error) {
	if len(files) == 0 {
		if secrets = []string{os.Getenv(secretVariable)}; secrets[0] == "" {
			return nil, clierr.Usagef("--webhook needs a secret to sign with: give --webhook-secret-file or set %s", secretVariable)
		}
	}
	for _, file := range files {
		content, err := textfile.ReadFile(file)
		if err != nil {
			return nil, clierr.Usagef("--webhook-secret-file: %w", err)
		}
		secrets = append(secrets, content)
	}
	return secrets, nil
}

// resume starts request from the saved position, if there is one, and pins its cluster.
func resume(s *session.Session, r *webhook.Relay, request *allotv1.WatchRequest) error {
	positionFile := r.PositionFile
	if positionFile == "" {
		return nil
	}
	position, err := webhook.LoadPosition(positionFile)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	if pinned := s.Config.ClusterID; pinned != "" && pinned != position.ClusterID {
		return clierr.Usagef("--cluster-id is %s, but %s is a position in cluster %s", pinned, positionFile, position.ClusterID)
	}
	s.Config.ClusterID, request.AfterRevision = position.ClusterID, &position.Revision
	if n := position.Names; n != (webhook.Names{}) && position.Asked == r.Asked {
		r.Names, request.Space, request.Subnet, request.Network, request.Host = n, n.Space, n.Subnet, n.Network, n.Host
	}
	s.Config.Logger.Info("resuming from the saved position", "revision", position.Revision)
	return nil
}

// explainWatchEnd adds the way out to the errors that starting again would not cure.
func explainWatchEnd(err error, positionFile string) error {
	again := "watch again"
	if positionFile != "" {
		again = "delete " + positionFile + " and " + again
	}
	switch {
	case client.TooOld(err):
		return clierr.Reword(err, "%s (%s)\nThe position is too old, so changes have been missed. Catch up from a list, such as "+
			"\"allot ip list -o json\", then %s with its header.revision as --after-revision",
			client.Message(err), client.Reason(err), again)
	case client.Reason(err) == allotv1.ReasonWrongCluster && positionFile != "":
		return clierr.Reword(err, "%s (%s)\nA position holds in one cluster only. Check --server; "+
			"if the cluster was rebuilt, catch up from a list, then %s",
			client.Message(err), client.Reason(err), again)
	}
	return err
}

// writeEvents prints a line for each event, and a revision's lines in one write.
func writeEvents(w io.Writer, asJSON bool, message *allotv1.WatchResponse) error {
	var lines bytes.Buffer
	revision := message.GetHeader().GetRevision()
	events, renames := message.GetEvents(), message.GetRenames()
	for i := 0; i <= len(events); i++ {
		for ; len(renames) > 0 && int(renames[0].GetEventsBefore()) <= i; renames = renames[1:] {
			if err := writeRename(&lines, asJSON, revision, renames[0]); err != nil {
				return err
			}
		}
		if i == len(events) {
			break
		}
		if event := events[i]; !asJSON {
			kind, name, details := summarizeEvent(event)
			line := fmt.Sprintf("%s  %d  %-7s  %-11s  %s  %s",
				render.Cell(event.GetTime()), revision, render.Cell(event.GetType()), kind, render.Cell(name), pairs(details))
			fmt.Fprintln(&lines, strings.TrimSpace(line))
		} else if err := writeEventJSON(&lines, revision, event); err != nil {
			return err
		}
	}
	_, err := lines.WriteTo(w)
	return err
}

// writeRename has a line of the shape that an event has. A rename has no time of its own.
func writeRename(w io.Writer, asJSON bool, revision uint64, r *allotv1.Renamed) error {
	if asJSON {
		return render.WriteJSONLine(w, map[string]any{"revision": strconv.FormatUint(revision, 10), "renamed": render.APIJSON(r)})
	}
	_, err := fmt.Fprintf(w, "%s  %d  renamed  %-11s  %s  to=%s\n",
		render.EmptyCell, revision, render.Cell(r.GetKind()), render.Cell(r.GetOldName()), render.Cell(r.GetNewName()))
	return err
}

// writeEventJSON adds the revision to the API's form of an event: what is gone
// carries only that of its last change.
func writeEventJSON(w io.Writer, revision uint64, event *allotv1.Event) error {
	encoded, err := render.APIJSON(event).MarshalJSON()
	if err != nil {
		return err
	}
	var object map[string]json.RawMessage
	if err := json.Unmarshal(encoded, &object); err != nil {
		return err
	}
	object["revision"] = fmt.Appendf(nil, `"%d"`, revision)
	return render.WriteJSONLine(w, object)
}

func summarizeEvent(event *allotv1.Event) (kind, name string, details []any) {
	switch subject := event.GetSubject().(type) {
	case *allotv1.Event_Allocation:
		a := subject.Allocation
		return "allocation", a.GetAddress(), []any{
			"subnet", a.GetSubnet(), "owner", a.GetOwner(), "interface", a.GetInterface(), "host", a.GetHost(),
			"mac", a.GetMac(), "hostname", a.GetHostname(), "floating", render.Attachment(a), "members", render.Members(a),
			"expires", a.GetExpireTime(),
			"tenant", publicTenant(a),
		}
	case *allotv1.Event_Claim:
		c := subject.Claim
		return "claim", c.GetOwner(), []any{
			"interface", c.GetInterface(), "network", c.GetNetwork(), "state", c.GetState(), "host", c.GetHost(),
		}
	case *allotv1.Event_Reservation:
		r := subject.Reservation
		return "reservation", r.GetAddress(), []any{
			"subnet", r.GetSubnet(), "owner", r.GetOwner(), "interface", r.GetInterface(), "mac", r.GetMac(), "hostname", r.GetHostname(),
		}
	case *allotv1.Event_Subnet:
		s := subject.Subnet
		return "subnet", s.GetName(), []any{"cidr", s.GetCidr(), "network", s.GetNetwork()}
	case *allotv1.Event_Block:
		return "block", subject.Block.GetName(), []any{"cidrs", subject.Block.GetCidrs()}
	case *allotv1.Event_Space:
		return "space", subject.Space.GetName(), []any{"tenant", subject.Space.GetTenant()}
	case *allotv1.Event_Token:
		return "token", subject.Token.GetName(), []any{"tenant", subject.Token.GetTenant(), "role", subject.Token.GetRole()}
	case *allotv1.Event_Settings:
		return "settings", "", nil
	case *allotv1.Event_Restore:
		return "restore", "", []any{"paused", subject.Restore.GetPaused()}
	}
	if named, ok := render.Chosen(event).(interface{ GetName() string }); ok {
		return strings.ToLower(string(render.Chosen(event).ProtoReflect().Descriptor().Name())), named.GetName(), nil
	}
	return "unknown", "", nil // from a newer server
}

// pairs writes name=value for each value that is not empty. Names and values alternate.
func pairs(details []any) string {
	var words []string
	for pair := range slices.Chunk(details, 2) {
		text := render.Cell(pair[1])
		if strings.Contains(text, " ") && text[0] != '"' {
			text = strconv.Quote(text)
		}
		if text != render.EmptyCell {
			words = append(words, fmt.Sprint(pair[0], "=", text))
		}
	}
	return strings.Join(words, " ")
}
