package serve

import (
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/spf13/pflag"

	"github.com/allot-ipam/allot/cmd/allot/internal/backups"
)

func addBackupFlags(flags *pflag.FlagSet, c *backups.Config) {
	flags.StringVar(&c.Dir, "backup-dir", "", "`directory` for scheduled backups (default: make none)")
	flags.DurationVar(&c.Interval, "backup-interval", time.Hour, "the time between scheduled backups")
	flags.IntVar(&c.Keep, "backup-keep", 24, "how many scheduled `backups` to keep")
}

// checkBackups refuses a schedule that would leave the operator with no backups.
func checkBackups(flags *pflag.FlagSet, c backups.Config, dataDir string) error {
	switch {
	case c.Dir == "" && (flags.Changed("backup-interval") || flags.Changed("backup-keep")) && !flags.Changed("backup-dir"):
		return errors.New("--backup-interval and --backup-keep do nothing without --backup-dir: say where backups go")
	case c.Dir == "":
		return nil
	case c.Interval < time.Second:
		return fmt.Errorf("--backup-interval %v is too short: use 1s or more", c.Interval)
	case c.Keep < 1:
		return fmt.Errorf("--backup-keep %d would keep nothing: use 1 or more", c.Keep)
	case isWithin(c.Dir, dataDir):
		return fmt.Errorf("--backup-dir %s is inside the data directory, and would be wiped with it: choose another", c.Dir)
	}
	return nil
}

func isWithin(path, dir string) bool {
	path, pathErr := filepath.Abs(path)
	dir, dirErr := filepath.Abs(dir)
	relative, err := filepath.Rel(dir, path)
	return errors.Join(pathErr, dirErr, err) == nil && filepath.IsLocal(relative)
}
