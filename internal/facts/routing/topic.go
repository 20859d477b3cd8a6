package routing

import (
	"regexp"
	"strings"

	"github.com/rmqtopo/rmqtopo/internal/facts"
)

// topicNode is a trie of topic patterns, one word to an edge.
type topicNode struct {
	words      map[string]*topicNode
	star, hash *topicNode
	// repeats is true for a node reached by `#`, which takes any number of further words.
	repeats bool
	// bindings are the positions, among the exchange's bindings, of the patterns that end here.
	bindings []int
}

func (n *topicNode) insert(pattern string, binding int) {
	for _, word := range facts.Words(pattern) {
		n = n.child(word)
	}
	n.bindings = append(n.bindings, binding)
}

func (n *topicNode) child(word string) *topicNode {
	switch word {
	case "*":
		if n.star == nil {
			n.star = &topicNode{}
		}
		return n.star
	case "#":
		if n.repeats {
			return n // #.# acts as #
		}
		if n.hash == nil {
			n.hash = &topicNode{repeats: true}
		}
		return n.hash
	}
	if n.words == nil {
		n.words = map[string]*topicNode{}
	}
	if n.words[word] == nil {
		n.words[word] = &topicNode{}
	}
	return n.words[word]
}

// match appends the bindings whose pattern matches the key. It advances all live nodes
// together, as backtracking would be exponential in the number of `#` words.
func (n *topicNode) match(key string, found []int) []int {
	var live, next []*topicNode
	entered := map[*topicNode]bool{}
	enter := func(node *topicNode) {
		if node == nil {
			return
		}
		next = append(next, node)
		if node.hash != nil && !entered[node.hash] {
			entered[node.hash] = true
			next = append(next, node.hash)
		}
	}
	enter(n)
	for _, word := range facts.Words(key) {
		live, next = next, live[:0]
		for _, node := range live {
			if node.repeats {
				next = append(next, node)
			}
			enter(node.words[word])
			enter(node.star)
		}
	}
	for _, node := range next {
		found = append(found, node.bindings...)
	}
	return found
}

// TopicExpression gives a regular expression, in the syntax that Go and JavaScript share. A key that
// is not empty matches the binding key exactly if the expression matches the key with a dot before it.
func TopicExpression(bindingKey string) string {
	expression := "^"
	words := strings.Split(bindingKey, ".")
	for i, word := range words {
		switch {
		case word == "*":
			expression += `\.[^.]*`
		case word != "#":
			expression += `\.` + regexp.QuoteMeta(word)
		case i == 0 || words[i-1] != "#":
			expression += `(?:\.[^.]*)*`
		}
	}
	return expression + "$"
}
