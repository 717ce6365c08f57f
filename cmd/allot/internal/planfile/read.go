package planfile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/allot-ipam/allot/rpc/apitext"
	"github.com/allot-ipam/allot/rpc/textfile"
)

const (
	maxFileBytes = 64 << 20
	maxNesting   = 64
	// maxAliasedValues bounds what anchors can multiply a file into.
	maxAliasedValues = 2_000_000
)

var (
	validOwner = regexp.MustCompile(`^[A-Za-z0-9][\w.-]{0,62}$`)
	yamlLine   = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
)

type reader struct {
	plan     Plan
	mistakes MistakesError
	file     string
	// managedAt is where the plan got its name.
	managedAt Place
	// budget is how many more values the file may have.
	budget, depth int
}

// Read takes files, folders, whose .yaml and .yml files it reads at any depth, and "-" for stdin. Its error is [MistakesError].
func Read(paths []string, stdin io.Reader, encoding *textfile.Encoding) (*Plan, error) {
	r := new(reader)
	for _, path := range paths {
		if path == "-" {
			r.readFile("stdin", stdin, encoding)
			continue
		}
		for _, name := range r.filesAt(path) {
			file, err := os.Open(name)
			if err != nil {
				r.failAt(Place{File: name}, "%v", errors.Unwrap(err))
				continue
			}
			r.readFile(name, file, encoding)
			_ = file.Close() // It was only read.
		}
	}
	if len(r.mistakes) == 0 && r.plan.ManagedBy == "" {
		r.failAt(Place{File: strings.Join(paths, ", ")},
			`no file says whose records these are: add a line such as "%s: network-team", with a name that no other files use`,
			managedByKey)
	}
	if len(r.mistakes) == 0 {
		r.check()
	}
	if len(r.mistakes) > 0 {
		return nil, r.mistakes
	}
	return &r.plan, nil
}

// filesAt passes over hidden files and folders, such as .github.
func (r *reader) filesAt(path string) (names []string) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}
	}
	err := fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		switch hidden := err == nil && name != "." && strings.HasPrefix(entry.Name(), "."); {
		case err != nil:
			return err
		case hidden && entry.IsDir():
			return fs.SkipDir
		case !hidden && !entry.IsDir() && slices.Contains([]string{".yaml", ".yml"}, strings.ToLower(filepath.Ext(name))):
			names = append(names, filepath.Join(path, name))
		case !hidden && entry.Type()&fs.ModeSymlink != 0:
			if info, err := os.Stat(filepath.Join(path, name)); err == nil && info.IsDir() { // Its records would be pruned.
				return fmt.Errorf("%s is a link to a folder, which is not followed: name that folder too, and hide the link", name)
			}
		}
		return nil
	})
	if err != nil {
		r.failAt(Place{File: path}, "%v", err)
	} else if len(names) == 0 {
		r.failAt(Place{File: path}, "the folder has no .yaml or .yml file")
	}
	return names
}

func (r *reader) readFile(name string, from io.Reader, encoding *textfile.Encoding) {
	limited := &io.LimitedReader{R: from, N: maxFileBytes + 1}
	text, err := textfile.Read(limited, encoding)
	bad, isBadText := errors.AsType[*textfile.Error](err)
	switch {
	case limited.N == 0:
		r.failAt(Place{File: name}, "it is larger than %d MiB, which is the limit; split it", maxFileBytes>>20)
	case isBadText:
		r.failAt(Place{name, bad.Line}, "the line %s", bad.Cause)
	case err != nil:
		r.failAt(Place{File: name}, "%v", err)
	default:
		r.readText(name, text)
	}
}

func (r *reader) readText(name, text string) {
	r.file, r.budget = name, len(text)+maxAliasedValues
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return
		} else if err != nil {
			line := 0
			if match := yamlLine.FindStringSubmatch(err.Error()); match != nil {
				line, _ = strconv.Atoi(match[1])
			}
			r.failAt(Place{name, line}, "this is no YAML: %s", yamlLine.ReplaceAllString(err.Error(), ""))
			return
		}
		for key, value := range r.pairs(document.Content[0], "a plan") {
			switch {
			case key.Value == managedByKey:
				r.readOwner(value)
			case strings.HasPrefix(key.Value, "x-"): // a place for anchors
			case !r.readList(key.Value, value, Kinds, &Item{Space: DefaultSpace}):
				r.unknownKey(key, "a plan", append(listsOf(Kinds), managedByKey))
			}
		}
	}
}

func (r *reader) readOwner(node *yaml.Node) {
	switch name := r.scalar(node, managedByKey); {
	case !validOwner.MatchString(name):
		r.fail(node, "%s must be up to 63 letters, digits, '.', '_' and '-'", managedByKey)
	case r.plan.ManagedBy == "":
		r.plan.ManagedBy, r.managedAt = name, Place{r.file, node.Line}
	case r.plan.ManagedBy != name:
		r.fail(node, "%s is %s here, and %s at %s: give each set of files a command of its own", managedByKey, name, r.plan.ManagedBy,
			r.managedAt)
	}
}

func listsOf(kinds []Kind) (keys []string) {
	for _, kind := range kinds {
		keys = append(keys, shapes[kind].list)
	}
	return keys
}

