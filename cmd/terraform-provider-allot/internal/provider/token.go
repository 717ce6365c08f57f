package provider

import (
	"context"
	"fmt"
	"regexp"

	pb "github.com/allot-ipam/allot/rpc/allotv1"
)

// A token has no labels, so its ownership is the last line of its description.
var tokenMark = regexp.MustCompile(`(?s)^(.*?)\n?` + markLabel + `=([^\n]*) ` + instanceLabel + `=(\w+)$`)

func token() *kind {
	return &kind{
		name: "token", doc: "One of allot's own credentials. Any change makes a new one.", key: []string{"name"}, disposable: true,
		attributes: attributesOf(describe(&pb.CreateTokenRequest{}), "tenant request_id comment dry_run",
			attribute{name: "name", mode: required, fixed: true}, attribute{name: "role", mode: required, fixed: true},
			attribute{name: "description", fixed: true}, attribute{name: "scope", fixed: true},
			attribute{name: "ttl", mode: input, fixed: true},
			attribute{name: "secret", mode: output, sensitive: true, doc: "What to send as the bearer. An imported token has none."},
			attribute{name: "expire_time", mode: output, field: fieldOf(&pb.Token{}, "expire_time")}),
		get: func(ctx context.Context, s *session, state object) (object, error) {
			record, err := s.first(ctx, "ListTokens", nil, "tokens", func(listed object) bool { return listed["name"] == state["name"] })
			if record = withTokenMark(record); record != nil && state["secret"] != nil {
				record["scope"] = state["scope"] // Nothing edits a scope, but the cluster fills in its defaults.
			}
			return record, err
		},
		create: func(ctx context.Context, s *session, plan object) (object, error) {
			description := fmt.Sprintf("%s=%s %s=%s", markLabel, plan["managed_by"], instanceLabel, plan["instance"])
			if given := text(plan["description"]); given != "" {
				description = given + "\n" + description
			}
			reply, err := s.call(ctx, "CreateToken", with(plan, object{"description": description}))
			return with(withTokenMark(as[object](reply["token"])), pick(reply, "secret")), err
		},
		remove: func(ctx context.Context, s *session, record object) error {
			return s.do(ctx, "RevokeToken", pick(record, "name"))
		},
	}
}

func withTokenMark(record object) object {
	parts := tokenMark.FindStringSubmatch(text(record["description"]))
	if parts == nil {
		return record
	}
	return with(record, object{"description": parts[1], "labels": object{markLabel: parts[2], instanceLabel: parts[3]}})
}
