package topology

import (
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/rmqtopo/rmqtopo/internal/text/display"
)

// maxObjects bounds the memory that one file can take, as each object costs about 2 kB by the end of lint.
// A broker's export reaches maxFileBytes first. Bindings and tests are not counted.
const maxObjects = 500_000

func tooManyObjects(pos Position) Problem {
	return Problem{
		Rule: ruleSyntax, Message: "the file is over the limit of " + display.Number(maxObjects) + " objects",
		Fix: "split it into several files", Pos: pos,
	}
}

// admitObjects counts the objects of a section before they are read. Past the limit it ends the reading of the file.
func (r *reader) admitObjects(section *yaml.Node, count int) bool {
	r.objects += count
	if r.objects > maxObjects && r.budget >= 0 {
		r.report(tooManyObjects(r.pos(section)))
		r.budget = -1
	}
	return r.objects <= maxObjects
}

// refuseListedObjects spares the parse of a file that plainly has too many objects, which takes seconds.
// It counts only those that start a line directly under a section. The others are left to admitObjects.
func (r *reader) refuseListedObjects(text string) bool {
	if strings.Count(text, "\n") < maxObjects {
		return false
	}
	var section string
	var offset, sectionOffset, objectIndent, count int
	for line := range strings.Lines(text) {
		content := strings.TrimLeft(line, " ")
		switch indent := len(line) - len(content); {
		case strings.TrimSpace(content) == "" || content[0] == '#':
		case indent == 0:
			section, sectionOffset, objectIndent = strings.TrimSuffix(strings.TrimSpace(line), ":"), offset, 0
		case slices.Contains(objectSections, section) && (objectIndent == 0 || indent == objectIndent):
			objectIndent = indent
			if content[0] != '-' && strings.Contains(content, ":") {
				count++
			}
		}
		if count > maxObjects {
			pos := r.positionAt(text, sectionOffset)
			pos.Width = len(section)
			r.report(tooManyObjects(pos))
			return true
		}
		offset += len(line)
	}
	return false
}
