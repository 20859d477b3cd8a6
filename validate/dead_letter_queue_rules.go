package validate

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/fault"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/internal/text/group"
)

var deadLetterRefused = Rule{
	Name:     "dead-letter-refused",
	Severity: Warning,
	Summary:  "Dead letters go to a queue with reject-publish, and nobody is there to be told when it is full.",
	Doc: `A full classic queue turns dead letters away, and they are lost. A full quorum queue still takes them, so it grows
past its limit. That is reported if it is a queue that keeps dead letters. The source queue learns of a refusal only
if it is a quorum queue with the at-least-once strategy. It then keeps the message until there is room.`,
	Bad: `queues:
  jobs:
    dead_letter: {queue: jobs.dead}
  jobs.dead: {max_length: 1000, overflow: reject-publish}
`,
	Good: `queues:
  jobs:
    type: quorum
    overflow: reject-publish
    dead_letter: {queue: jobs.dead, strategy: at-least-once}
  jobs.dead: {max_length: 1000, overflow: reject-publish}
`,
	check: checkRefusedDeadLetters,
}

var deadLetterMixed = Rule{
	Name:     "dead-letter-mixed",
	Severity: Warning,
	Summary:  "A dead-letter queue also gets the dead letters of a queue that has its own dead-letter queue.",
	Doc: `A dead letter goes to every queue that is bound for its key. So if two queues dead-letter with one key, each
dead-letter queue holds both services' failures, and replaying both repeats each message. The rule pairs a dead-letter
queue with the queue that it is named after. So an audit queue, named after no other queue, is not reported.`,
	Bad: `queues:
  mail: {dead_letter: {exchange: amq.direct, routing_key: dead}}
  stats: {dead_letter: {exchange: amq.direct, routing_key: dead}}
  mail.dlq: {bindings: [{exchange: amq.direct, key: dead}]}
  stats.dlq: {bindings: [{exchange: amq.direct, key: dead}]}
`,
	Good: `queues:
  mail: {dead_letter: {queue: mail.dlq}}
  stats: {dead_letter: {queue: stats.dlq}}
  mail.dlq: {}
  stats.dlq: {}
`,
	check: checkMixedDeadLetters,
}

var deadLetterQueueIdle = Rule{
	Name:     "dead-letter-queue-idle",
	Severity: Warning,
	Summary:  "Nothing dead-letters to a dead-letter queue, while a queue discards messages.",
	Doc: `Declaring a dead-letter exchange and a queue for it does nothing until another queue names that exchange. A
dead-letter queue that is named after a work queue is reported only if that work queue discards messages. A parking
queue that is named after no work queue is not reported. The default delivery limit does not count as discarding, and
queues that silence dead-letter-missing are skipped.`,
	Bad: `queues:
  readings: {message_ttl: 1d}
  readings.dead: {}
`,
	Good: `queues:
  readings:
    message_ttl: 1d
    dead_letter: {queue: readings.dead}
  readings.dead: {}
`,
	check: checkIdleDeadLetterQueues,
}

// refusal is a cause of refused dead letters.
type refusal struct {
	written
	kind fault.Kind
}

func checkRefusedDeadLetters(p *pass) {
	reportByCause(p, p.faults(fault.DeadLettersRefused, fault.DeadLettersOverrun), func(f *fault.Fault) refusal {
		return refusal{writtenAt(f.Queue.Overflow.From, f.Queue.Name), f.Kind}
	}, func(faults []*fault.Fault) Finding {
		f := faults[0]
		limit, _ := limitOf(fault.Leg{Queue: f.Queue, Reason: facts.MaxLength})
		finding := Finding{
			Pos: f.Queue.Overflow.From.Pos, Related: p.Queue(f.Culprit).DeadLetterExchange.From.Pos,
			Fix: "remove the length limit, or have each queue that dead-letters to it do so at least once, which takes a quorum queue",
			Message: fmt.Sprintf("at its %s, %s turns away the dead letters of %s, and they are lost",
				limit, display.Name(f.Queue.Name), display.Name(f.Culprit)),
		}
		if f.Kind == fault.DeadLettersOverrun {
			finding.Message = fmt.Sprintf("the %s does not bound %s: a full quorum queue takes the dead letters of %s all the same",
				limit, display.Name(f.Queue.Name), display.Name(f.Culprit))
		}
		if len(faults) > 1 {
			finding.Message += "; likewise for " + queueNames(faults[1:])
		}
		return finding
	})
}

func checkMixedDeadLetters(p *pass) {
	reportByCause(p, p.faults(fault.DeadLettersMixed), func(f *fault.Fault) string { return f.Exchange.Name }, func(faults []*fault.Fault) Finding {
		f := faults[0]
		stranger := p.Queue(f.Culprit)
		finding := Finding{
			Related: cmp.Or(stranger.DeadLetterRoutingKey.From.Pos, stranger.DeadLetterExchange.From.Pos),
			Message: fmt.Sprintf("%s also gets the dead letters of %s by %s, although %s is there for those",
				display.Name(f.Queue.Name), display.Name(f.Culprit), exchangeLabel(f.Exchange.Name), display.Name(f.Other.Name)),
			Fix: fmt.Sprintf("send each queue's dead letters to its own, as with dead_letter: {queue: %s} on %s", display.Name(f.Other.Name), display.Name(f.Culprit)),
		}
		if len(faults) > 1 {
			finding.Message += "; likewise for " + queueNames(faults[1:])
		}
		return finding
	})
}

func checkIdleDeadLetterQueues(p *pass) {
	faults := slices.DeleteFunc(p.faults(fault.DeadLetterQueueIdle), func(f *fault.Fault) bool {
		return slices.Contains(p.Queue(f.Culprit).LintIgnore, deadLetterMissing.Name)
	})
	reportByCause(p, faults, func(f *fault.Fault) string { return f.Queue.Name }, func(faults []*fault.Fault) Finding {
		f := faults[0]
		discarding := display.Names(group.Names(faults, func(f *fault.Fault) string { return f.Culprit }))
		return Finding{
			Related: p.Queue(f.Culprit).Pos,
			Message: fmt.Sprintf("nothing dead-letters to %s, while messages in %s are discarded for want of a dead-letter exchange", display.Name(f.Queue.Name), discarding),
			Fix:     fmt.Sprintf("add dead_letter: {queue: %s} to %s, or silence this rule if applications fill that queue themselves", display.Name(f.Queue.Name), discarding),
		}
	})
}
