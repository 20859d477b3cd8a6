package topology

import (
	"maps"
	"slices"

	"gopkg.in/yaml.v3"
)

// argumentSet builds one object's arguments on top of those from its defaults.
type argumentSet struct {
	r      *reader
	object *Declaration
	table  *Table
	// inherited is how many of the object's places came from the defaults.
	inherited int
}

func (r *reader) argumentsOf(object *Declaration, table *Table, at *yaml.Node) *argumentSet {
	if r.budget >= 0 && r.spend(at, countValues(*table)+len(object.places)/2) {
		*table, object.places, object.placeIndex = maps.Clone(*table), slices.Clone(object.places), maps.Clone(object.placeIndex)
	} else {
		*table, object.places, object.placeIndex, object.LintIgnore = nil, nil, nil, nil
	}
	return &argumentSet{r, object, table, len(object.places)}
}

// claim records where an argument is given, and reports a second giving on the same object.
func (a *argumentSet) claim(name string, pos Position) {
	switch i := a.object.find("arguments", name); {
	case i >= a.inherited:
		a.r.reportTwice("argument "+name, pos, a.object.places[i].pos)
		return
	case i >= 0:
		a.object.unmark(i)
	}
	a.object.mark("arguments", name, pos)
}

func (a *argumentSet) set(name string, value any, at *yaml.Node) {
	a.claim(name, a.r.pos(at))
	a.put(name, value)
}

func (a *argumentSet) put(name string, value any) {
	if *a.table == nil {
		*a.table = Table{}
	}
	(*a.table)[name] = value
}

// setRaw adds the entries of `arguments` or `headers`.
func (a *argumentSet) setRaw(e entry) {
	if a.r.optsOut(e) {
		for _, p := range a.object.places[:a.inherited] {
			if p.field == "raw" {
				delete(*a.table, p.entry)
			}
		}
		return
	}
	var given Declaration
	table := a.r.table(e, &given, "raw")
	for _, p := range given.places {
		a.claim(p.entry, p.pos)
		a.put(p.entry, table[p.entry])
		a.object.mark(p.field, p.entry, p.pos)
	}
	for _, name := range a.r.environment.removedArguments[e.value] {
		if a.object.find("arguments", name) < a.inherited {
			delete(*a.table, name)
		}
	}
}

// bytesPerValue is how much text counts as one more value against a file's budget.
const bytesPerValue = 32

// countValues counts the values within a table value, which each object that shares it must pay for.
func countValues(value any) (values int) {
	switch value := value.(type) {
	case Table:
		for name, item := range value {
			values += 1 + len(name)/bytesPerValue + countValues(item)
		}
	case []any:
		for _, item := range value {
			values += 1 + countValues(item)
		}
	case string:
		values = len(value) / bytesPerValue
	}
	return values
}
