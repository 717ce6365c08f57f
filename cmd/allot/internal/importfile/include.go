package importfile

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/allot-ipam/allot/rpc/textfile"
)

// The limits of a server's configuration. The files that it includes have maxConfigBytes between them.
const (
	maxConfigNesting = 32
	maxIncludeDepth  = 10
	maxIncludes      = 10_000
)

// includer reads the files that one configuration includes.
type includer struct {
	*File
	// dir is that of the file that was named.
	dir          string
	files, bytes int
}

func newIncluder(f *File) *includer { return &includer{File: f, dir: filepath.Dir(f.at.File)} }

// include reads a file that the current one names. depth is how many includes have led to the current one.
func (in *includer) include(name string, depth int) (path, text string, err error) {
	if in.files++; depth >= maxIncludeDepth || in.files > maxIncludes {
		return "", "", fmt.Errorf("includes may be %d deep and %d in all: see whether %s includes itself",
			maxIncludeDepth, maxIncludes, quote(name))
	}
	path, info := in.find(name)
	if info == nil {
		return "", "", fmt.Errorf("the included %s is not there, and may hold addresses: copy it beside this file, or remove the line (%w)",
			quote(name), fs.ErrNotExist)
	}
	if in.bytes += int(min(info.Size(), maxConfigBytes+1)); in.bytes > maxConfigBytes {
		return "", "", fmt.Errorf("the included files are larger than %d MiB, which is the limit; import them one by one",
			maxConfigBytes>>20)
	}
	data, err := os.ReadFile(path)
	if err == nil {
		text, err = textfile.Read(bytes.NewReader(data), &in.options.Encoding)
	}
	if bad, ok := errors.AsType[*textfile.Error](err); ok {
		in.at = Place{File: path, Line: bad.Line}
	}
	in.notes.add("included files that were read too", path)
	in.Parts = append(in.Parts, path)
	return path, text, err
}

// find tries the name, and then ever shorter ends of it, for a configuration that was copied from its server.
func (in *includer) find(name string) (string, fs.FileInfo) {
	const longestPath = 4096
	var paths []string
	if !filepath.IsAbs(name) {
		paths = append(paths, filepath.Join(filepath.Dir(in.at.File), name))
	}
	paths = append(paths, name)
	for rest, more := name, len(name) < longestPath; more; _, rest, more = strings.Cut(rest, "/") {
		paths = append(paths, filepath.Join(in.dir, rest))
	}
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			return path, info
		}
	}
	return "", nil
}
