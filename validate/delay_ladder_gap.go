package validate

import (
	"fmt"

	"github.com/rmqtopo/rmqtopo/internal/fault"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
)

var delayLadderGap = Rule{
	Name:     "delay-ladder-gap",
	Severity: Warning,
	Summary:  "A level of a delay ladder lacks a part, so messages with some delays are lost.",
	Doc: `In a ladder, as NServiceBus and Celery build one, each exchange reads one word of the key. One value sends the message
to a queue where it waits, and the other straight on to the next level. The rule recognises a level by that shape and
by its neighbours, not by its name.`,
	Bad: `exchanges:
  two: {type: topic}
  one: {type: topic, bindings: [{exchange: two, key: "0.#"}]}
  due: {type: topic}
queues:
  two: {message_ttl: 2s, dead_letter: {exchange: one}, bindings: [{exchange: two, key: "1.#"}]}
  one: {message_ttl: 1s, dead_letter: {exchange: due}, bindings: [{exchange: one, key: "*.1.#"}]}
  tasks: {bindings: [{exchange: due, key: "#"}]}
`,
	Good: `exchanges:
  two: {type: topic}
  one: {type: topic, bindings: [{exchange: two, key: "0.#"}]}
  due: {type: topic, bindings: [{exchange: one, key: "*.0.#"}]}
queues:
  two: {message_ttl: 2s, dead_letter: {exchange: one}, bindings: [{exchange: two, key: "1.#"}]}
  one: {message_ttl: 1s, dead_letter: {exchange: due}, bindings: [{exchange: one, key: "*.1.#"}]}
  tasks: {bindings: [{exchange: due, key: "#"}]}
`,
	check: checkLadders,
}

func checkLadders(p *pass) {
	faults := p.faults(fault.LevelLacksBypass, fault.LevelLacksQueue, fault.LevelDiscards)
	reportByCause(p, faults, func(f *fault.Fault) string { return f.Exchange.Name }, func(faults []*fault.Fault) Finding {
		f := faults[0]
		level, next, key := display.Name(f.Exchange.Name), display.Name(f.Culprit), display.Name(f.Pattern)
		if f.Culprit == "" {
			next = "the next level"
		}
		finding := Finding{Message: fmt.Sprintf("exchange %s is a level of a delay ladder, and has no binding for %s, so messages with such a delay are dropped", level, key)}
		switch f.Kind {
		case fault.LevelLacksBypass:
			finding.Fix = fmt.Sprintf("bind %s to %s with key %s", next, level, key)
		case fault.LevelLacksQueue:
			finding.Fix = fmt.Sprintf("bind a queue to %s with key %s, with this level's message_ttl and dead_letter: {exchange: %s}", level, key, next)
		default:
			finding.Message = fmt.Sprintf("%s is a level of a delay ladder, and has no dead-letter exchange, so messages are discarded once they have waited", display.Name(f.Queue.Name))
			finding.Fix = fmt.Sprintf("add dead_letter: {exchange: %s}", next)
		}
		return finding
	})
}
