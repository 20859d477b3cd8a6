package topology

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

// expansion copies a template's nodes for one use, with the arguments in place of the references to them.
type expansion struct {
	*reader
	template *template
	use      *Use
	// arguments are by parameter. Their variables have been expanded.
	arguments map[string]*yaml.Node
	// expandsVariables is for an argument, so that an unset variable is reported where it is written.
	// Elsewhere a variable waits until it is read, as an environment may replace its setting.
	expandsVariables bool
}

// maxCopyDepth leaves room for the deepest table within an object. It also ends cyclic aliases.
const maxCopyDepth = 2 * maxNesting

func (x *expansion) copyOf(node *yaml.Node, depth int) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	pos := x.pos(node)
	pos.use = x.use
	if argument := x.wholeArgument(node); argument != nil {
		return x.placeArgument(argument, pos)
	}
	copied := x.copyAt(pos, node)
	if depth > maxCopyDepth {
		x.failTooDeep(node)
	}
	for i := 0; i < len(node.Content) && x.budget >= 0; i++ {
		copied.Content = append(copied.Content, x.copyOf(node.Content[i], depth+1))
	}
	if strings.Contains(node.Value, "${") && (x.expandsVariables || x.mentionsParameter(node.Value)) {
		x.expandCopy(copied)
	}
	return copied
}

// copyAt copies a node without its parts. Copies are counted apart from the budget, which pays for reading them.
func (x *expansion) copyAt(pos Position, node *yaml.Node) *yaml.Node {
	x.copies++
	if x.copies > maxAliasedValues {
		x.spend(node, x.budget+1)
	}
	copied := x.nodeAt(pos, *node)
	copied.Content = slices.Grow([]*yaml.Node(nil), len(node.Content))
	x.copiesInUse = append(x.copiesInUse, copied)
	return copied
}

// forgetCopies lets the nodes of a use go once it is read. Its objects have their own positions by then.
func (r *reader) forgetCopies() {
	for _, copied := range r.copiesInUse {
		delete(r.places, copied)
	}
	r.copiesInUse = r.copiesInUse[:0]
}

// wholeArgument is nil unless the node is one reference to a parameter, and has no tag to give it a type.
func (x *expansion) wholeArgument(node *yaml.Node) *yaml.Node {
	if !strings.HasPrefix(node.Value, "${") || !strings.HasSuffix(node.Value, "}") {
		return nil
	}
	reference := variableForm.FindStringSubmatch(node.Value)
	if reference == nil || reference[0] != node.Value || node.Style&yaml.TaggedStyle != 0 {
		return nil
	}
	argument := x.arguments[reference[1]]
	if argument != nil && reference[2] != "" && argument.Kind == yaml.ScalarNode && argument.Value == "" {
		return nil
	}
	return argument
}

// placeArgument puts an argument, with the type that it has, in the place of a reference.
func (x *expansion) placeArgument(argument *yaml.Node, pos Position) *yaml.Node {
	placed := x.copyAt(pos, argument)
	for i := 0; i < len(argument.Content) && x.budget >= 0; i++ {
		placed.Content = append(placed.Content, x.placeArgument(argument.Content[i], pos))
	}
	return placed
}

func (x *expansion) mentionsParameter(text string) bool {
	for {
		_, rest, found := strings.Cut(text, "${")
		if !found {
			return false
		}
		text = strings.TrimLeftFunc(rest, isInVariableName)
		if name := rest[:len(rest)-len(text)]; name != "" && x.arguments[name] != nil {
			return true
		}
	}
}

// expandCopy leaves a value that reads as its expanded text.
func (x *expansion) expandCopy(copied *yaml.Node) {
	startsWithReference := strings.HasPrefix(copied.Value, "${")
	// Within {} a variable must be quoted, which is then no sign that its value is text.
	if x.expandsVariables && variableForm.FindString(copied.Value) == copied.Value && copied.Style&yaml.TaggedStyle == 0 {
		copied.Style = 0
	}
	text, _ := x.expandWith(copied, x.valueOf)
	copied.Value = escapeVariables(text)
	if startsWithReference && strings.EqualFold(text, "false") && copied.Style&yaml.TaggedStyle == 0 {
		copied.Tag = "!!bool"
	}
}

// valueOf gives the text for a reference within a node.
func (x *expansion) valueOf(node *yaml.Node, name, fallback string) (string, bool) {
	argument := x.arguments[name]
	switch {
	case argument == nil:
		return x.variable(node, name, fallback)
	case argument.Kind != yaml.ScalarNode:
		x.fail(node, fmt.Sprintf("parameter %s is %s, so it cannot be part of a text", name, describe(argument)), fmt.Sprintf("write '${%s}' alone, or give it a single value", name))
		return "", false
	}
	text, ok := x.expand(argument)
	return cmp.Or(text, strings.TrimPrefix(fallback, ":-")), ok
}
