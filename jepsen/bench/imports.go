package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"path/filepath"
	"syscall"

	"github.com/allot-ipam/allot/jepsen/bench/load"
	"github.com/allot-ipam/allot/jepsen/bench/report"
	"github.com/allot-ipam/allot/jepsen/bench/system"
)

// rowsInSubnet addresses are imported into each /22.
const rowsInSubnet = 1000

// A format is a kind of file that the CLI imports.
type format struct {
	name, title string
	// write makes the files for count rows in dir, and returns their paths. It gets each row's record from keep.
	write func(dir string, count int, keep func(netip.Addr) load.Record) ([]string, error)
	// export are the arguments that export this format, less the path.
	export []string
}

func importRows() (rows []row) {
	for _, f := range []format{
		{"csv", "CSV", writeSheets, []string{"export", "--format", "csv"}},
		{"jsonl", "JSON Lines", writeLines, []string{"export"}},
	} {
		present := &trial{name: "allot, " + f.title, system: allot, run: f.run}
		first := &trial{name: "release 1.0, " + f.title, system: allot, once: true, needsFirstRelease: true, run: f.run}
		speed := ratio("Import of "+f.title+", against release 1.0", rowRate, present.name, first.name, report.AtLeast, 5)
		speed.OverOnce = true
		rows = append(rows, row{
			name: "import-" + f.name, title: "Import of 1,000,000 rows of " + f.title,
			trials: []*trial{present, first},
			checks: []report.Check{speed, ceiling("Import of "+f.title+": the CLI's memory", commandPeak, present.name, 400)},
		})
	}
	return rows
}

// run imports into a lone node with the CLI of the same build.
func (f format) run(ctx context.Context, s *session) error {
	program := s.allot
	if s.trial.needsFirstRelease {
		program = s.firstRelease
	}
	t, err := launch(ctx, s, func(ctx context.Context, dir string) (*system.Allot, error) {
		return system.StartAllot(ctx, program, dir, 1, asideSubnet, false)
	})
	if err != nil {
		return err
	}
	count := scaled(&s.options, 1_000_000)
	files, err := f.write(s.dir, count, func(address netip.Addr) load.Record {
		owner := t.NewOwner()
		t.Keep(address, owner)
		return t.record(owner)
	})
	if err != nil {
		return err
	}
	syscall.Sync()
	used, err := t.system.Command(ctx, program, append([]string{"import"}, files...)...)
	if err != nil {
		return err
	}
	peak, err := t.system.PeakRSS()
	if err != nil {
		return err
	}
	s.record(rowRate, float64(count)/used.Elapsed.Seconds())
	s.record(commandPeak, float64(used.PeakRSS)/mebibyte)
	s.record(nodePeak, float64(peak)/mebibyte)
	if s.round == 1 && !s.trial.needsFirstRelease {
		if used, err = t.system.Command(ctx, program, append(f.export, filepath.Join(s.dir, "exported"))...); err != nil {
			return err
		}
		s.record(exportRate, float64(count)/used.Elapsed.Seconds())
		s.record(exportPeak, float64(used.PeakRSS)/mebibyte)
	}
	return t.check(ctx)
}

func subnetsFor(rows int) int { return (rows + rowsInSubnet - 1) / rowsInSubnet }

func importedSubnet(i int) netip.Prefix {
	return netip.PrefixFrom(system.NthAddress(uint32(i<<10)), 22)
}

// importedAddress passes over each subnet's first address and its gateway.
func importedAddress(row int) netip.Addr {
	return system.NthAddress(uint32(row/rowsInSubnet<<10 + row%rowsInSubnet + 2))
}

func writeSheets(dir string, count int, keep func(netip.Addr) load.Record) ([]string, error) {
	subnets, addresses := filepath.Join(dir, "subnets.csv"), filepath.Join(dir, "addresses.csv")
	return []string{subnets, addresses}, errors.Join(writeFile(subnets, func(w io.Writer) {
		fmt.Fprintln(w, "Name,CIDR,Gateway")
		for i := range subnetsFor(count) {
			fmt.Fprintf(w, "net-%d,%s,%s\n", i, importedSubnet(i), importedSubnet(i).Addr().Next())
		}
	}), writeFile(addresses, func(w io.Writer) {
		fmt.Fprintln(w, "IP Address,Owner,Interface,Hostname,MAC,env,app")
		for i := range count {
			address := importedAddress(i)
			r := keep(address)
			fmt.Fprintf(w, "%s,%s,%s,%s,%s,%s,%s\n", address, r.Owner, r.Interface, r.Hostname, r.MAC, r.Labels["env"], r.Labels["app"])
		}
	}))
}

func writeLines(dir string, count int, keep func(netip.Addr) load.Record) ([]string, error) {
	path := filepath.Join(dir, "rows.jsonl")
	return []string{path}, writeFile(path, func(w io.Writer) {
		fmt.Fprintln(w, `{"format":"allot-export","version":1}`)
		for i := range subnetsFor(count) {
			fmt.Fprintf(w, `{"subnet":{"name":"net-%d","cidr":%q}}`+"\n", i, importedSubnet(i))
		}
		for i := range count {
			address := importedAddress(i)
			r := keep(address)
			fmt.Fprintf(w, `{"allocation":{"address":%q,"owner":%q,"interface":%q,"hostname":%q,"mac":%q,`+
				`"labels":{"app":%q,"env":%q}}}`+"\n",
				address, r.Owner, r.Interface, r.Hostname, r.MAC, r.Labels["app"], r.Labels["env"])
		}
		fmt.Fprintf(w, `{"records":%d}`+"\n", subnetsFor(count)+count)
	})
}

func writeFile(path string, write func(io.Writer)) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriter(file) // It keeps the first error for Flush.
	write(buffered)
	return errors.Join(buffered.Flush(), file.Close())
}
