package serve

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/allot-ipam/allot/cmd/allot/internal/backups"
)

// backupOptions are the flags of the archive.
type backupOptions struct {
	dir, url, keysFile string
	backups.Config
}

func (o *backupOptions) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.dir, "backup-dir", "",
		"`directory` for a continuous archive: backups, and the changes after them (default: keep none)")
	flags.StringVar(&o.url, "backup-url", "",
		"keep the archive at this `URL` instead: s3://BUCKET/PREFIX, with ?endpoint=URL unless it is AWS")
	flags.StringVar(&o.keysFile, "backup-credentials-file", "",
		"an AWS credentials `file` for --backup-url (default: the AWS_* variables, or else ~/.aws/credentials)")
	flags.DurationVar(&o.Interval, "backup-interval", time.Hour, "the time between the archive's backups")
	flags.IntVar(&o.Keep, "backup-keep", 24, "how many `backups` the archive keeps, with the changes after them")
}

// config refuses settings that would leave the operator with no archive. It writes nothing, and calls no server.
func (o *backupOptions) config(flags *pflag.FlagSet, dataDir string) (c backups.Config, err error) {
	switch c = o.Config; {
	case o.dir != "" && o.url != "":
		err = errors.New("--backup-dir and --backup-url are both set, but a node keeps one archive: give the other to another node")
	case o.keysFile != "" && o.url == "" && !flags.Changed("backup-url"):
		err = errors.New("--backup-credentials-file does nothing without --backup-url: say where the archive goes")
	case o.dir == "" && o.url == "":
		tuned := flags.Changed("backup-interval") || flags.Changed("backup-keep")
		if tuned && !flags.Changed("backup-dir") && !flags.Changed("backup-url") {
			err = errors.New("--backup-interval and --backup-keep do nothing without --backup-dir or --backup-url: say where backups go")
		}
	case c.Interval < time.Second:
		err = fmt.Errorf("--backup-interval %v is too short: use 1s or more", c.Interval)
	case c.Keep < 1:
		err = fmt.Errorf("--backup-keep %d would keep nothing: use 1 or more", c.Keep)
	case o.url != "":
		if c.Store, err = backups.OpenS3(o.url, o.keysFile); err != nil {
			err = fmt.Errorf("--backup-url: %w", err)
		}
	case strings.Contains(o.dir, "s3:/"): // A path from the config file has been cleaned.
		err = errors.New("--backup-dir is a URL: give it as --backup-url")
	case isWithin(o.dir, dataDir):
		err = fmt.Errorf("--backup-dir %s is inside the data directory, and would be wiped with it: choose another", o.dir)
	default:
		c.Store = backups.Dir(o.dir)
	}
	return c, err
}

func isWithin(path, dir string) bool {
	path, pathErr := filepath.Abs(path)
	dir, dirErr := filepath.Abs(dir)
	relative, err := filepath.Rel(dir, path)
	return errors.Join(pathErr, dirErr, err) == nil && filepath.IsLocal(relative)
}
