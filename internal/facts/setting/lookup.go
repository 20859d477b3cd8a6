package setting

import (
	"slices"
	"strings"
	"sync"

	"github.com/rmqtopo/rmqtopo/internal/facts"
)

// All returns the rows in the order of the table. Read from them only what every version agrees on.
func All() []Setting { return slices.Clone(table) }

// Where returns the rows of [All] that pass the test.
func Where(test func(Setting) bool) []Setting {
	return slices.DeleteFunc(All(), func(s Setting) bool { return !test(s) })
}

// KeysWhere returns the keys of the rows that pass the test.
func KeysWhere(test func(Setting) bool) []string {
	var keys []string
	for _, s := range Where(test) {
		keys = append(keys, s.Key)
	}
	return keys
}

// Named returns the rows that have a field in a topology file, for that kind of object and in that group.
func Named(target Targets, group string) []Setting {
	return Where(func(s Setting) bool { return s.Field != "" && s.ActsOn == target && s.Group == group })
}

var byKey = sync.OnceValue(func() map[string]Setting {
	index := map[string]Setting{}
	for _, s := range table {
		index[s.Key] = s
	}
	return index
})

// Find returns the row of [All] with that key. For an unknown key it is empty.
func Find(key string) Setting { return byKey()[key] }

// ActsOn reports whether a policy key can do anything to that kind of object.
func ActsOn(key string, target Targets) bool {
	if s, known := byKey()[key]; known {
		return s.ActsOn&target != 0
	}
	// A key that the table lacks is some plugin's, or a mistake.
	return target == Queues || strings.HasPrefix(key, "x-") || strings.HasPrefix(key, "federation-")
}

// Rows are the settings that one release knows, by key. They must not be changed.
type Rows map[string]*Setting

// Get returns an empty row for an unknown key.
func (r Rows) Get(key string) *Setting {
	if s := r[key]; s != nil {
		return s
	}
	return &Setting{}
}

var rowsByRelease sync.Map // facts.Release to Rows

// In returns the table as it is in that release, which must be comparable.
func In(release facts.Release) Rows {
	kept, found := rowsByRelease.Load(release)
	if !found {
		kept, _ = rowsByRelease.LoadOrStore(release, newRows(release))
	}
	rows, _ := kept.(Rows)
	return rows
}

func newRows(release facts.Release) Rows {
	rows := Rows{}
	for _, s := range table {
		if !release.AtLeast(s.since.Major, s.since.Minor) {
			continue
		}
		if s.adjust != nil {
			s.adjust(&s, release)
		}
		rows[s.Key] = &s
	}
	return rows
}
