package migrate

import (
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/allow"
	"github.com/rmqtopo/rmqtopo/internal/display"
	"github.com/rmqtopo/rmqtopo/internal/units"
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
	c.checkConsumers(&hs, name)
	c.checkBacklog(&hs, before, after)
	c.checkDefaultExchange(&hs, name)
	c.checkBindings(&hs, before.Bindings)
	c.checkHoldingQueues(&hs, before, after)
	if needsNet(before) {
		c.requirePolicymaker(&hs, "catches messages at the queue's delivery limit")
	}
	hs.note("undeclared-publishers", "whatever is sent to it through the default exchange by a publisher that the file does not declare can be lost")
	return hs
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

// needsNet reports whether the queue would drop messages that an interrupted move puts back.
// The broker's default of 20 deliveries is left alone, or most quorum queues would need a policy.
func needsNet(q *topology.QueueSettings) bool {
	return hasOwnDeliveryLimit(q) && !q.DeadLetterExchange.Set
}

func hasOwnDeliveryLimit(q *topology.QueueSettings) bool {
	return q.DeliveryLimit.Set && q.DeliveryLimit.From.Kind != topology.FromDefault
}

func (c *Checker) checkConsumers(hs *hazards, name string) {
	// After a kill the statistics still show our own consumer. The migration looks for itself.
	if _, resumed := c.resumed[object{topology.KindQueue, name}]; resumed {
		return
	}
	if consumers := c.Consumers[name]; consumers > 0 {
		hs.refuseWithout(allow.CancelConsumers, "", "consumers", "its %s will be cancelled, and must subscribe again", display.Count(consumers, "consumer"))
	} else if unacked := c.Counts[name].Unacked; unacked > 0 {
		hs.refuseWithout(allow.CancelConsumers, "", "consumers", "a client holds %s unacknowledged, which the migration would have to wait for", display.Count(unacked, "message"))
	}
}

func (c *Checker) checkBacklog(hs *hazards, before, after *topology.QueueSettings) {
	backlog := c.Counts[before.Name].Messages
	if backlog == 0 {
		return
	}
	messages := display.Count(backlog, "message")
	if limit := after.MaxLength; limit.Set && backlog > limit.Value {
		hs.refuse("backlog-over-limit", "its backlog of %s is over the new limit of %s; let consumers drain it, or raise the limit", messages, display.Number(limit.Value))
	}
	if limit, size := after.MaxLengthBytes, c.Bytes[before.Name]; limit.Set && size > limit.Value {
		hs.refuse("backlog-over-limit", "its backlog of %s is over the new limit of %s; let consumers drain it, or raise the limit", display.Count(size, "byte"), units.FormatSize(limit.Value))
	} else if limit.Set {
		hs.note("backlog-bytes", "the backlog is weighed before it moves, and the migration is called off if it is over %s", units.FormatSize(limit.Value))
	}
	if was, is := before.Expires, after.Expires; is.Set && (!was.Set || is.Value < was.Value) {
		hs.refuseWithout(allow.DataLoss, before.Name, "backlog-expires",
			"the new queue is deleted with its %s once it has been unused for %s", messages, units.FormatDuration(is.Value))
	}
	switch ttl := after.MessageTTL; {
	case ttl.Set && ttl.Value == 0 && !after.DeadLetterExchange.Set:
		hs.refuseWithout(allow.DataLoss, before.Name, "backlog-expires", "the new TTL of 0 would discard its %s", messages)
	case ttl.Set:
		hs.note("ttl-restarts", "the TTL of %s starts anew for its %s", units.FormatDuration(ttl.Value), messages)
	}
}

// checkDefaultExchange finds routes that cannot be diverted, since they go by the queue's name.
func (c *Checker) checkDefaultExchange(hs *hazards, name string) {
	const gap = "through the default exchange, which cannot be diverted, so what arrives during the swap is lost"
	for _, publisher := range c.After.Vhost.Publishers {
		if publisher.Exchange == "" && sendsWithKey(publisher, name) {
			hs.refuseWithout(allow.DataLoss, name, "default-exchange-publisher",
				"publisher %s reaches it %s; have it publish to a named exchange first", display.Name(publisher.Name), gap)
		}
	}
	sources := namesOf(c.deadLetterers[""], func(source *topology.QueueSettings) bool {
		return source.Name != name && c.deadLettersWithKey(source, name)
	})
	if len(sources) > 0 {
		hs.refuseWithout(allow.DataLoss, name, "default-exchange-dead-letters",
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
			if CouldDiscard(q) {
				hs.refuse("operator-policy", "operator policy %s could discard messages from the holding queues; have its pattern pass over names that start with %q",
					display.Name(q.OperatorPolicy.Winner.Name), reservedPrefix)
				return
			}
		}
	}
}

// CouldDiscard reports whether a holding queue with these settings might drop a message.
func CouldDiscard(q *topology.QueueSettings) bool {
	limited := q.MaxLength.Set || q.MaxLengthBytes.Set
	return q.MessageTTL.Set || q.Expires.Set || q.DeliveryLimit.Set || limited && q.Overflow.Value != topology.RejectPublish
}

func anyPolicyMatches(queues []*topology.Queue, policies []*topology.Policy, version topology.Version) bool {
	return slices.ContainsFunc(topology.Resolve(&topology.Vhost{Version: version, Queues: queues, Policies: policies}).Queues,
		func(q *topology.QueueSettings) bool { return q.Policy.Winner != nil || len(q.Policy.Undecided) > 0 })
}
