package migrate

import (
	"github.com/rmqtopo/rmqtopo/internal/broker/deaths"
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
	if death, expired := deaths.Undo(m.Headers, arrivals); expired {
		m.Expiration = death.OriginalExpiration
	}
}
