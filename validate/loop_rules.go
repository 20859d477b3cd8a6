package validate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rmqtopo/rmqtopo/internal/fault"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/internal/text/group"
	"github.com/rmqtopo/rmqtopo/simulate"
	"github.com/rmqtopo/rmqtopo/topology"
)

var deadLetterCycle = Rule{
	Name:     "dead-letter-cycle",
	Severity: Error,
	Summary:  "A message can go round a dead-letter loop with no rejection, and the broker then drops it.",
	Doc: `The broker lets a dead letter back into a queue only if a consumer has rejected it since it was last there. Expiry,
overflow and the delivery limit do not count. The finding is a warning if the loop needs a message to expire, overflow
or pass its delivery limit in a queue that has consumers. From RabbitMQ 4.0, that can happen in every retry loop on a
quorum queue with the default limit. Say which queues have consumers with ` + "`consumed`" + `.`,
	Bad: `queues:
  orders:
    message_ttl: 30s
    dead_letter: {queue: orders.held}
  orders.held:
    message_ttl: 10s
    dead_letter: {queue: orders}
`,
	Good: `queues:
  orders:
    dead_letter: {queue: orders.held}
  orders.held:
    message_ttl: 10s
    dead_letter: {queue: orders}
`,
	check: checkCycles,
}

var deadLetterHotLoop = Rule{
	Name:     "dead-letter-hot-loop",
	Severity: Warning,
	Summary:  "A rejected message comes back with no delay.",
	Doc: `A message that always fails then keeps the consumer and the broker busy for ever. The usual cause is a
policy or a default that gives the dead-letter queue the same dead-letter exchange as the queues that feed it.`,
	Bad: `queues:
  orders:
    dead_letter: {exchange: amq.direct}
    bindings: [{exchange: amq.direct, key: order}]
`,
	Good: `queues:
  orders:
    dead_letter: {queue: orders.wait}
    bindings: [{exchange: amq.direct, key: order}]
  orders.wait:
    message_ttl: 30s
    consumed: false
    dead_letter: {queue: orders}
`,
	check: checkHotLoops,
}

var deadLetterDuplicates = Rule{
	Name:     "dead-letter-duplicates",
	Severity: Warning,
	Summary:  "A retry also reaches queues that already had the message.",
	Doc: `Dead-lettering routes afresh. A retry that returns through a shared exchange goes to every queue bound
for its key, so one consumer's failure makes the others handle the message again.`,
	Bad: `queues:
  billing:
    dead_letter: {queue: billing.wait}
    bindings: [{exchange: amq.topic, key: order.paid}]
  shipping:
    bindings: [{exchange: amq.topic, key: order.paid}]
  billing.wait:
    message_ttl: 30s
    consumed: false
    dead_letter: {exchange: amq.topic, routing_key: order.paid}
`,
	Good: `queues:
  billing:
    dead_letter: {queue: billing.wait}
    bindings: [{exchange: amq.topic, key: order.paid}]
  shipping:
    bindings: [{exchange: amq.topic, key: order.paid}]
  billing.wait:
    message_ttl: 30s
    consumed: false
    dead_letter: {queue: billing}
`,
	check: checkDuplicates,
}

var retryUnbounded = Rule{
	Name:     "retry-unbounded",
	Severity: Info,
	Summary:  "A retry loop works, but only its consumer can end it.",
	Doc: `The broker never stops a loop that has a rejection in it. The consumer has to read the count in the x-death
header, and park the message after the last attempt. A quorum queue's delivery limit bounds retries
without that, though with no pause between them.`,
	Bad: `queues:
  orders:
    dead_letter: {queue: orders.wait}
  orders.wait:
    message_ttl: 30s
    consumed: false
    dead_letter: {queue: orders}
`,
	Good: `queues:
  orders:
    type: quorum
    delivery_limit: 5
    dead_letter: {queue: orders.dead}
  orders.dead: {}
`,
	check: checkRetries,
}

// loopCause is what loops have in common: the dead-letter setting of the queue that most of them share.
type loopCause struct {
	written
	partial bool
}

