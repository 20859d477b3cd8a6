package simulate

import (
	"maps"
	"slices"
	"strconv"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/topology"
)

// messageCopy is one copy of the message on its way. It is passed by value, and what it
// points to is never changed.
type messageCopy struct {
	// exchange is where the current routing pass began.
	exchange   string
	keys       []string
	expiration *int64
	// deaths are newest first.
	deaths      []*Death
	first, last *DeathMark
	// delaySpent is set once a delayed exchange has held the message, which negates x-delay.
	delaySpent bool

	at int64
	// step is the latest step about this copy.
	step     int
	possible bool
	// rounds are the rejections that this copy could repeat for ever, newest first.
	rounds *round
}

// died returns the copy as the queue's dead-letter exchange receives it.
func (msg messageCopy) died(queue *topology.QueueSettings, reason Reason, bcc []string) messageCopy {
	death := Death{Queue: queue.Name, Reason: reason, Exchange: msg.exchange, RoutingKeys: withoutFirstOf(msg.keys, bcc)}
	if msg.expiration != nil {
		death.OriginalExpiration = strconv.FormatInt(*msg.expiration, 10)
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
	msg.exchange, msg.expiration = queue.DeadLetterExchange.Value, nil
	if queue.DeadLetterRoutingKey.Set {
		msg.keys = []string{queue.DeadLetterRoutingKey.Value}
	}
	return msg
}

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
	queue, keys string
	delaySpent  bool
	// exchange and first are kept only if some binding reads the death marks.
	exchange string
	first    DeathMark
}

func (s *Simulator) stateOf(msg messageCopy, queue string) state {
	key := state{queue: queue, keys: joinExactly(msg.keys), delaySpent: msg.delaySpent}
	if s.routesOnDeaths() {
		key.exchange = msg.exchange
		if msg.first != nil {
			key.first = *msg.first
		}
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
