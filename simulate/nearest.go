package simulate

import (
	"cmp"
	"slices"

	"github.com/agnivade/levenshtein"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/routing"
	"github.com/rmqtopo/rmqtopo/topology"
)

// nearestShown is how many near misses are worth reading.
const nearestShown = 3

// Nearest returns up to three bindings of the message's exchange that come closest to
// matching it, closest first, each with a different key or different header conditions.
func (s *Simulator) Nearest(message topology.Message) []*topology.Binding {
	exchange := s.resolved.Exchange(message.Exchange)
	if exchange == nil {
		return nil
	}
	return nearestBindings(exchange, message)
}

func nearestBindings(exchange *topology.ExchangeSettings, message topology.Message) []*topology.Binding {
	type candidate struct {
		binding  *topology.Binding
		distance int
	}
	var candidates []candidate
	algorithm, words, seen := exchange.RoutesAs(), facts.Words(message.Key), map[string]bool{}
	for _, binding := range exchange.Bindings {
		condition := binding.Key
		if algorithm == topology.Headers {
			condition = binding.Arguments.String()
		}
		if seen[condition] {
			continue
		}
		seen[condition] = true
		switch algorithm {
		case topology.Direct:
			candidates = append(candidates, candidate{binding, levenshtein.ComputeDistance(message.Key, binding.Key)})
		case topology.Topic:
			candidates = append(candidates, candidate{binding, patternDistance(facts.Words(binding.Key), words)})
		case topology.Headers:
			candidates = append(candidates, candidate{binding, headerDistance(routing.NewHeaderRule(binding.Arguments), message.Headers)})
		}
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int { return cmp.Compare(a.distance, b.distance) })
	var nearest []*topology.Binding
	for _, c := range candidates[:min(len(candidates), nearestShown)] {
		nearest = append(nearest, c.binding)
	}
	return nearest
}

// patternDistance is the cost of editing a key until the pattern matches it: the letters
// of a word that is misspelt or missing, and a fixed price for a word too many.
func patternDistance(pattern, key []string) int {
	const surplus = 2
	row := make([]int, len(key)+1)
	for j := range row {
		row[j] = j * surplus
	}
	for _, word := range pattern {
		if word == "#" {
			for j := range key {
				row[j+1] = min(row[j+1], row[j])
			}
			continue
		}
		diagonal, missing := row[0], len(word)+len(".")
		row[0] += missing
		for j, keyWord := range key {
			if word != "*" && word != keyWord {
				diagonal += levenshtein.ComputeDistance(word, keyWord)
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j+1]+missing, row[j]+surplus)
		}
	}
	return row[len(key)]
}

// headerDistance counts a wrong value as 1 and a missing header as 2.
func headerDistance(rule routing.HeaderRule, headers topology.Table) int {
	const missing = 2
	sum, least := 0, missing+1
	for _, condition := range rule.Conditions {
		cost := missing
		if condition.Holds(headers) {
			cost = 0
		} else if _, present := headers[condition.Name]; present {
			cost = 1
		}
		sum, least = sum+cost, min(least, cost)
	}
	if rule.Any {
		return least
	}
	return sum
}
