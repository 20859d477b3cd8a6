package topology

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Options adjust how input is read. The zero value is ready to use.
type Options struct {
	// Variable gives the value of ${NAME}, or "" if it is unset. Nil leaves all unset.
	Variable func(name string) string
	// Stdin is what the path "-" reads.
	Stdin io.Reader
	// Version, unless zero, replaces the version that the input names.
	Version Version
	// Vhost names the vhost of a single-vhost definitions export that does not name it.
	// The default is "/".
	Vhost string
	// WithAccess takes over the users, permissions and limits of a definitions export, and WithLinks its
	// shovels and upstreams. Otherwise they are read as [Declaration].Unasked.
	WithAccess, WithLinks bool
}

// Load reads files, folders and "-" into one topology. Each file is rmqtopo YAML or a
// RabbitMQ definitions export, told by its content. A folder stands for the .yaml, .yml
// and .json files at any depth in it, hidden ones and *.schema.json aside.
// The error is always [Problems].
func Load(paths []string, options Options) (*Topology, error) {
	l := newLoader(options)
	if len(paths) == 0 {
		l.report(Problem{Rule: ruleSyntax, Message: "no file was given"})
	}
	seen := map[string]bool{}
	for _, path := range paths {
		for _, file := range l.filesAt(path) {
			if identity := fileIdentity(file); !seen[identity] {
				seen[identity] = true
				l.readFile(file)
			}
		}
	}
	return l.finish()
}

// Parse is [Load] for one input that is already in memory. Positions carry the name.
func Parse(name string, content []byte, options Options) (*Topology, error) {
	l := newLoader(options)
	l.parse(name, content)
	return l.finish()
}

// maxProblems bounds the memory that a hopeless input can take.
const maxProblems = 10_000

// loader gathers documents and problems over all inputs.
type loader struct {
	options  Options
	vhosts   []*vhostBuilder
	byName   map[string]*vhostBuilder
	problems Problems
	notices  []Problem
	// users has the vhost that declares each user.
	users map[string]*vhostBuilder
	// lastSteps place the objects of an export that must not bring a vhost into being.
	lastSteps []func()
}

func newLoader(options Options) *loader {
	return &loader{options: options, byName: map[string]*vhostBuilder{}, users: map[string]*vhostBuilder{}}
}

func (l *loader) report(problem Problem) {
	if len(l.problems) == maxProblems {
		problem = Problem{Rule: problem.Rule, Message: "there are too many problems to list them all", Pos: problem.Pos}
	}
	if len(l.problems) <= maxProblems {
		l.problems = append(l.problems, withoutQuotedPassword(problem))
	}
}

func (l *loader) reportUnreadable(path string, err error) {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathError.Err
	}
	l.report(Problem{Rule: ruleSyntax, Message: "cannot read it: " + err.Error(), Pos: Position{File: path}})
}

// fileIdentity lets a file that is named twice, or linked to, be read once.
func fileIdentity(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if absolute, err := filepath.Abs(path); err == nil {
		return absolute
	}
	return path
}

func (l *loader) filesAt(path string) []string {
	if path == "-" || !isFolder(path) {
		return []string{path}
	}
	var files []string
	err := fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		hidden := name != "." && strings.HasPrefix(entry.Name(), ".")
		if hidden && entry.IsDir() {
			return fs.SkipDir
		}
		switch file := filepath.Join(path, name); {
		case hidden || entry.IsDir():
		case entry.Type()&fs.ModeSymlink != 0 && isFolder(file):
			l.notices = append(l.notices, Problem{
				Rule: ruleSyntax, Message: "a link to a folder is not followed", Fix: "name it too, if it is part of the topology", Pos: Position{File: file},
			})
		case isTopologyFile(strings.ToLower(name)):
			files = append(files, file)
		}
		return nil
	})
	if err != nil {
		l.reportUnreadable(path, err)
	} else if len(files) == 0 {
		l.report(Problem{Rule: ruleSyntax, Message: "the folder has no .yaml, .yml or .json file", Pos: Position{File: path}})
	}
	return files
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func isTopologyFile(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(name)) && !strings.HasSuffix(name, ".schema.json")
}

func (l *loader) readFile(path string) {
	input := l.options.Stdin
	if path == "-" {
		path = "<stdin>"
		if input == nil {
			input = strings.NewReader("")
		}
	} else {
		file, err := os.Open(path)
		if err != nil {
			l.reportUnreadable(path, err)
			return
		}
		defer file.Close()
		input = file
	}
	content, err := io.ReadAll(io.LimitReader(input, maxFileBytes+1))
	if err != nil {
		l.reportUnreadable(path, err)
		return
	}
	l.parse(path, content)
}

func (l *loader) parse(name string, content []byte) {
	r := &reader{loader: l, file: name}
	text, ok := r.decodeText(content)
	if !ok {
		return
	}
	r.source = &sourceText{content: text}
	r.budget = len(text)/2 + maxAliasedValues
	if looksLikeJSON(text) {
		r.readJSON(text)
	} else {
		r.readYAML(text)
	}
}

func (l *loader) finish() (*Topology, error) {
	for _, step := range l.lastSteps {
		step()
	}
	for _, builder := range l.vhosts {
		builder.checkRenames()
	}
	if len(l.problems) > 0 {
		return nil, sortedOnce(l.problems)
	}
	topology := &Topology{Notices: sortedOnce(l.notices)}
	for _, builder := range l.vhosts {
		topology.Vhosts = append(topology.Vhosts, builder.finish(l.options.Version))
	}
	return topology, nil
}

// sortedOnce drops the repeats that come from reading a value again through an alias.
func sortedOnce(problems Problems) Problems {
	slices.SortStableFunc(problems, func(a, b Problem) int {
		return cmp.Or(a.Pos.Compare(b.Pos), cmp.Compare(a.Message, b.Message))
	})
	return slices.Compact(problems)
}