func reportLoops(p *pass, kind fault.Kind, describe func(f *fault.Fault, path string) Finding) {
	faults, loops := p.faults(kind), map[*topology.QueueSettings]int{}
	for _, f := range faults {
		for _, leg := range f.Path {
			loops[leg.Queue]++
		}
	}
	reportByCause(p, faults, func(f *fault.Fault) loopCause {
		hub := slices.MaxFunc(f.Path, func(a, b fault.Leg) int { return loops[a.Queue] - loops[b.Queue] }).Queue
		return loopCause{writtenAt(hub.DeadLetterExchange.From, hub.Name), f.Partial}
	}, func(faults []*fault.Fault) Finding {
		f := faults[0]
		from := f.Path[0].Queue.DeadLetterExchange.From
		finding := describe(f, describePath(f.Path))
		finding.Pos = from.Pos
		others := group.Names(faults, func(f *fault.Fault) string { return f.Path[0].Queue.Name })[1:]
		if len(others) > 0 {
			finding.Message += "; likewise for " + display.Names(others)
		}
		if from.Policy != nil && len(f.Path) == 1 && kind != fault.RetriesDuplicate {
			finding.Fix = fmt.Sprintf("narrow the pattern of %s so that it leaves out the queues that its dead letters go to", from)
		}
		return finding
	})
}

// pathShown bounds the queues of a loop that are spelt out.
const pathShown = 8

// describePath gives, for example, "orders (rejected) -> orders.wait (TTL of 30s) -> orders".
func describePath(path []fault.Leg) string {
	var stops []string
	for _, leg := range path[:min(len(path), pathShown)] {
		how := "rejected"
		if simulate.Reason(leg.Reason) != simulate.Rejected {
			var from topology.Origin
			how, from = limitOf(leg)
			if from.Policy != nil {
				how += " from " + from.String()
			}
		}
		stops = append(stops, fmt.Sprintf("%s (%s)", display.Name(leg.Queue.Name), how))
	}
	if len(path) > pathShown {
		stops = append(stops, display.Number(len(path)-pathShown)+" more")
	}
	return strings.Join(append(stops, display.Name(path[0].Queue.Name)), " -> ")
}

func checkCycles(p *pass) {
	reportLoops(p, fault.DeadLettersCycle, func(f *fault.Fault, path string) Finding {
		fate := "drops it"
		if f.Path[len(f.Path)-1].Queue.AtLeastOnce.Value {
			fate = "never delivers it again"
		}
		finding := Finding{
			Message: fmt.Sprintf("a message can go round %s with no rejection, and the broker then %s", path, fate),
			Fix:     "remove the limit from the queue that has the consumers, or send its dead letters to a queue that keeps them",
		}
		if len(f.Path) == 1 {
			finding.Fix = "send its dead letters to another queue"
		}
		if i := slices.IndexFunc(f.Path, func(leg fault.Leg) bool { return simulate.Reason(leg.Reason) == simulate.DeliveryLimit }); i >= 0 && len(f.Path) > 1 {
			finding.Fix = fmt.Sprintf("%s on %s and count attempts by x-death, or send its dead letters to a queue that keeps them",
				unlimitedDeliveriesFix(f.Path[i].Queue), display.Name(f.Path[i].Queue.Name))
		}
		if f.Partial {
			finding.Severity = Warning
		}
		return finding
	})
}

func checkHotLoops(p *pass) {
	reportLoops(p, fault.RejectionsSpin, func(_ *fault.Fault, path string) Finding {
		return Finding{
			Message: "a rejected message comes straight back, so one that always fails goes round " + path + " for ever",
			Fix:     "dead-letter to a wait queue with a TTL or to a queue that keeps the message; a dead-letter queue needs no dead_letter of its own",
		}
	})
}

func checkRetries(p *pass) {
	reportLoops(p, fault.RejectionsRetry, func(_ *fault.Fault, path string) Finding {
		return Finding{
			Message: "a message goes round " + path + " for as long as it is rejected",
			Fix:     "have the consumer read the count in x-death and park the message after the last attempt, then silence this rule",
		}
	})
}

func checkDuplicates(p *pass) {
	reportLoops(p, fault.RetriesDuplicate, func(f *fault.Fault, path string) Finding {
		home, recipient, related := display.Name(f.Path[0].Queue.Name), display.Name(f.Queue.Name), f.Queue.Pos
		if f.Link != nil {
			recipient, related = f.Link.String(), f.Link.Pos
		}
		return Finding{
			Related: related,
			Message: fmt.Sprintf("each retry round %s passes %s, which gives %s another copy of a message that it already had",
				path, exchangeLabel(f.Exchange.Name), recipient),
			Fix: fmt.Sprintf("return retries to %s alone, with dead_letter: {queue: %[1]s} on a wait queue of its own, or by a key that only it binds", home),
		}
	})
}
