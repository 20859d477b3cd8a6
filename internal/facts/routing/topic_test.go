package routing

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/topology"
)

func matchesByDefinition(pattern, key []string) bool {
	switch {
	case len(pattern) == 0:
		return len(key) == 0
	case pattern[0] == "#":
		return matchesByDefinition(pattern[1:], key) || len(key) > 0 && matchesByDefinition(pattern, key[1:])
	}
	return len(key) > 0 && (pattern[0] == "*" || pattern[0] == key[0]) && matchesByDefinition(pattern[1:], key[1:])
}

func TestTrieMatchesAsEachPatternAloneWould(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	draw := func() string {
		words := make([]string, random.IntN(6))
		for i := range words {
			words[i] = []string{"a", "b", "", "*", "#"}[random.IntN(5)]
		}
		return strings.Join(words, ".")
	}
	var trie topicNode
	patterns := make([]string, 300)
	for i := range patterns {
		patterns[i] = draw()
		trie.insert(patterns[i], i)
	}
	for range 500 {
		key := draw()
		var want []int
		for i, pattern := range patterns {
			if matchesByDefinition(facts.Words(pattern), facts.Words(key)) {
				want = append(want, i)
			}
		}
		if got := slices.Sorted(slices.Values(trie.match(key, nil))); !slices.Equal(got, want) {
			t.Fatalf("%q matches patterns %v, want %v", key, got, want)
		}
	}
}

func TestTopicExpressionAgreesWithTheIndex(t *testing.T) {
	keys := []string{"a", "b+", "*", "#", ""}
	for _, first := range slices.Clone(keys) {
		for _, second := range keys[:5] {
			keys = append(keys, first+"."+second, first+"."+second+".a", "#."+first+"."+second)
		}
	}
	for _, bindingKey := range keys {
		expression := regexp.MustCompile(TopicExpression(bindingKey))
		for _, key := range keys {
			if got := expression.MatchString("." + key); key != "" && got != AdmitsKey(topology.Topic, bindingKey, key) {
				t.Errorf("%q on %q gives %v", expression, key, got)
			}
		}
	}
}
