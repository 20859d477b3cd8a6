package migrate

import (
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/broker/mover"
	"github.com/rmqtopo/rmqtopo/internal/facts/routing"
	"github.com/rmqtopo/rmqtopo/topology"
)

// A message that was sent to a queue's name goes back that way. Celery sends a retry to the exchange and
// key that a task was delivered with, and would lose it to a temporary exchange that is gone by then.

// markIfByName is needed only in a rename, which changes the key of such a message and of no other.
func (q *queueMigration) markIfByName(m *mover.Message) {
	if !q.renames() || m.Exchange != "" || m.Key != q.name {
		return
	}
	m.SetHeader(byNameHeader, q.name)
	if !m.Fits() {
		delete(m.Headers, byNameHeader)
	}
}

func (r *refill) addressTo(m *mover.Message) {
	marked := m.Headers[byNameHeader] != nil
	delete(m.Headers, byNameHeader)
	m.Queue = r.current.Name
	m.ByName = m.Key == m.Queue || marked && !r.needsOldKey
}

// deadLettersNeedOldKey reports whether the current queue's dead-letter exchange has a binding for the old name, and none for the new.
func (q *queueMigration) deadLettersNeedOldKey() bool {
	if !q.renames() {
		return false
	}
	settings := q.settings(q.current)
	if !settings.DeadLetterExchange.Set || settings.DeadLetterRoutingKey.Set {
		return false
	}
	exchange := q.group.checker.live.Exchange(settings.DeadLetterExchange.Value)
	admits := func(key string) bool {
		return slices.ContainsFunc(exchange.Bindings, func(b *topology.Binding) bool { return routing.AdmitsKey(exchange.Type, b.Key, key) })
	}
	return exchange != nil && admits(q.name) && !admits(q.current.Name)
}
