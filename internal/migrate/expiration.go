package migrate

import (
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/broker/mover"
)

// A message must not expire in a holding queue, where it would miss the real queue's
// dead-letter exchange. So the backlog has its expiration set aside, and an arrival that
// expires is dead-lettered into the backlog queue. Both are undone on the way back.

func suspendExpiration(m *mover.Message) {
	if m.Expiration != "" {
		m.SetHeader(expirationHeader, m.Expiration)
		m.Expiration = ""
	}
}

func resumeExpiration(m *mover.Message, arrivals string) {
	if expiration, suspended := m.Headers[expirationHeader].(string); suspended {
		m.Expiration = expiration
		delete(m.Headers, expirationHeader)
	}
	deaths, _ := m.Headers["x-death"].([]any)
	if len(deaths) == 0 {
		return
	}
	newest, _ := deaths[0].(amqp.Table)
	if queue, _ := newest["queue"].(string); queue != arrivals {
		return
	}
	m.Expiration, _ = newest["original-expiration"].(string)
	var previous amqp.Table
	if delete(m.Headers, "x-death"); len(deaths) > 1 {
		m.Headers["x-death"] = deaths[1:]
		previous, _ = deaths[1].(amqp.Table)
	}
	firstDeath, _ := m.Headers["x-first-death-queue"].(string)
	for _, field := range []string{"queue", "reason", "exchange"} {
		if firstDeath == arrivals {
			delete(m.Headers, "x-first-death-"+field)
		}
		if delete(m.Headers, "x-last-death-"+field); previous != nil {
			m.Headers["x-last-death-"+field] = previous[field]
		}
	}
}
