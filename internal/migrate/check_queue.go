package migrate

import (
	"fmt"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
	"github.com/rmqtopo/rmqtopo/internal/hazard"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/internal/text/units"
	"github.com/rmqtopo/rmqtopo/simulate"
	"github.com/rmqtopo/rmqtopo/topology"
)

// Queue returns the hazards of replacing a queue with its form in [Facts.After].
func (c *Checker) Queue(name string) []Hazard {
	before, after := c.live.Queue(name), c.After.Queue(name)
	if before == nil || after == nil || sameQueue(before.Queue, after.Queue, c.live.Version) {
		return nil // at most an unfinished migration to clear up, which nothing should stop
	}
	var hs hazards
	switch {
	case before.Type == topology.Stream:
		hs.refuse("stream", "a stream cannot be migrated, as its offsets and history would not survive; declare a new one under another name")
		return hs
	case before.AutoDelete:
		hs.refuse("auto-delete", "an auto-delete queue cannot be migrated, as it goes with its messages when a consumer leaves; let it go, then apply")
		return hs
	}
	c.checkAlarm(&hs, name)
	c.checkConsumers(&hs, name)
	c.checkBacklog(&hs, before, after)
	c.checkDefaultExchange(&hs, name)
	c.checkBindings(&hs, before.Bindings)
	c.checkHoldingQueues(&hs, before, after)
	c.checkNet(&hs, before)
	if len(before.Bindings) == 0 {
		hs.note("undeclared-publishers", "it has no bindings, so only the default exchange can feed it, which cannot be diverted; "+
			"the migration is called off if a message comes within %s, and a later one can be lost", unboundQuietTime)
	} else {
		hs.note("undeclared-publishers", "whatever is sent to it through the default exchange by a publisher that the file does not declare can be lost")
	}
	return hs
}

func (c *Checker) isResumed(queue string) bool {
	_, resumed := c.resumed[object{topology.KindQueue, queue}]
	return resumed
}

// checkAlarm lets an unfinished migration go on, which can at least put the routing back.
func (c *Checker) checkAlarm(hs *hazards, name string) {
	if c.Alarm != nil && !c.isResumed(name) {
		hs.refuse("alarm", "%v, so the backlog could not be moved; clear the alarm first", c.Alarm)
	}
}

func (c *Checker) checkNet(hs *hazards, before *topology.QueueSettings) {
	net := queueNetFor(before, c.live.Version)
	if net.catches && net.undecided {
		refuseTie(hs, before.Policy)
	}
	if net.catches {
		c.requirePolicymaker(hs, "catches messages at the queue's delivery limit")
	}
	mayLook := net.limitLeft(c.mayWritePolicies()) == nil
	for _, protocol := range c.Protocols {
		switch {
		case !broker.NamesAMQP10(protocol):
			hs.note("messages-converted", "%s clients are connected; their messages move as AMQP 0-9-1, which drops the properties that it has no place for", display.Text(protocol))
		case c.live.Version.AtLeast(4, 0) && !mayLook:
			hs.note("messages-converted", "AMQP 1.0 clients are connected, and the queue's delivery limit cannot be lifted to look for their messages; "+
				"those in the backlog move as AMQP 0-9-1, without subject, group-sequence, typed ids and the like")
		}
	}
}

func sameQueue(a, b *topology.Queue, version topology.Version) bool {
	const limit = "x-delivery-limit"
	first, second := a.BrokerArguments(version), b.BrokerArguments(version)
	if (a.UnlimitedDeliveries || b.UnlimitedDeliveries) &&
		topology.MeansUnlimitedDeliveries(first[limit], version) && topology.MeansUnlimitedDeliveries(second[limit], version) {
		second[limit] = first[limit]
	}
	return a.Durable == b.Durable && a.AutoDelete == b.AutoDelete && first.Equal(second)
}

func (c *Checker) checkConsumers(hs *hazards, name string) {
	// After a kill the statistics still show our own consumer. The migration looks for itself.
	if c.isResumed(name) {
		return
	}
	consumers, counted := c.Consumers[name]
	switch unacked := c.Counts[name].Unacked; {
	case consumers > 0:
		hs.refuseWithout(hazard.CancelConsumers, "", "consumers", "its %s will be cancelled, and must subscribe again", display.Count(consumers, "consumer"))
	case unacked > 0:
		hs.refuseWithout(hazard.CancelConsumers, "", "consumers", "a client holds %s unacknowledged, which the migration would have to wait for", display.Count(unacked, "message"))
	case !counted:
		hs.note("consumers", "the broker lists no consumers without its metrics collector; apply counts them, and needs %s if there are any", hazard.CancelConsumers)
	}
}

func (c *Checker) checkBacklog(hs *hazards, before, after *topology.QueueSettings) {
	counts, asked := c.Counts[before.Name]
	if asked && !counts.Known && !c.isResumed(before.Name) {
		hs.refuse("uncounted", "the broker gives no message count for it, as when its node is down; bring that back, or try again")
	}
	if counts.Messages == 0 {
		return
	}
	messages, limits := display.Count(counts.Messages, "message"), effective.LimitsOf(after, c.live.Version)
	if err := overLimit(limits, counts.Messages, c.Bytes[before.Name]); err != nil {
		hs.refuse("backlog-over-limit", "%v; let consumers drain it, or raise the limit", err)
	} else if limits.MaxBytes.Set {
		hs.note("backlog-bytes", "the backlog is weighed before it moves, and the migration is called off if it is over %s", units.FormatSize(limits.MaxBytes.Value))
	}
	if slices.ContainsFunc(effective.Possible(before, c.live.Version), func(was *topology.QueueSettings) bool { return effective.Tightened(was.Expires, limits.Expires) }) {
		hs.refuseWithout(hazard.DataLoss, before.Name, "backlog-expires",
			"the new queue is deleted with its %s once it has been unused for %s%s", messages, units.FormatDuration(limits.Expires.Value), limits.Caveat(limits.Expires))
	}
	switch ttl := limits.MessageTTL; {
	case ttl.Set && ttl.Value == 0 && limits.LacksDeadLetterExchange:
		hs.refuseWithout(hazard.DataLoss, before.Name, "backlog-expires", "the new TTL of 0%s would discard its %s", limits.Caveat(ttl), messages)
	case ttl.Set:
		hs.note("ttl-restarts", "the TTL of %s starts anew for its %s", units.FormatDuration(ttl.Value), messages)
	}
}

