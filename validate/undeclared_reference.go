package validate

import (
	"fmt"
	"maps"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
	"github.com/rmqtopo/rmqtopo/internal/facts/link"
	"github.com/rmqtopo/rmqtopo/internal/fault"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/internal/text/group"
	"github.com/rmqtopo/rmqtopo/internal/text/suggest"
	"github.com/rmqtopo/rmqtopo/simulate"
	"github.com/rmqtopo/rmqtopo/topology"
)

var undeclaredReference = Rule{
	Name:     "undeclared-reference",
	Severity: Error,
	Summary:  "A binding, dead-letter target, alternate exchange, publisher or test names nothing declared.",
	Doc: `The broker refuses a binding with a missing end, but it accepts a dead-letter exchange or an alternate exchange that
does not exist, and then drops every message sent there. Declare the object, or mark it ` + "`external: true`" + ` if someone
else does. One finding covers all uses of a missing name for the same purpose, such as dead-lettering.`,
	Bad: `exchanges:
  orders.dlx: {type: fanout}
queues:
  orders:
    dead_letter: {exchange: order.dlx}
  orders.dead:
    bindings: [{exchange: orders.dlx}]
`,
	Good: `exchanges:
  orders.dlx: {type: fanout}
queues:
  orders:
    dead_letter: {exchange: orders.dlx}
  orders.dead:
    bindings: [{exchange: orders.dlx}]
`,
	check: checkReferences,
}

// A role is what a name is used for. Its text takes the users, then the missing name.
type role struct {
	kind topology.Kind
	text string
}

var (
	bindingSource      = role{topology.KindExchange, "%s cannot be bound to exchange %s, which is not declared"}
	boundExchange      = role{topology.KindExchange, "the broker refuses a binding from %s to exchange %s, which is not declared"}
	boundQueue         = role{topology.KindQueue, "the broker refuses a binding from %s to queue %s, which is not declared"}
	deadLetterExchange = role{topology.KindExchange, "dead letters of %s are dropped: they go to exchange %s, which is not declared"}
	deadLetterQueue    = role{topology.KindQueue, "dead letters of %s are dropped: they go to queue %s, which is not declared"}
	alternateExchange  = role{topology.KindExchange, "what %s cannot route is dropped: its alternate exchange %s is not declared"}
	publishedExchange  = role{topology.KindExchange, "the broker closes the channel of publisher %s: exchange %s is not declared"}
	testedExchange     = role{topology.KindExchange, "test %s publishes to exchange %s, which is not declared"}
	testedQueue        = role{topology.KindQueue, "test %s names queue %s, which is not declared"}
)

type missingName struct {
	role role
	name string
}

// use is one object's reference to a missing name.
type use struct {
	subject subject
	user    string
	pos     topology.Position
	witness *topology.Scenario
}

type referenceCheck struct {
	*pass
	missing group.Groups[missingName, use]
	// unrouted is filled by unroutedAt.
	unrouted map[string]*fault.Fault
}

func (c *referenceCheck) declared(r role, name string) bool {
	return r.kind == topology.KindQueue && c.Queue(name) != nil || r.kind == topology.KindExchange && c.Exchange(name) != nil
}

func (c *referenceCheck) refer(r role, name string, u use) {
	if !c.declared(r, name) && !c.silenced(u.subject) {
		c.missing.Add(missingName{r, name}, u)
	}
}

func checkReferences(p *pass) {
	c := &referenceCheck{pass: p}
	for _, binding := range p.Vhost.Bindings {
		c.checkBinding(binding)
	}
	for _, queue := range p.Queues {
		c.checkDeadLetterTarget(queue)
	}
	for _, exchange := range p.Exchanges {
		if alternate := exchange.AlternateExchange; alternate.Set && !exchange.External && !effective.IgnoresSettings(exchange) {
			c.refer(alternateExchange, alternate.Value, use{subject: ofExchange(exchange.Exchange), user: exchange.Name, pos: alternate.From.Pos})
		}
	}
	for _, publisher := range p.Vhost.Publishers {
		publish := &topology.Scenario{Message: topology.Message{Exchange: publisher.Exchange}}
		c.refer(publishedExchange, publisher.Exchange, use{ofPublisher(publisher), publisher.Name, publisher.At("exchange"), publish})
	}
	for _, test := range p.Vhost.Tests {
		c.checkTest(test)
	}
	c.reportAll()
}

