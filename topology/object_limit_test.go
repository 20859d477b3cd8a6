package topology

import (
	"fmt"
	"strings"
	"testing"
)

func numbered(form string, count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, form, i)
	}
	return text.String()
}

func TestTooManyObjectsAreRefusedOnce(t *testing.T) {
	for name, c := range map[string]struct{ text, place string }{
		"one to a line":    {"version: 1\nqueues:\n" + numbered("  q%d: {}\n", maxObjects+1), ":2:1"},
		"on one line":      {"exchanges: {x: {type: topic}}\nqueues: {" + numbered("q%d: {}, ", maxObjects) + "}\npolicies: {p: {}}", ":2:1"},
		"in two documents": {"queues: {a: {}}\n---\nqueues:\n" + numbered("  q%d: {}\n", maxObjects), ":3:1"},
		"in an export":     {`{"queues": [` + numbered(`{"name": "q%d"},`, maxObjects) + `{"name": "last"}]}`, ":1:2"},
	} {
		t.Run(name, func(t *testing.T) {
			problems := problemsOf(t, c.text)
			if len(problems) != 1 || problems[0].Message != "the file is over the limit of 500,000 objects" || !strings.HasSuffix(problems[0].Pos.String(), c.place) {
				t.Errorf("got %d problems, first %v", len(problems), problems[0])
			}
		})
	}
}

func TestOnlyObjectsCountBeforeTheParse(t *testing.T) {
	atLimit := "x-notes:\n  a: b\nqueues:\n  # a: comment\n\n" + numbered("  q%d:\n    type: quorum\n", maxObjects) + "tests:\n  - name: t\n"
	r := newLoader(Options{}).newReader(textFile{name: "file.yaml"})
	if r.refuseListedObjects(atLimit) {
		t.Errorf("a file at the limit is refused: %v", r.problems)
	}
	if !r.refuseListedObjects(atLimit + "exchanges:\n    x: {type: topic}\n") {
		t.Error("one more object is left to the parse")
	}
}
