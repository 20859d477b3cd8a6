package validate

// groups gathers the objects that share a cause, so that the cause makes one finding.
// Keys stay in the order of their first use.
type groups[K comparable, V any] struct {
	keys    []K
	members map[K][]V
}

func (g *groups[K, V]) add(key K, member V) {
	if g.members == nil {
		g.members = map[K][]V{}
	}
	if _, seen := g.members[key]; !seen {
		g.keys = append(g.keys, key)
	}
	g.members[key] = append(g.members[key], member)
}

// distinct returns the name of each member once, in order.
func distinct[V any](members []V, name func(V) string) []string {
	var names []string
	seen := map[string]bool{}
	for _, member := range members {
		if n := name(member); !seen[n] {
			seen[n] = true
			names = append(names, n)
		}
	}
	return names
}
