// Package group gathers items that share a key, so that output can speak of them once.
// Keys stay in the order of their first use, and items in the order in which they came.
package group

// Groups is ready to use when zero.
type Groups[K comparable, V any] struct {
	Keys    []K
	Members map[K][]V
}

// Add puts the member in the key's group.
func (g *Groups[K, V]) Add(key K, member V) {
	if g.Members == nil {
		g.Members = map[K][]V{}
	}
	if _, seen := g.Members[key]; !seen {
		g.Keys = append(g.Keys, key)
	}
	g.Members[key] = append(g.Members[key], member)
}

// By returns the items in groups of equal key.
func By[V any, K comparable](items []V, key func(V) K) [][]V {
	var groups Groups[K, V]
	for _, item := range items {
		groups.Add(key(item), item)
	}
	lists := make([][]V, len(groups.Keys))
	for i, key := range groups.Keys {
		lists[i] = groups.Members[key]
	}
	return lists
}

// Names returns the name of each item once.
func Names[V any](items []V, name func(V) string) []string {
	var groups Groups[string, V]
	for _, item := range items {
		groups.Add(name(item), item)
	}
	return groups.Keys
}