// overLimit says how a backlog of that many messages and bytes is too much for the new queue, if it is.
func overLimit(limits effective.Limits, messages, bytes int64) error {
	const text = "its backlog of %s is over the new limit of %s%s"
	if limit := limits.MaxLength; limit.Set && messages > limit.Value {
		return fmt.Errorf(text, display.Count(messages, "message"), display.Number(limit.Value), limits.Caveat(limit))
	}
	if limit := limits.MaxBytes; limit.Set && bytes > limit.Value {
		return fmt.Errorf(text, display.Count(bytes, "byte"), units.FormatSize(limit.Value), limits.Caveat(limit))
	}
	return nil
}

// checkDefaultExchange finds routes that cannot be diverted, since they go by the queue's name.
func (c *Checker) checkDefaultExchange(hs *hazards, name string) {
	const gap = "through the default exchange, which cannot be diverted, so what arrives during the swap is lost"
	for _, publisher := range c.After.Vhost.Publishers {
		if publisher.Exchange == "" && sendsWithKey(publisher, name) {
			hs.refuseWithout(hazard.DataLoss, name, "default-exchange-publisher",
				"publisher %s reaches it %s; have it publish to a named exchange first", display.Name(publisher.Name), gap)
		}
	}
	sources := namesOf(c.deadLetterers[""], func(source *topology.QueueSettings) bool {
		return source.Name != name && c.deadLettersWithKey(source, name)
	})
	if len(sources) > 0 {
		hs.refuseWithout(hazard.DataLoss, name, "default-exchange-dead-letters",
			"dead letters from %s reach it %s; send them through a named exchange first", display.Names(sources), gap)
	}
}

func sendsWithKey(publisher *topology.Publisher, key string) bool {
	for _, header := range []string{"CC", "BCC"} {
		if keys, _ := publisher.Headers[header].([]any); slices.ContainsFunc(keys, func(k any) bool { return topology.EqualValues(k, key) }) {
			return true
		}
	}
	return slices.ContainsFunc(publisher.Keys, func(pattern string) bool { return admitsKey(topology.Topic, pattern, key) })
}

// deadLettersWithKey reports whether a message can leave the queue with that routing key.
func (c *Checker) deadLettersWithKey(source *topology.QueueSettings, key string) bool {
	if replaced := source.DeadLetterRoutingKey; replaced.Set {
		return replaced.Value == key
	}
	return slices.ContainsFunc(source.Bindings, func(b *topology.Binding) bool {
		exchange := c.After.Exchange(b.Source)
		if exchange == nil {
			exchange = c.live.Exchange(b.Source)
		}
		return admitsKey(exchange.Type, b.Key, key)
	})
}

// admitsKey reports whether a binding lets some message with that routing key through.
func admitsKey(exchangeType topology.ExchangeType, bindingKey, key string) bool {
	if exchangeType != topology.Direct && exchangeType != topology.Topic {
		return true
	}
	trace, err := simulate.New(topology.Resolve(&topology.Vhost{
		Exchanges: []*topology.Exchange{{Name: "x", Type: exchangeType}},
		Queues:    []*topology.Queue{{Name: "q", Type: topology.Classic}},
		Bindings:  []*topology.Binding{{Source: "x", Destination: "q", DestinationKind: topology.KindQueue, Key: bindingKey}},
	})).Run(topology.Scenario{Message: topology.Message{Exchange: "x", Key: key}})
	return err != nil || len(trace.Routed) > 0
}

// checkHoldingQueues looks for policies that would make the temporary queues drop messages.
func (c *Checker) checkHoldingQueues(hs *hazards, before, after *topology.QueueSettings) {
	holding := partsOf(topology.KindQueue, before.Name).holdingQueues(before.Queue, after.Queue)
	if c.Tags != nil && anyPolicyMatches(holding, c.After.Vhost.Policies, c.live.Version) {
		c.requirePolicymaker(hs, "keeps the vhost's policies off the holding queues")
	}
	for _, operator := range [][]*topology.Policy{c.live.Vhost.OperatorPolicies, c.After.Vhost.OperatorPolicies} {
		for _, q := range topology.Resolve(&topology.Vhost{Version: c.live.Version, Queues: holding, OperatorPolicies: operator}).Queues {
			for _, possible := range effective.Possible(q, c.live.Version) {
				if effective.LimitsOf(possible, c.live.Version).CouldDiscard() {
					hs.refuse("operator-policy", "operator policy %s could discard messages from the holding queues; have its pattern pass over names that start with %q",
						display.Name(possible.OperatorPolicy.Winner.Name), reservedPrefix)
					return
				}
			}
		}
	}
}

func anyPolicyMatches(queues []*topology.Queue, policies []*topology.Policy, version topology.Version) bool {
	return slices.ContainsFunc(topology.Resolve(&topology.Vhost{Version: version, Queues: queues, Policies: policies}).Queues,
		func(q *topology.QueueSettings) bool { return q.Policy.Winner != nil || len(q.Policy.Undecided) > 0 })
}
