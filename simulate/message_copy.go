package simulate

import (
	"maps"
	"slices"
	"strconv"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/link"
	"github.com/rmqtopo/rmqtopo/topology"
)

// messageCopy is one copy of the message on its way. It is passed by value, and what it
// points to is never changed.
type messageCopy struct {
	site *link.Site
	// exchange is where the current routing pass began.
	exchange   string
	keys       []string
	expiration *int64
	// deaths are newest first.
	deaths      []*Death
	first, last *DeathMark
	// delaySpent is set once a delayed exchange has held the message, which negates x-delay.
	delaySpent bool
	// crossed is nil until a link has taken the copy.
	crossed *crossing

	at int64
	// step is the latest step about this copy.
	step     int
	possible bool
	// rounds are the rejections that this copy could repeat for ever, newest first.
	rounds *round
}

// died returns the copy as the queue's dead-letter exchange receives it.
func (msg messageCopy) died(queue *topology.QueueSettings, reason Reason, bcc []string) messageCopy {
	if msg.isRepublished() {
		bcc = nil
	}
	death := Death{Queue: queue.Name, Reason: reason, Exchange: msg.exchange, RoutingKeys: withoutFirstOf(msg.keys, bcc)}
	if msg.expiration != nil {
		death.OriginalExpiration = strconv.FormatInt(*msg.expiration, 10)
	}
	if msg.hasDeathsInHeader() {
		msg.deaths, msg.first = nil, nil
	}
	deaths := append(make([]*Death, 0, len(msg.deaths)+1), &death)
	for _, earlier := range msg.deaths {
		if earlier.Queue == queue.Name && earlier.Reason == reason {
			death = *earlier
		} else {
			deaths = append(deaths, earlier)
		}
	}
	death.Count++

	msg.deaths, msg.last = deaths, &DeathMark{queue.Name, reason, msg.exchange}
	if msg.first == nil {
		msg.first = msg.last
	}
	if msg.crossed != nil {
		msg.crossed = &crossing{left: msg.crossed.left, republished: msg.crossed.republished}
	}
	msg.exchange, msg.expiration = queue.DeadLetterExchange.Value, nil
	if queue.DeadLetterRoutingKey.Set {
		msg.keys = []string{queue.DeadLetterRoutingKey.Value}
	}
	return msg
}

// vhost is the one that the copy is in.
func (msg messageCopy) vhost() *topology.Resolved { return msg.site.Resolved() }

func (msg messageCopy) queueID(name string) link.QueueID {
	return link.QueueID{Vhost: msg.site.Name, Name: name}
}

// isDeadLetter reports whether the current routing pass began with a death.
func (msg messageCopy) isDeadLetter() bool { return msg.last != nil && !msg.justCrossed() }

// isPublished reports whether the current routing pass is the publisher's.
func (msg messageCopy) isPublished() bool { return msg.last == nil && msg.crossed == nil }

func withoutFirstOf(keys, hidden []string) []string {
	keys = slices.Clone(keys)
	for _, key := range hidden {
		if i := slices.Index(keys, key); i >= 0 {
			keys = slices.Delete(keys, i, i+1)
		}
	}
	return keys
}

// sinceRejection returns the deaths after the latest rejection. The broker drops a dead
// letter rather than let it return to one of their queues.
func (msg messageCopy) sinceRejection() []*Death {
	if msg.justCrossed() {
		return nil
	}
	if i := slices.IndexFunc(msg.deaths, func(death *Death) bool { return death.Reason == Rejected }); i >= 0 {
		return msg.deaths[:i]
	}
	return msg.deaths
}

// headers returns what a headers exchange sees: those published, under the death marks.
func (msg messageCopy) headers(published topology.Table) topology.Table {
	if msg.last == nil {
		return published
	}
	headers := make(topology.Table, len(published)+6)
	maps.Copy(headers, published)
	facts.FirstDeath.Write(headers, msg.first.Queue, string(msg.first.Reason), msg.first.Exchange)
	facts.LastDeath.Write(headers, msg.last.Queue, string(msg.last.Reason), msg.last.Exchange)
	return headers
}

// state is equal for two copies in a queue that routing can never tell apart.
type state struct {
	site        *link.Site
	queue, keys string
	delaySpent  bool
	// federated are the vhosts that it has left by federation.
	federated string
	// exchange and first are kept only if a binding or a shovel may go by them.
	exchange string
	first    DeathMark
}

func (s *Simulator) stateOf(msg messageCopy, queue string) state {
	key := state{site: msg.site, queue: queue, keys: joinExactly(msg.keys), delaySpent: msg.delaySpent, federated: joinExactly(msg.federatedFrom())}
	if s.routesOnDeaths() || len(s.web.Links) > 0 {
		key.exchange = msg.exchange
	}
	if s.routesOnDeaths() && msg.first != nil {
		key.first = *msg.first
	}
	return key
}

// joinExactly gives different lists different texts, whatever bytes they hold.
func joinExactly(names []string) string {
	var text []byte
	for _, name := range names {
		text = append(append(strconv.AppendInt(text, int64(len(name)), 10), ':'), name...)
	}
	return string(text)
}
