package configfile

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"
)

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
