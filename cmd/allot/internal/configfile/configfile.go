// Package configfile sets flags from a YAML file whose keys are the flags' names.
// It knows no flag itself, so a new flag is a new key with no change here.
package configfile

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"
	"github.com/spf13/cobra"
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

const nullTag = "!!null"

var spacedComma = regexp.MustCompile(`\s*,\s*`)

// set checks the value's type even if the flag is set already, so that a mistake
// does not lie in wait for the day that the flag is dropped.
func set(flag *pflag.Flag, value *yaml.Node, dir string) error {
	value = resolve(value)
	list, isList := flag.Value.(pflag.SliceValue)
	isList = isList && (value.Kind == yaml.SequenceNode || value.Tag == nullTag)
	items := []*yaml.Node{value}
	if isList {
		items = value.Content
	}
	texts := make([]string, len(items))
	for i, item := range items {
		var err error
		if texts[i], err = flagText(flag, resolve(item), dir); err != nil {
			return fmt.Errorf("%s %w", flag.Name, err)
		}
	}

	var err error
	switch {
	case flag.Changed:
	case isList:
		err = list.Replace(texts)
	case list != nil:
		err = flag.Value.Set(spacedComma.ReplaceAllString(texts[0], ","))
	default:
		err = flag.Value.Set(texts[0])
	}
	if err != nil {
		return fmt.Errorf("%s is invalid: %w", flag.Name, err)
	}
	flag.Changed = true
	return nil
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// flagText returns a value as the command line would spell it. Text is taken as it
// was typed: the region "no" and the name "007" stay what they are.
func flagText(flag *pflag.Flag, value *yaml.Node, dir string) (string, error) {
	text, kind := strings.TrimSpace(value.Value), flag.Value.Type()
	switch {
	case value.Kind == yaml.SequenceNode:
		return "", errors.New("takes one value, not a list")
	case value.Kind != yaml.ScalarNode:
		return "", errors.New("takes a value, not keys of its own")
	case value.Tag == nullTag:
		return "", errors.New("has no value: give one, or remove the line")
	case kind == "bool":
		switch strings.ToLower(text) {
		case "true", "yes", "on":
			return "true", nil
		case "false", "no", "off":
			return "false", nil
		}
		return "", fmt.Errorf("takes true or false, not %q", text)
	case kind == "duration":
		if _, err := time.ParseDuration(text); err != nil {
			return "", fmt.Errorf("takes a duration such as 90s, 30m or 24h, not %q", text)
		}
	case strings.HasPrefix(strings.TrimPrefix(kind, "u"), "int"):
		// In decimal, since pflag would read a leading zero as octal.
		number, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			return "", fmt.Errorf("takes a whole number in plain digits, not %q", text)
		}
		if number < 0 && kind[0] == 'u' {
			return "", fmt.Errorf("takes a number that is not negative, not %s", text)
		}
		return strconv.FormatInt(number, 10), nil
	case isPath(flag) && text != "" && !filepath.IsAbs(text):
		if rest, inHome := strings.CutPrefix(text, "~/"); inHome {
			home, err := os.UserHomeDir()
			if err != nil {
				return "", fmt.Errorf("starts with ~, but %w", err)
			}
			return filepath.Join(home, rest), nil
		}
		if text[0] == '$' {
			return "", fmt.Errorf("is %q, but variables are not expanded: write the path out", text)
		}
		return filepath.Join(dir, text), nil
	}
	return text, nil
}

func isPath(flag *pflag.Flag) bool {
	_, isFile := flag.Annotations[cobra.BashCompFilenameExt]
	_, isDir := flag.Annotations[cobra.BashCompSubdirsInDir]
	return isFile || isDir
}
