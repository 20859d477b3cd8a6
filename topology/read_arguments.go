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
	if r.spend(at, len(*table)+len(object.places)/2) {
		*table, object.places = maps.Clone(*table), slices.Clone(object.places)
	} else {
		*table, object.places = nil, nil
	}
	return &argumentSet{r, object, table, len(object.places)}
}

// claim records where an argument is given, and reports a second giving on the same object.
func (a *argumentSet) claim(name string, pos Position) {
	for i, p := range a.object.places {
		if p.field == "arguments" && p.entry == name {
			if i >= a.inherited {
				a.r.reportTwice("argument "+name, pos, p.pos)
				return
			}
			a.object.places[i].field = ""
		}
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

// setNamed sets the argument behind a named setting, or omits it if the setting is false.
func setNamed[T any](a *argumentSet, name string, e entry, read func(entry) T) {
	if a.r.optsOut(e) {
		delete(*a.table, name)
	} else {
		a.set(name, read(e), e.value)
	}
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
	earlier := len(a.object.places)
	for _, p := range given.places {
		// Names within one table are already known to differ, so only earlier places can clash.
		if slices.ContainsFunc(a.object.places[:earlier], func(q place) bool { return q.entry == p.entry }) {
			a.claim(p.entry, p.pos)
		} else {
			a.object.mark("arguments", p.entry, p.pos)
		}
		a.put(p.entry, table[p.entry])
	}
	a.object.places = append(a.object.places, given.places...)
}