func (c *referenceCheck) checkBinding(b *topology.Binding) {
	destination := boundQueue
	if b.DestinationKind == topology.KindExchange {
		destination = boundExchange
	}
	if !c.declared(bindingSource, b.Source) || !c.declared(destination, b.Destination) {
		c.refer(bindingSource, b.Source, use{subject: c.ofBinding(b), user: b.Destination, pos: b.At("exchange")})
		c.refer(destination, b.Destination, use{subject: c.ofBinding(b), user: b.Source, pos: b.At("destination")})
	}
}

func (c *referenceCheck) checkDeadLetterTarget(queue *topology.QueueSettings) {
	exchange, key := queue.DeadLetterExchange, queue.DeadLetterRoutingKey
	if queue.External || !exchange.Set {
		return
	}
	target, given := deadLetterExchange, exchange
	if _, byName := effective.DeadLetterQueue(queue); byName {
		target, given = deadLetterQueue, key
	}
	if !c.declared(target, given.Value) {
		rejection := &topology.Scenario{Message: topology.Message{Key: queue.Name}, Reject: map[string]int{queue.Name: 1}}
		c.refer(target, given.Value, use{ofQueue(queue.Queue), queue.Name, given.From.Pos, rejection})
	}
}

func (c *referenceCheck) checkTest(test *topology.Test) {
	// A test may well show that a publish to a missing exchange is refused.
	if test.Expect.Publish != "refused" {
		c.refer(testedExchange, test.Scenario.Message.Exchange, use{subject: ofTest(test), user: test.Name, pos: test.At("publish", "exchange")})
	}
	queues := func(field string, names []string) {
		for _, name := range names {
			if !link.HasQueue(c.web.Downstream(), name) {
				c.refer(testedQueue, name, use{subject: ofTest(test), user: test.Name, pos: test.At(field, name)})
			}
		}
	}
	queues("reject", slices.Sorted(maps.Keys(test.Scenario.Reject)))
	queues("requeue", slices.Sorted(maps.Keys(test.Scenario.Requeue)))
	queues("full", test.Scenario.Full)
	queues("ack", test.Scenario.Ack)
	queues("queues", test.Expect.Queues)
	queues("routed", test.Expect.Routed)
}

// maxSuggestions bounds the searches for a near name, each of which reads every name.
const maxSuggestions = 100

func (c *referenceCheck) reportAll() {
	if len(c.missing.Keys) == 0 {
		return
	}
	names := map[topology.Kind][]string{}
	for _, exchange := range c.Exchanges {
		names[topology.KindExchange] = append(names[topology.KindExchange], exchange.Name)
	}
	for _, queue := range c.Queues {
		names[topology.KindQueue] = append(names[topology.KindQueue], queue.Name)
	}
	for i, missing := range c.missing.Keys {
		if i == maxSuggestions {
			clear(names)
		}
		uses := c.missing.Members[missing]
		users := group.Names(uses, func(u use) string { return u.user })
		subjects := make([]subject, len(uses))
		for i, u := range uses {
			subjects[i] = u.subject
		}
		var witness []string
		if missing.role == alternateExchange {
			witness = c.unroutedAt(users)
		} else if uses[0].witness != nil {
			witness = simulate.Arguments(*uses[0].witness)
		}
		c.report(subjects[0], Finding{
			Pos: uses[0].pos, Also: namesAfterFirst(subjects), Witness: witness,
			Message: fmt.Sprintf(missing.role.text, display.Names(users), display.Name(missing.name)),
			Fix:     c.fix(missing, names[missing.role.kind]),
		})
	}
}

// unroutedAt gives a witness for exchanges whose alternate is missing, or nil if they route everything.
func (c *referenceCheck) unroutedAt(exchanges []string) []string {
	if c.unrouted == nil {
		c.unrouted = map[string]*fault.Fault{}
		for _, f := range c.faults(fault.AlternateUndeclared) {
			c.unrouted[f.Exchange.Name] = f
		}
	}
	for _, exchange := range exchanges {
		if f := c.unrouted[exchange]; f != nil {
			if scenario, shown := f.Witness(); shown {
				return simulate.Arguments(scenario)
			}
		}
	}
	return nil
}

func (c *referenceCheck) fix(missing missingName, declared []string) string {
	if question := suggest.DidYouMean(missing.name, declared); question != "" {
		return question
	}
	if missing.role == deadLetterExchange && c.Queue(missing.name) != nil {
		return fmt.Sprintf("%s is a queue: write dead_letter: {queue: %[1]s}", display.Name(missing.name))
	}
	return fmt.Sprintf("declare it under %ss, with `external: true` if someone else creates it", missing.role.kind)
}
