package transfer

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"

	"github.com/allot-ipam/allot/rpc/allotv1"
)

// problemPlaces returns where the problems are, against a cluster that refuses every record.
func problemPlaces(t *testing.T, source Source) (places []string) {
	t.Helper()
	source.Space, source.Progress = "default", quiet
	source.Subnets = func(string) ([]*allotv1.Subnet, error) { return nil, nil }
	plan, err := Load(t.Context(), source)
	if err != nil {
		t.Fatal(err)
	}
	refuse := func(_ context.Context, request *allotv1.ImportRequest) (*allotv1.ImportResponse, error) {
		return &allotv1.ImportResponse{Results: slices.Repeat([]*allotv1.ImportResult{{Outcome: problem}}, len(request.GetRecords()))}, nil
	}
	if err := plan.Check(t.Context(), Target{Import: refuse, Progress: quiet}); err != nil {
		t.Fatal(err)
	}
	for _, problem := range plan.Problems() {
		place, _, _ := strings.Cut(problem.String(), ": ")
		places = append(places, filepath.Base(place))
	}
	return places
}

func TestProblemsNameTheirWorksheet(t *testing.T) {
	book := excelize.NewFile()
	defer book.Close()
	for _, sheet := range [][]string{{"West", "CIDR", "10.0.0.0/24", "10.0.1.0/33"}, {"East", "CIDR", "10.0.2.0/33", "10.0.3.0/24"}} {
		if _, err := book.NewSheet(sheet[0]); err != nil {
			t.Fatal(err)
		}
		if err := book.SetSheetCol(sheet[0], "A1", new(sheet[1:])); err != nil {
			t.Fatal(err)
		}
	}
	data, err := book.WriteToBuffer()
	if err != nil {
		t.Fatal(err)
	}
	got := problemPlaces(t, Source{Paths: []string{"-"}, Stdin: data})
	if want := []string{"stdin[West]:2", "stdin[West]:3", "stdin[East]:2", "stdin[East]:3"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestProblemsNameTheirPartOfAKeaJournal(t *testing.T) {
	const header = "address,hwaddr,client_id,valid_lifetime,expire,subnet_id\n"
	path := filepath.Join(t.TempDir(), "leases.csv")
	write := func(suffix, text string) {
		if err := os.WriteFile(path+suffix, []byte(header+text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write(".2", "10.0.0.5,02:00:00:00:00:05,,4294967295,0,1\nshort\n")
	write("", "short\n")
	got := problemPlaces(t, Source{Paths: []string{path}})
	if want := []string{"leases.csv.2:2", "leases.csv.2:3", "leases.csv:2"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}

	write(".1", "caf\xe9\n")
	if got := problemPlaces(t, Source{Paths: []string{path}}); !slices.Contains(got, "leases.csv.1:2") {
		t.Errorf("got %q, want the line of leases.csv.1 that is not UTF-8", got)
	}
}