// readList reports false if the key lists none of those kinds.
func (r *reader) readList(key string, node *yaml.Node, kinds []Kind, outer *Item) bool {
	at := slices.Index(listsOf(kinds), key)
	if at >= 0 {
		for _, element := range r.elements(node) {
			r.readItem(kinds[at], element, outer)
		}
	}
	return at >= 0
}

func (r *reader) readItem(kind Kind, node *yaml.Node, outer *Item) {
	item := &Item{Kind: kind, Space: outer.Space, Record: kind.New(), Place: Place{r.file, node.Line}}
	m, what, before := item.Record.ProtoReflect(), "this "+string(kind), len(r.mistakes)
	var lists [][2]*yaml.Node
	for key, value := range r.pairs(node, what) {
		switch {
		case key.Value == renamedFromKey && kind.IsNamed():
			item.RenamedFrom = r.scalar(value, renamedFromKey)
		case slices.Contains(listsOf(shapes[kind].inside), key.Value):
			lists = append(lists, [2]*yaml.Node{key, value})
		case !r.readField(m, key.Value, value):
			r.unknownKey(key, what, slices.Concat(keysOf(m.Descriptor()), listsOf(shapes[kind].inside), []string{renamedFromKey}))
		}
	}
	if _, marked := LabelsOf(item.Record)[apitext.ManagedByLabel]; marked {
		r.fail(node, "the label %s is set by %s: remove it", apitext.ManagedByLabel, managedByKey)
	}
	inner := item
	if kind == Space {
		item.Space, inner = "", &Item{Space: NameOf(item.Record)}
	}
	if len(r.mistakes) == before {
		r.place(item, outer)
	}
	if r.plan.Items = append(r.plan.Items, item); r.descend(node) {
		for _, list := range lists {
			r.readList(list[0].Value, list[1], shapes[kind].inside, inner)
		}
	}
	r.depth--
}

func (r *reader) descend(node *yaml.Node) bool {
	if r.depth++; r.depth > maxNesting && r.budget > 0 {
		r.fail(node, "it is nested more than %d deep", maxNesting)
		r.budget = 0
	}
	return r.budget > 0
}

func keysOf(message protoreflect.MessageDescriptor) (keys []string) {
	for _, field := range Fields(message) {
		keys = append(keys, field.JSONName())
	}
	return keys
}

var keyMarks = strings.NewReplacer("-", "", "_", "", " ", "")

func (r *reader) unknownKey(key *yaml.Node, what string, known []string) {
	fold := func(text string) string { return strings.TrimSuffix(strings.ToLower(keyMarks.Replace(text)), "s") }
	if at := slices.IndexFunc(known, func(k string) bool { return fold(k) == fold(key.Value) }); at >= 0 && known[at] != key.Value {
		r.fail(key, "%s has no key %q: write %s", what, key.Value, known[at])
	} else {
		r.fail(key, "%s has no key %q: it takes %s", what, key.Value, strings.Join(known, ", "))
	}
}

// resolve follows an alias. It returns nil for a null, and once the file has had too many values.
func (r *reader) resolve(node *yaml.Node) *yaml.Node {
	if r.budget--; r.budget == 0 {
		r.fail(node, "its anchors stand for more than %d values, which is the limit", maxAliasedValues)
	}
	if node = cmp.Or(node.Alias, node); r.budget <= 0 || node.ShortTag() == "!!null" {
		return nil
	}
	return node
}

// pairs yields a mapping's keys and values, and then those that "<<" adds.
func (r *reader) pairs(node *yaml.Node, what string) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(key, value *yaml.Node) bool) {
		seen := map[string]*yaml.Node{}
		for queue := []*yaml.Node{node}; len(queue) > 0; queue = queue[1:] {
			mapping := r.resolve(queue[0])
			if mapping == nil {
				continue
			} else if mapping.Kind != yaml.MappingNode {
				r.fail(queue[0], `%s needs lines of the form "key: value"`, what)
				continue
			}
			for pair := range slices.Chunk(mapping.Content, 2) {
				switch key := pair[0]; {
				case r.resolve(key) == nil || key.Kind != yaml.ScalarNode:
					if r.budget > 0 {
						r.fail(key, "a key must be plain text: put it in quotes")
					}
				case key.ShortTag() == "!!merge":
					queue = append(queue, r.elements(pair[1])...)
				case seen[key.Value] == mapping:
					r.fail(key, "%q is given twice: keep one", key.Value)
				case seen[key.Value] == nil:
					if seen[key.Value] = mapping; !yield(key, pair[1]) {
						return
					}
				}
			}
		}
	}
}

// elements takes a single value for a list of one.
func (r *reader) elements(node *yaml.Node) []*yaml.Node {
	switch list := r.resolve(node); {
	case list == nil:
		return nil
	case list.Kind == yaml.SequenceNode:
		return list.Content
	}
	return []*yaml.Node{node}
}

// scalar returns the text as it is written, so that 010 and no stay what they are.
func (r *reader) scalar(node *yaml.Node, key string) string {
	value := r.resolve(node)
	if value == nil {
		return ""
	} else if value.Kind != yaml.ScalarNode {
		r.fail(node, "%s takes one value, not a list or a mapping", key)
	}
	return value.Value
}

func (r *reader) fail(node *yaml.Node, format string, args ...any) {
	r.failAt(Place{r.file, node.Line}, format, args...)
}

func (r *reader) failAt(at Place, format string, args ...any) {
	r.mistakes = append(r.mistakes, Mistake{at, fmt.Sprintf(format, args...)})
}
