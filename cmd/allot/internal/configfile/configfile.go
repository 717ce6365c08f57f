// Package configfile sets flags from a YAML file whose keys are the flags' names.
// It knows no flag itself, so a new flag is a new key with no change here.
package configfile

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"github.com/allot-ipam/allot/rpc/textfile"
)

const syntaxAdvice = `write "key: value", indent with spaces, and quote a value such as "[::1]:7420"`

// Apply gives the file's value to each flag that is not set yet, and reports every
// mistake with its line. The flags named in except are no keys.
//
// A flag that cobra marks as a file or directory name is a path, and a relative
// one starts at the file's own directory.
func Apply(path string, flags *pflag.FlagSet, except ...string) error {
	pairs, err := read(path)
	if err != nil {
		return err
	}
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return err
	}
	var keys []string
	flags.VisitAll(func(flag *pflag.Flag) {
		if !slices.Contains(except, flag.Name) {
			keys = append(keys, flag.Name)
		}
	})

	var mistakes []error
	lines := map[string]int{}
	for pair := range slices.Chunk(pairs, 2) {
		key, line := pair[0].Value, pair[0].Line
		var err error
		if !slices.Contains(keys, key) {
			err = unknownKey(key, keys)
		} else if first, repeated := lines[key]; repeated {
			err = fmt.Errorf("%s is already set on line %d: keep one of the two", key, first)
		} else {
			lines[key] = line
			err = set(flags.Lookup(key), pair[1], dir)
		}
		if err != nil {
			mistakes = append(mistakes, fmt.Errorf("%s:%d: %w", path, line, err))
		}
	}
	return errors.Join(mistakes...)
}

// read returns the file's keys and values, alternating.
func read(path string) ([]*yaml.Node, error) {
	text, err := textfile.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the config file: %w", err)
	}
	var pairs []*yaml.Node
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return pairs, nil
		} else if err != nil {
			return nil, fmt.Errorf("%s is not valid YAML: %s; "+syntaxAdvice, path, strings.TrimPrefix(err.Error(), "yaml: "))
		}
		switch root := document.Content[0]; {
		case root.Tag == nullTag:
		case root.Kind != yaml.MappingNode:
			return nil, fmt.Errorf(`%s:%d: write each setting as "key: value", with a space after the colon`, path, root.Line)
		case pairs != nil:
			return nil, fmt.Errorf(`%s:%d: a second YAML document starts here: remove the "---" above it`, path, root.Line)
		default:
			pairs = root.Content
		}
	}
}

func unknownKey(key string, keys []string) error {
	// Undo the spellings of flags, variables and other programs' files.
	squash := strings.NewReplacer("-", "", "_", "", ".", "", " ", "").Replace
	typed := squash(strings.TrimPrefix(strings.ToLower(key), "allot_"))
	const related = 3 // one name starts or ends with the other, as "data-directory" or "node-name"
	nearest, least := "", related+1
	for _, known := range keys {
		name := squash(known)
		distance := levenshtein.ComputeDistance(typed, name)
		if distance >= min(related, len(name)) {
			distance = related + 1
			if strings.HasPrefix(typed, name) || strings.HasSuffix(typed, name) || len(typed) > 2 && strings.HasPrefix(name, typed) {
				distance = related
			}
		}
		if distance < least || distance == least && nearest != "" && len(known) > len(nearest) {
			nearest, least = known, distance
		}
	}
	if nearest != "" {
		return fmt.Errorf("unknown key %q: did you mean %q?", key, nearest)
	}
	return fmt.Errorf("unknown key %q: the keys are %s", key, strings.Join(keys, ", "))
}
