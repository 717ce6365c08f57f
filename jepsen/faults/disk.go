package faults

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
)

const (
	diskBytes = 512 << 20 // sparse
	// Only fsync may save data: the journal is not committed on a timer, a
	// commit takes no file's data along, and nor does a rename.
	mountOptions = "loop,noatime,commit=3600,data=writeback,noauto_da_alloc"
)

// disk is an ext4 image mounted at dir. The image holds what has reached the
// device, and lacks what is still in the file system's cache.
type disk struct{ dir string }

func newDisk(ctx context.Context, dir string) (*disk, error) {
	d := &disk{dir: dir}
	if err := errors.Join(os.Mkdir(dir, 0o700), os.WriteFile(d.image(), nil, 0o600), os.Truncate(d.image(), diskBytes)); err != nil {
		return nil, err
	}
	if err := execute(ctx, "mkfs.ext4", "-q", "-m0", "-b4096", "-N1024", "-Jsize=4", "-Elazy_itable_init=0", d.image()); err != nil {
		return nil, err
	}
	return d, d.mount(ctx)
}

func (d *disk) image() string { return d.dir + ".img" }

func (d *disk) mount(ctx context.Context) error {
	return execute(ctx, "mount", "-t", "ext4", "-o", mountOptions, d.image(), d.dir)
}

func (d *disk) unmount(ctx context.Context) error {
	return execute(ctx, "umount", d.dir)
}

// capture notes what the device holds now. Its writer must be dead.
func (d *disk) capture(ctx context.Context) error {
	return execute(ctx, "cp", "--sparse=always", d.image(), d.image()+".cut")
}

// revert mounts what capture saw, as a machine does when power returns.
func (d *disk) revert(ctx context.Context) error {
	if err := d.unmount(ctx); err != nil {
		return err
	}
	if err := os.Rename(d.image()+".cut", d.image()); err != nil {
		return err
	}
	return d.mount(ctx)
}

func (d *disk) filler() string { return filepath.Join(d.dir, "filler") }

// fill takes all free space, until the filler is removed. It may be repeated.
func (d *disk) fill() error {
	file, err := os.OpenFile(d.filler(), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := reserve(file, diskBytes); !errors.Is(err, syscall.ENOSPC) {
		return errors.Join(fmt.Errorf("%s did not fill up", d.dir), err)
	}
	return nil
}
