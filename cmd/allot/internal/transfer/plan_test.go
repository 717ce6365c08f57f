package transfer

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/rpc/allotv1"
)

func quiet(string, int, int) {}

func load(t *testing.T, lines ...string) *Plan {
	t.Helper()
	text := fmt.Sprintf("{\"format\":\"allot-export\",\"version\":1}\n%s\n{\"records\":%d}", strings.Join(lines, "\n"), len(lines))
	plan, err := Load(t.Context(), Source{Paths: []string{"-"}, Stdin: strings.NewReader(text), Space: "default", Progress: quiet})
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

func TestRecordsFollowThoseThatTheyNeed(t *testing.T) {
	plan := load(t,
		`{"allocation":{"address":"10.0.0.9","floating":true}}`,
		`{"block":{"name":"rack","parent":"site"}}`,
		`{"allocation":{"address":"10.0.0.5"}}`,
		`{"subnet":{"cidr":"10.0.1.0/24"}}`,
		`{"block":{"name":"site","parent":"corp"}}`,
		`{"block":{"name":"loop","parent":"loop"}}`,
		`{"subnet":{"cidr":"10.0.0.0/24","space":"lab"}}`,
		`{"block":{"name":"corp"}}`,
		`{"network":{"name":"prod","vlanPool":"ams"}}`,
		`{"pool":{"name":"ams"}}`,
		`{"space":{"name":"lab"}}`,
		`{"allocation":{"address":"10.0.0.5"}}`)
	var got []string
	for _, r := range plan.rows {
		got = append(got, identify(r.record(), "default").label("default"))
	}
	want := []string{"space lab", "pool ams", "network prod", "block corp", "block site", "block rack", "block loop", "subnet 10.0.1.0/24",
		"subnet 10.0.0.0/24@lab", "allocation 10.0.0.5", "allocation 10.0.0.9"}
	if !slices.Equal(got, want) || plan.Duplicates != 1 || len(plan.Problems()) > 0 {
		t.Errorf("got %q, %d duplicates, problems %v", got, plan.Duplicates, plan.Problems())
	}
	if counts, _ := plan.Counts(); len(counts) != 6 || counts[1].Kind != "pool" {
		t.Errorf("counted %v, want each kind once", counts)
	}
}

func TestRecordsThatContradictEachOtherAreAProblem(t *testing.T) {
	problems := load(t,
		`{"allocation":{"address":"fd00::5","owner":"a","labels":{"x":"1"}}}`,
		`{"allocation":{"address":"fd00::5","owner":"a","hostname":"one"}}`,
		`{"allocation":{"address":"fd00::5","owner":"b","space":"lab"}}`,
		`{"allocation":{"address":"FD00:0::5","owner":"a","space":"default","labels":{"x":"2"}}}`).Problems()
	if want := "[stdin:5: allocation fd00::5 is also at stdin:2, and differs in labels.x; keep one of the two" +
		"]"; fmt.Sprint(problems) != want {
		t.Errorf("got %v, want %s", problems, want)
	}
}

func TestBatchesAreBoundedAndAWriteStopsAtAProblem(t *testing.T) {
	var lines []string
	for i := range 2500 {
		lines = append(lines, fmt.Sprintf(`{"allocation":{"address":"fd00::%x","labels":{"x":%q}}}`, i, strings.Repeat("x", i/1500*3000)))
	}
	plan, writes := load(t, lines...), 0
	target := Target{Progress: quiet, Import: func(_ context.Context, request *allotv1.ImportRequest) (*allotv1.ImportResponse, error) {
		if len(request.GetRecords()) > maxBatchRecords || proto.Size(request) > maxBatchBytes*11/10 {
			t.Errorf("a batch has %d records in %d bytes", len(request.GetRecords()), proto.Size(request))
		}
		response := &allotv1.ImportResponse{Written: !request.GetDryRun()}
		for range request.GetRecords() {
			response.Results = append(response.Results, &allotv1.ImportResult{Outcome: created})
		}
		if request.GetDryRun() {
			return response, nil
		}
		if writes++; writes == 2 {
			response.Written, response.Results[3] = false, &allotv1.ImportResult{
				Outcome: problem, Error: &allotv1.OperationError{Message: "taken"},
			}
		}
		return response, nil
	}}
	if err := plan.Check(t.Context(), target); err != nil {
		t.Fatal(err)
	}
	written, err := plan.Write(t.Context(), target)
	if problems := fmt.Sprint(plan.Problems()); written != 1000 || !errors.Is(err, ErrClusterChanged) ||
		problems != "[stdin:1005: allocation fd00::3eb: taken]" {
		t.Errorf("wrote %d, error %v, problems %s", written, err, problems)
	}
}

func TestAnAddressIsFoundInTheClustersSubnetsOrTheFiles(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"leases": "0 02:00:00:00:00:01 10.0.0.5 * *\n0 02:00:00:00:00:02 10.1.2.3 * *\n0 1 fd00::1 * 00:03:01\n" +
			"0 02:00:00:00:00:03 10.2.0.1 * *\n",
		"subnets": "CIDR,Space\n10.1.0.0/16,\nfd00::/64,\n10.2.0.0/16,other\n",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	plan, err := Load(t.Context(), Source{
		Paths: []string{filepath.Join(dir, "leases"), filepath.Join(dir, "subnets")}, Space: "default", Progress: quiet,
		Cluster: Cluster{Subnets: func(string) ([]*allotv1.Subnet, error) {
			return []*allotv1.Subnet{{Name: "web", Cidr: "10.0.0.0/24"}}, nil
		}},
	})
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, r := range plan.rows {
		if a := r.record().GetAllocation(); a != nil {
			got = append(got, a.GetInterface())
		}
	}
	if want := []string{"10.0.0.0/24", "10.1.0.0/16", "fd00::/64/00000001", "10.2.0.1"}; !slices.Equal(got, want) {
		t.Errorf("the leases' interfaces are %q, want %q", got, want)
	}
}

func loadFourBatches(t *testing.T) *Plan {
	t.Helper()
	var lines []string
	for i := range 4 * maxBatchRecords {
		lines = append(lines, fmt.Sprintf(`{"allocation":{"address":"fd00::%x"}}`, i))
	}
	return load(t, lines...)
}

func TestAnImportAsksANodeOfTheFirstReleaseForNothingNew(t *testing.T) {
	var calls []string
	answer := func(_ context.Context, request *allotv1.ImportRequest) (*allotv1.ImportResponse, error) {
		tokens := request.GetRehearsal() + request.GetPrepared()
		calls = append(calls, fmt.Sprintf("%d:%d%s", request.GetPart(), len(request.GetRecords()), tokens))
		response := &allotv1.ImportResponse{Results: slices.Repeat([]*allotv1.ImportResult{{Outcome: created}}, maxBatchRecords)}
		if response.Written = !request.GetDryRun(); request.GetMore() {
			response.Rehearsal = fmt.Sprint("r", request.GetPart())
		}
		return response, nil
	}
	plan, target := loadFourBatches(t), Target{Progress: quiet, RequestID: "id", Import: answer}
	if err := plan.Check(t.Context(), target); err != nil {
		t.Fatal(err)
	}
	written, err := plan.Write(t.Context(), target)
	want := []string{"0:1000", "1:1000r0", "2:1000r1", "3:1000r2", "0:1000", "1:1000", "2:1000", "3:1000"}
	if written != 4000 || err != nil || !slices.Equal(calls, want) {
		t.Errorf("wrote %d with %q, error %v", written, calls, err)
	}
}

func TestAWriteSendsItsRecordsOnceWhatWasPreparedIsLost(t *testing.T) {
	expectRecordsAfter(t, connect.CodeFailedPrecondition, allotv1.ReasonRehearsalLost)
}

func TestAWriteSendsItsRecordsOnceItMeetsANodeOfTheFirstRelease(t *testing.T) {
	expectRecordsAfter(t, connect.CodeInvalidArgument, allotv1.ReasonUnknownField)
}

// expectRecordsAfter has a node refuse the second prepared write.
func expectRecordsAfter(t *testing.T, code connect.Code, reason string) {
	t.Helper()
	var calls []string
	plan := loadFourBatches(t)
	target := Target{Progress: quiet, Import: func(_ context.Context, request *allotv1.ImportRequest) (*allotv1.ImportResponse, error) {
		response := &allotv1.ImportResponse{Results: slices.Repeat([]*allotv1.ImportResult{{Outcome: created}}, maxBatchRecords)}
		if response.Written = !request.GetDryRun(); request.GetDryRun() {
			response.Prepared = fmt.Sprint("p", request.GetPart())
			return response, nil
		}
		calls = append(calls, fmt.Sprintf("%d:%d%s", request.GetPart(), len(request.GetRecords()), request.GetPrepared()))
		if request.GetPrepared() != "p2" {
			return response, nil
		}
		lost := connect.NewError(code, errors.New("refused"))
		detail, err := connect.NewErrorDetail(&allotv1.ErrorDetail{Reason: reason})
		if err != nil {
			return nil, err
		}
		lost.AddDetail(detail)
		return nil, lost
	}}
	if err := plan.Check(t.Context(), target); err != nil {
		t.Fatal(err)
	}
	written, err := plan.Write(t.Context(), target)
	if want := []string{"0:1000", "1:0p1", "2:0p2", "2:1000", "3:1000"}; written != 4000 || err != nil || !slices.Equal(calls, want) {
		t.Errorf("wrote %d with %q, error %v", written, calls, err)
	}
}
