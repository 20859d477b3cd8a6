package topology

import (
	"cmp"
	"io"
	"maps"
	"slices"

	"gopkg.in/yaml.v3"
)

// Options adjust how input is read. The zero value is ready to use.
type Options struct {
	// Variable gives the value of ${NAME}, or "" if it is unset. Nil leaves all unset.
	Variable func(name string) string
	// Overrides are variables that hide those of the chosen environment, which hide those of Variable.
	Overrides map[string]string
	// Environment chooses one of the input's environments. An input that has any needs it.
	Environment string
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

// Load reads files, folders and "-" into one topology. Each file is rmqtopo YAML, a RabbitMQ definitions
// export, or Kubernetes objects or Helm values that hold a topology, told by its content. A folder stands for the .yaml, .yml
// and .json files at any depth in it, hidden ones and *.schema.json aside.
// The error is always [Problems].
func Load(paths []string, options Options) (*Topology, error) {
	return ReadInput(paths, options.Stdin).Load(options)
}

// Parse is [Load] for one input that is already in memory. Positions carry the name.
func Parse(name string, content []byte, options Options) (*Topology, error) {
	return (&Input{files: []inputFile{{name, content}}}).Load(options)
}

// Load gives the topology of the environment that the options choose. The error is always [Problems].
func (in *Input) Load(options Options) (*Topology, error) {
	l := newLoader(options)
	files := l.decode(in)
	if !l.readShared(files) {
		return nil, sortedOnce(l.problems)
	}
	for _, file := range files {
		l.newReader(file).parse(file.text)
		l.files = append(l.files, file.name)
	}
	return l.finish()
}

// Environments returns the names of the input's environments, in the order of their first appearance.
func (in *Input) Environments() []string {
	l := newLoader(Options{})
	return environmentNames(l.findSharedDocuments(l.decode(in), environmentsSection))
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
	files     []string
	formats   otherFormats
	// exportedBy has the releases that the exports name.
	exportedBy []Version
	// givenVariables are those that have taken a value from the options.
	givenVariables map[string]bool
	// usedVariables are all that the input refers to.
	usedVariables map[string]bool
	// keptDocuments has a file's nodes from the search for templates and environments until the file is read.
	keptDocuments map[*sourceText][]*yaml.Node
	shared
}

func newLoader(options Options) *loader {
	return &loader{
		options: options, byName: map[string]*vhostBuilder{}, users: map[string]*vhostBuilder{},
		givenVariables: map[string]bool{}, usedVariables: map[string]bool{}, keptDocuments: map[*sourceText][]*yaml.Node{},
	}
}

func (l *loader) report(problem Problem) {
	if len(l.problems) == maxProblems {
		problem = Problem{Rule: problem.Rule, Message: "there are too many problems to list them all", Pos: problem.Pos}
	}
	if len(l.problems) <= maxProblems {
		l.problems = append(l.problems, withoutQuotedPassword(problem))
	}
}

// textFile is a decoded file. Its source is the text as it may be shown.
type textFile struct {
	name, text string
	source     *sourceText
}

func (l *loader) decode(in *Input) (files []textFile) {
	l.problems, l.notices = slices.Clone(in.problems), slices.Clone(in.notices)
	for _, file := range in.files {
		if text, ok := (&reader{loader: l, file: file.name}).decodeText(file.content); ok {
			files = append(files, textFile{file.name, text, &sourceText{content: text}})
		}
	}
	return files
}

func (l *loader) newReader(file textFile) *reader {
	return &reader{loader: l, file: file.name, source: file.source, budget: len(file.text)/2 + maxAliasedValues}
}

func (r *reader) parse(text string) {
	if looksLikeJSON(text) {
		r.readJSON(text)
	} else {
		r.readYAML(text)
	}
}

func (l *loader) finish() (*Topology, error) {
	l.finishOtherFormats()
	l.finishShared()
	for _, step := range l.lastSteps {
		step()
	}
	for _, builder := range l.vhosts {
		builder.checkRenames()
	}
	if len(l.problems) > 0 {
		return nil, sortedOnce(l.problems)
	}
	topology := &Topology{
		Environment: l.options.Environment, Cluster: l.cluster.text, Notices: sortedOnce(l.notices),
		Files: l.files, ExportedBy: l.exportedBy, Variables: slices.Sorted(maps.Keys(l.givenVariables)),
	}
	for _, builder := range l.vhosts {
		topology.Vhosts = append(topology.Vhosts, builder.finish(cmp.Or(l.options.Version, l.environment.version)))
	}
	return topology, nil
}

// sortedOnce drops the repeats that come from reading a value again through an alias.
func sortedOnce(problems Problems) Problems {
	slices.SortStableFunc(problems, func(a, b Problem) int {
		return cmp.Or(a.Pos.Compare(b.Pos), a.Pos.use.place().Compare(b.Pos.use.place()), cmp.Compare(a.Message, b.Message))
	})
	return slices.Compact(problems)
}
