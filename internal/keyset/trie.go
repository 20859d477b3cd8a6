package keyset

import "slices"

// trie is the union of many patterns' automata, with common beginnings shared.
type trie struct {
	root  node
	edges map[edge]*node
	// size is the number of terms.
	size int
	// search numbers the searches, so that marks on nodes need no clearing.
	search int
}

type edge struct {
	from *node
	word string
}

type node struct {
	// children are those that take exactly one word, star among them.
	children   []*node
	star, hash *node
	isHash     bool
	terms      []*Term

	search  int
	visited []int
}

func newTrie(terms []Term, arrange func(Pattern) Pattern) *trie {
	t := &trie{edges: make(map[edge]*node, 2*len(terms)), size: len(terms)}
	for i := range terms {
		n := &t.root
		for _, word := range arrange(terms[i].Key) {
			n = t.child(n, word)
		}
		n.terms = append(n.terms, &terms[i])
	}
	return t
}

func (t *trie) child(n *node, word string) *node {
	if child := t.edges[edge{n, word}]; child != nil {
		return child
	}
	child := &node{isHash: word == anyWords}
	t.edges[edge{n, word}] = child
	if child.isHash {
		n.hash = child
		return child
	}
	if word == oneWord {
		n.star = child
	}
	n.children = append(n.children, child)
	return child
}

// find returns the terms whose pattern shares a key with keys. It gives up once the question has
// passed the work limit, but not before it has cost as much as trying every term.
func (t *trie) find(s *Solver, keys Pattern) (found [][]*Term, complete bool) {
	t.search++
	w := trieWalk{trie: t, limit: max(s.left, t.size)}
	w.visit(&t.root, keys)
	s.Spend(w.steps)
	return w.found, w.steps <= w.limit
}

type trieWalk struct {
	*trie
	found        [][]*Term
	steps, limit int
}

func (w *trieWalk) visit(n *node, rest Pattern) {
	if n == nil || w.steps > w.limit || !w.enter(n, len(rest)) {
		return
	}
	w.visit(n.hash, rest)
	if len(rest) == 0 {
		if n.terms != nil {
			w.found = append(w.found, n.terms)
		}
		return
	}
	if n.isHash || rest[0] == anyWords {
		w.visit(n, rest[1:])
	}
	switch rest[0] {
	case anyWords:
		for _, child := range n.children {
			w.visit(child, rest)
		}
	case oneWord:
		for _, child := range n.children {
			w.visit(child, rest[1:])
		}
	default:
		w.visit(w.edges[edge{n, rest[0]}], rest[1:])
		w.visit(n.star, rest[1:])
	}
}

// enter reports whether this search comes to n with that many words left for the first time.
func (w *trieWalk) enter(n *node, left int) bool {
	w.steps++
	if n.search != w.search {
		n.search, n.visited = w.search, n.visited[:0]
	}
	if slices.Contains(n.visited, left) {
		return false
	}
	n.visited = append(n.visited, left)
	return true
}
