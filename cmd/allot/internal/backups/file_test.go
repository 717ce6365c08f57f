package backups

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/allot-ipam/allot/cluster/backup"
	"github.com/allot-ipam/allot/fsm"
)

func writeBackup(w io.Writer) error {
	return backup.Write(w, backup.Origin{ClusterID: "c1"}, fsm.NewMachine().Freeze())
}

func TestSaveReplacesAFileOnlyWithAWholeBackup(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "allot.backup")
	var whole bytes.Buffer
	if err := errors.Join(writeBackup(&whole), os.WriteFile(path, []byte("yesterday's"), 0o644)); err != nil {
		t.Fatal(err)
	}
	for name, fetch := range map[string]func(io.Writer) error{
		"a broken stream": func(w io.Writer) error { return errors.Join(writeBackup(w), io.ErrUnexpectedEOF) },
		"an empty stream": func(io.Writer) error { return nil },
		"an early end": func(w io.Writer) error {
			_, err := w.Write(whole.Bytes()[:whole.Len()-1])
			return err
		},
	} {
		if _, err := Save(path, fetch); err == nil {
			t.Errorf("%s was saved", name)
		}
		content, _ := os.ReadFile(path)
		if entries, _ := os.ReadDir(dir); len(entries) != 1 || string(content) != "yesterday's" {
			t.Fatalf("%s left %v, and %q", name, entries, content)
		}
	}

	link := filepath.Join(t.TempDir(), "latest")
	if err := os.Symlink(path, link); err != nil {
		t.Fatal(err)
	}
	if _, err := Save(link, writeBackup); err != nil {
		t.Fatal(err)
	}
	if b, err := Open(path); err != nil || b.ClusterID != "c1" || b.Bytes != int64(whole.Len()) {
		t.Fatalf("got %+v, %v", b, err)
	}
	if info, _ := os.Stat(path); info.Mode().Perm() != 0o600 {
		t.Errorf("the mode is %v", info.Mode())
	}
}
