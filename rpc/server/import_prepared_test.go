package server_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/encoding/protojson"

	pb "github.com/allot-ipam/allot/rpc/allotv1"
)

// hundredRecords returns allocations in 10.0.N.0/24, of which the first has more fields.
func hundredRecords(n int, first string) string {
	records := make([]string, 100)
	for i := range records {
		records[i], first = fmt.Sprintf(`{"allocation": {%s "address": "10.0.%d.%d", "owner": "vm-%[2]d-%[3]d"}}`, first, n, i), ""
	}
	return strings.Join(records, ",")
}

// prepare returns the token of a dry run's first call.
func (a api) prepare(records string) string {
	a.tb.Helper()
	token := a.ok("Import", `{"requestId": "r", "dryRun": true, "more": true, "records": [%s]}`, records).get("prepared")
	if token == "<nil>" {
		a.tb.Fatal("nothing was prepared")
	}
	return token
}

const wideSubnet = `{"subnet": {"name": "wide", "cidr": "10.0.0.0/16"}}`

func TestAPreparedWriteIsOnlyForTheCallerAndScopeThatWereChecked(t *testing.T) {
	t.Parallel()
	admin := serve(t, startCluster(t, 1).Leader(), withAuth).bearing(setupToken)
	admin.ok("CreateSubnet", wideSubnet)
	admin.ok("CreateSpace", `{"name": "lab"}`)
	bearer := func(name string) api {
		return admin.bearing(admin.ok("AuthService/CreateToken", `{"name": %q, "role": "ROLE_CLUSTER_ADMIN"}`, name).get("secret"))
	}
	checker, other := bearer("checker"), bearer("other")
	for _, write := range []struct {
		by     api
		fields string
	}{
		{other, `"requestId": "r"`},
		{checker, `"requestId": "another"`},
		{checker, `"requestId": "r", "tenant": "red"`},
		{checker, `"requestId": "r", "space": "lab"`},
		{checker, `"requestId": "r", "part": 1`},
		{checker, `"requestId": "r", "update": true`},
		{checker, `"requestId": "r", "skipDrivers": true`},
		{checker, `"requestId": "r", "comment": "why"`},
	} {
		write.by.call("Import", `{%s, "prepared": %q}`, write.fields, checker.prepare(hundredRecords(1, ""))).
			fails("failed_precondition", "REHEARSAL_LOST", "send the records")
	}
	admin.ok("ListAllocations", `{}`).has("allocations", "[]")
	checker.ok("Import", `{"requestId": "r", "prepared": %q}`, checker.prepare(hundredRecords(1, ""))).has("written", "true")
}

func TestAPreparedWriteDoesNotReviveALeaseThatHasEnded(t *testing.T) {
	t.Parallel()
	a := startNode(t)
	a.ok("CreateSubnet", wideSubnet)
	ends := time.Now().Add(3 * time.Second)
	records := hundredRecords(1, fmt.Sprintf(`"expireTime": %q,`, ends.Format(time.RFC3339Nano)))
	token := a.prepare(records)
	time.Sleep(time.Until(ends))
	a.call("Import", `{"requestId": "r", "prepared": %q}`, token).fails("failed_precondition", "REHEARSAL_LOST", "send the records")
	a.ok("Import", `{"requestId": "r", "records": [%s]}`, records).
		has("results.0.outcome", "IMPORT_OUTCOME_SKIPPED", "results.1.outcome", "IMPORT_OUTCOME_CREATED")
}

func TestAPreparedImportIsWrittenOnceAndCanBeUndone(t *testing.T) {
	t.Parallel()
	a := startNode(t)
	a.ok("CreateSubnet", wideSubnet)
	a.ok("Allocate", `{"address": "10.0.9.9", "owner": "bystander"}`)
	records := hundredRecords(1, "")
	written := a.ok("Import", `{"requestId": "r", "prepared": %q}`, a.prepare(records)).has("written", "true").revision()
	// A caller that has missed the reply sends the records.
	a.ok("Import", `{"requestId": "r", "records": [%s]}`, records).
		has("results.99.outcome", "IMPORT_OUTCOME_UNCHANGED", "header.revision", written)
	a.ok("Undo", `{"ofRequestId": "r"}`).has("changeCount", "100")
	a.ok("ListAllocations", `{}`).has("allocations.*.owner", "[bystander]")
}

func TestACheckThatOvertakesTheOneBeforeItWaitsForThat(t *testing.T) {
	t.Parallel()
	a := startNode(t)
	first := a.ok("Import", `{"dryRun": true, "more": true}`)
	request := &pb.ImportRequest{DryRun: true, Rehearsal: first.get("nextRehearsal"), Records: []*pb.Record{{}}}
	if err := protojson.Unmarshal([]byte(`{"allocation": {"address": "10.0.0.5", "owner": "vm"}}`), request.GetRecords()[0]); err != nil {
		t.Fatal(err)
	}
	outcome := make(chan string, 1)
	go func() {
		client := connect.NewClient[pb.ImportRequest, pb.ImportResponse](http.DefaultClient, a.url+"/allot.v1.IpamService/Import")
		if response, err := client.CallUnary(t.Context(), connect.NewRequest(request)); err != nil {
			outcome <- err.Error()
		} else {
			outcome <- response.Msg.GetResults()[0].GetOutcome().String()
		}
	}()
	select {
	case got := <-outcome:
		t.Fatalf("it was answered before its turn: %s", got)
	case <-time.After(200 * time.Millisecond):
	}
	a.ok("Import", `{"dryRun": true, "more": true, "rehearsal": %q, "records": [%s]}`, first.get("rehearsal"), wideSubnet)
	if got := <-outcome; got != "IMPORT_OUTCOME_CREATED" {
		t.Errorf("it did not meet the subnet of the call before it: %s", got)
	}
}
