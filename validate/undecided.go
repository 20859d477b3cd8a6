package validate

import (
	"fmt"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/text/group"
	"github.com/rmqtopo/rmqtopo/topology"
)

var analysisUndecided = Rule{
	Name:     "undecided",
	Severity: Warning,
	Summary:  "Faults may be missed, as lint reached its work limit or cannot match a policy's pattern offline.",
	Doc: `The findings that are reported still hold. The limit is reached by patterns with many # words, or by
thousands of patterns that all overlap. Declared publishers narrow the keys that have to be followed.
A policy whose pattern needs syntax that only PCRE has, or is too slow, is taken not to match.`,
	Bad: `exchanges:
  events: {type: topic}
queues:
  search:
    bindings: [{exchange: events, key: "#.*.*.*.*.*.*.*.*.*.*.*.*.*.*.*.*.*.*.*.*"}]
  audit:
    bindings: [{exchange: events, key: "#"}]
publishers:
  relay: {exchange: events, keys: ["#.a.#.b.#.c.#.d.#.e.#"]}
`,
	Good: `exchanges:
  events: {type: topic}
queues:
  audit:
    bindings: [{exchange: events, key: "#"}]
publishers:
  relay: {exchange: events, keys: ["#"]}
`,
	check: checkUndecided,
}

func checkUndecided(p *pass) {
	checkUndecidedPolicies(p)
	var places []subject
	for _, place := range p.survey().Undecided {
		var s subject
		switch place.Kind {
		case topology.KindQueue:
			s = ofQueue(p.Queue(place.Name).Queue)
		case topology.KindShovel:
			s = ofShovel(p.Vhost.Shovels[slices.IndexFunc(p.Vhost.Shovels, func(shovel *topology.Shovel) bool { return shovel.Name == place.Name })])
		default:
			s = ofExchange(p.Exchange(place.Name).Exchange)
		}
		if !p.silenced(s) {
			places = append(places, s)
		}
	}
	if len(places) > 0 {
		p.report(places[0], Finding{
			Also:    namesAfterFirst(places),
			Message: fmt.Sprintf("the work limit was reached at %s, so routing faults there may be missed", named(places)),
			Fix:     "use fewer # words in the patterns there, declare publishers, or cover the place with tests",
		})
	}
}

func checkUndecidedPolicies(p *pass) {
	// A pattern that the broker refuses too is already reported as invalid.
	refused := map[topology.Position]bool{}
	var undecided group.Groups[clash, subject]
	for m := range p.policyMatches() {
		for _, policy := range m.Undecided {
			p.addClash(&undecided, clash{policy: policy}, m)
		}
	}
	if len(undecided.Keys) > 0 {
		for _, refusal := range p.Refusals() {
			refused[refusal.Pos] = true
		}
	}
	for _, c := range undecided.Keys {
		if pos := c.policy.At("pattern"); pos.Line == 0 || !refused[pos] {
			p.reportClash(c, undecided.Members[c], Finding{
				Pos:     pos,
				Message: fmt.Sprintf("the pattern of %s cannot be matched offline, so %s may have settings that were not checked", c.label(c.policy), named(undecided.Members[c])),
				Fix:     "write a simpler pattern, with no syntax that only PCRE has",
			})
		}
	}
}
