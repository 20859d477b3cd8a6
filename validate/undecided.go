package validate

import (
	"fmt"

	"github.com/rmqtopo/rmqtopo/topology"
)

var analysisUndecided = Rule{
	Name:     "undecided",
	Severity: Warning,
	Summary:  "Reasoning over all keys reached its work limit, so faults at that place may be missed.",
	Doc: `The findings that are reported still hold. The limit is reached by patterns with many # words, or by
thousands of patterns that all overlap. Declared publishers narrow the keys that have to be followed.`,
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
	var places []subject
	for _, place := range p.survey().Undecided {
		var s subject
		if place.Kind == topology.KindQueue {
			s = ofQueue(p.Queue(place.Name).Queue)
		} else {
			s = ofExchange(p.Exchange(place.Name).Exchange)
		}
		if !p.silenced(s) {
			places = append(places, s)
		}
	}
	if len(places) > 0 {
		p.report(places[0], Finding{
			Also:    also(places),
			Message: fmt.Sprintf("the work limit was reached at %s, so routing faults there may be missed", named(places)),
			Fix:     "use fewer # words in the patterns there, declare publishers, or cover the place with tests",
		})
	}
}
