package migrate

import (
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
	"github.com/rmqtopo/rmqtopo/internal/facts/routing"
	"github.com/rmqtopo/rmqtopo/internal/hazard"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/topology"
)

// These checks are about what reaches a queue by its name, through the default exchange.

const byName = "through the default exchange, which cannot be diverted, so what arrives during the swap is lost"

// publishersTo names the declared publishers that send to the queue by its name.
func (c *Checker) publishersTo(queue string) (names []string) {
	for _, publisher := range c.After.Vhost.Publishers {
		if publisher.Exchange == "" && sendsWithKey(publisher, queue) {
			names = append(names, publisher.Name)
		}
	}
	return names
}

func sendsWithKey(publisher *topology.Publisher, key string) bool {
	return slices.Contains(facts.ExtraKeys(publisher.Headers), key) ||
		slices.ContainsFunc(publisher.Keys, func(pattern string) bool { return routing.AdmitsKey(topology.Topic, pattern, key) })
}

func (q queueReplacement) findPublishersByName(r *hazard.Report) {
	for _, publisher := range q.publishersTo(q.name) {
		r.BlockLoss(q.name, "publisher %s reaches it %s unless clients are kept out for that moment", display.Name(publisher), byName)
	}
}

func (q queueReplacement) findUndeclaredPublishers(r *hazard.Report) {
	switch {
	case q.Allowed.DisconnectClients:
	case len(q.before.Bindings) > 0 || len(q.feedersOf(q.name)) > 0:
		r.Warn("whatever is sent to it through the default exchange by a publisher that the file does not declare can be lost, unless apply has %s", hazard.DisconnectFlag)
	default:
		r.Warn("it has no bindings, so only the default exchange can feed it, which cannot be diverted; without %s "+
			"the migration is called off if a message comes within %s, and a later one can be lost", hazard.DisconnectFlag, longQuietTime)
	}
}

// findUsesOfOldName is for the plan, which knows what the file leaves.
func (q queueReplacement) findUsesOfOldName(r *hazard.Report) {
	if q.started {
		return
	}
	for _, publisher := range q.publishersTo(q.name) {
		r.BlockLoss(q.name, "publisher %s would go on sending to the old name, where no queue is; have it use the new one first", display.Name(publisher))
	}
	if sources := q.feedersAmong(effective.FeedersByExchange(q.After), q.name); len(sources) > 0 {
		r.BlockLoss(q.name, "dead letters from %s would go on to the old name, where no queue is; point them to the new one", display.Names(sources))
	}
	r.Warn("what is sent to the old name afterwards is lost, and applications that declare it bring it back; the rename is called off only if such a message comes within %s", longQuietTime)
}

// feedersOf names the other queues whose dead letters reach the queue by its name, before or after.
func (c *Checker) feedersOf(queue string) []string { return c.feedersAmong(c.feeders, queue) }

func (c *Checker) feedersAmong(feeders map[string]effective.Feeders, queue string) []string {
	return namesOf(feeders[""].DeadLettering, func(source *topology.QueueSettings) bool {
		return source.Name != queue && c.deadLettersWithKey(source, queue)
	})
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
		return routing.AdmitsKey(exchange.Type, b.Key, key)
	})
}
