package display

import "strings"

// Kind spells a kind of object for people, as in "operator policy".
func Kind[K ~string](kind K) string { return strings.ReplaceAll(string(kind), "_", " ") }

// Object names an object with its kind, as in "queue orders" or "the default exchange".
func Object[K ~string](kind K, name string) string {
	switch {
	case kind == "exchange" && name == "":
		return "the default exchange"
	case kind == "binding": // Its name is a phrase, which must not be quoted.
		return "binding " + Text(name)
	default:
		return Kind(kind) + " " + Name(name)
	}
}

// Objects reads "queue a" or "queues a, b, c and 7 more".
func Objects[K ~string](kind K, names []string) string {
	return Plural(len(names), Kind(kind)) + " " + Names(names)
}

// Kinds reads "users, topic permissions and shovels".
func Kinds[K ~string](kinds []K) string {
	var plurals []string
	for _, kind := range kinds {
		plurals = append(plurals, Plural(2, Kind(kind)))
	}
	if last := len(plurals) - 1; last > 0 {
		return strings.Join(plurals[:last], ", ") + " and " + plurals[last]
	}
	return strings.Join(plurals, "")
}
