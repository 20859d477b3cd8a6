package simulate

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/link"
	"github.com/rmqtopo/rmqtopo/internal/facts/setting"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/topology"
)

// crossing is what a copy remembers of the links that have carried it.
type crossing struct {
	// left are the vhosts that it has left by federation, as in its x-received-from header.
	left []string
	// republished is set once a link has published it anew, without its BCC header.
	republished bool
	// deathsInHeader is set from such a publish until the next death, where the broker takes x-death for any other header.
	deathsInHeader bool
	// link is set until the copy dies or is taken on, and so are the rest.
	link *link.Link
	// source is the queue that the link took it from, and nil for the link's own. There it was before.
	source *topology.QueueSettings
	before messageCopy
	// putBack is set once any queue has refused it.
	putBack bool
}

// justCrossed reports whether the current routing pass began with a link's publish.
func (msg messageCopy) justCrossed() bool { return msg.crossed != nil && msg.crossed.link != nil }

func (msg messageCopy) federatedFrom() []string {
	if msg.crossed == nil {
		return nil
	}
	return msg.crossed.left
}

func (msg messageCopy) isRepublished() bool { return msg.crossed != nil && msg.crossed.republished }

func (msg messageCopy) hasDeathsInHeader() bool {
	return msg.crossed != nil && msg.crossed.deathsInHeader
}

func stepOf(l *link.Link) Step {
	if l.IsFederation() {
		return Step{Kind: StepFederation, Where: l.Name}
	}
	return Step{Kind: StepShovel, Where: l.Name}
}

// tap gives a copy to a link whose binding has matched.
func (p *pass) tap(l *link.Link, msg messageCopy, match Step) {
	if slices.ContainsFunc(p.taken, func(taken takenCopy) bool { return taken.link == l }) {
		return
	}
	switch left := msg.federatedFrom(); {
	case l.Admits(left):
	case slices.Contains(left, l.To.Vhost):
		p.note(msg, "%s does not take it back to vhost %s, where it has been", l, l.To.Vhost)
		return
	default:
		p.note(msg, "%s does not take it to vhost %s: it has crossed %s, and max-hops is %g", l, l.To.Vhost, display.Count(len(left), "link"), l.MaxHops())
		return
	}
	p.reached++
	step := stepOf(l)
	step.Via, step.Binding, step.Text = match.Via, match.Binding, match.Text+"; to "+l.Destination()
	p.taken = append(p.taken, takenCopy{l, p.add(msg, step)})
}

// shovel offers a copy to the shovels that consume from its queue, and calls take for each that may get it.
func (t *tracer) shovel(queue *topology.QueueSettings, msg messageCopy, take func(*link.Link, messageCopy)) {
	shovels := msg.site.Shovels(queue.Name)
	// Each reader of a stream gets every message.
	if len(shovels) > 1 && queue.Type != topology.Stream {
		t.doubt(msg, UncertainOneOf, queue.Name, "several shovels consume from %s, and exactly one of them gets it", queue.Name)
		msg.possible = true
	}
	for _, l := range shovels {
		step := stepOf(l)
		step.Text = "to " + l.Destination()
		take(l, t.add(msg, step))
	}
}

// cross publishes a copy at the link's destination. The source is nil for the link's own queue.
func (t *tracer) cross(l *link.Link, source *topology.QueueSettings, before messageCopy) {
	t.doubtLink(l, before)
	msg := before.carriedBy(l, source, t.published)
	to := t.web.SiteOf(l.To)
	if to == nil {
		t.leave(l, msg)
		return
	}
	msg.site = to
	if l.IsLocal() && l.To.Kind == topology.KindQueue && to.Resolved().Queue(l.To.Name) != nil {
		msg.exchange, msg.keys = before.exchange, before.keys
		p := t.newPass(msg)
		p.reach(to.Resolved().Queue(l.To.Name), msg, Step{Via: ViaLink, Text: "with its own exchange and key"})
		p.drain()
		return
	}
	switch why := t.whyClosed(msg); {
	case why == "":
		t.route(msg, ViaLink).loseIfUnrouted()
	case !l.Confirms():
		t.lose(msg, Unroutable, msg.exchange, why+", and "+describeUnconfirmed(l))
	case source == nil:
		t.lose(msg, Unroutable, msg.exchange, why+", so "+l.String()+" fails, and its own queue goes with its connection")
	default:
		t.sendBack(msg, Unroutable, msg.exchange, why)
	}
}

// carriedBy returns the copy as the link publishes it. A publish routes its CC header again, and BCC is gone by now.
func (msg messageCopy) carriedBy(l *link.Link, source *topology.QueueSettings, headers topology.Table) messageCopy {
	carried := msg
	carried.crossed = &crossing{
		left: msg.federatedFrom(), link: l, source: source, before: msg,
		republished:    !l.IsLocal() || msg.isRepublished(),
		deathsInHeader: !l.IsLocal() && facts.PublishedDeathsIgnored.In(msg.vhost().Version) || msg.hasDeathsInHeader(),
	}
	if l.IsFederation() {
		carried.crossed.left = append(slices.Clone(msg.federatedFrom()), msg.site.Name)
	}
	exchange, key := l.Target(msg.exchange)
	carried.exchange = exchange
	carried.keys = append([]string{*cmp.Or(key, &msg.keys[0])}, facts.ExtraKeys(headers)...)
	if text, given := l.Properties()["expiration"].(string); given {
		if millis, err := strconv.ParseInt(text, 10, 64); err == nil {
			carried.expiration = &millis
		}
	}
	return carried
}

func (t *tracer) leave(l *link.Link, msg messageCopy) {
	destination := l.Destination()
	if l.To.Kind == "" {
		destination = display.Object(topology.KindExchange, msg.exchange) + " " + l.To.Where()
	}
	msg = t.add(msg, Step{Kind: StepLeft, Where: l.Name, Text: destination})
	if l.To.Vhost != "" {
		t.note(msg, "the input does not have vhost %s, so the message is not followed there", l.To.Vhost)
	}
	t.trace.Left = append(t.trace.Left, Departure{msg.site.Name, l.String(), destination, msg.keys[0], msg.at, msg.possible, msg.step})
}

// leaveByUnknownLink is for the exchange that a link of another broker, or of a vhost outside the input, has bound here.
func (t *tracer) leaveByUnknownLink(exchange string, msg messageCopy) {
	const destination = "an exchange that is federated elsewhere"
	msg = t.add(msg, Step{Kind: StepLeft, Where: exchange, Text: destination})
	t.trace.Left = append(t.trace.Left, Departure{msg.site.Name, exchange, destination, msg.keys[0], msg.at, msg.possible, msg.step})
}

func describeUnconfirmed(l *link.Link) string {
	return fmt.Sprintf("%s has let go of it, as its ack-mode is %s", l, l.AckMode())
}

// sendBack returns a copy that was refused at where to the link's source, from which it is sent again without end.
func (t *tracer) sendBack(refused messageCopy, reason Reason, where, why string) {
	c := refused.crossed
	if c.putBack {
		return
	}
	c.putBack = true
	refused = t.add(refused, Step{Kind: StepPutBack, Where: where, Reason: reason, Text: fmt.Sprintf("%s, so %s tries again and again", why, c.link)})
	if reason == MaxLength {
		t.note(refused, "any other queue that the link's publish reaches gets another copy each time")
	}
	msg := c.before
	msg.step, msg.possible = refused.step, refused.possible
	// A full queue is answered with basic.nack, and a missing exchange with a new connection.
	countsAsDelivery := reason != MaxLength || !facts.NackIsNoDelivery.In(t.resolved.Version)
	switch {
	case c.source == nil:
		t.end(msg, &t.trace.Held, Step{Kind: StepHeld, Where: c.link.String(), Reason: reason, Text: "it waits in the link's own queue until there is room"})
	case c.source.Type == topology.Stream:
	case c.source.DeliveryLimit.Set && countsAsDelivery:
		t.die(c.source, msg, DeliveryLimit, describeDeliveryLimit(c.source))
	default:
		t.queues.putBack(c.source, msg)
	}
}

func (t *tracer) doubtLink(l *link.Link, msg messageCopy) {
	t.doubtRefusal(msg, l.Declaration)
	if l.From.Assumed || l.To.Assumed && t.web.SiteOf(l.To) != nil {
		t.doubt(msg, UncertainLink, l.Name, "a URI of %s has a loopback host and the standard port, and is assumed to lead to this broker", l)
	}
	if l.Converts() && t.web.SiteOf(l.To) != nil {
		t.doubt(msg, UncertainLink, l.Name, "%s speaks AMQP 1.0, which may change the message's key and headers; this trace assumes that it does not", l)
	}
	if !l.IsFederation() {
		return
	}
	downstream := t.web.SiteOf(l.To).Resolved().Exchange(l.To.Name)
	t.doubtPolicies(msg, downstream.Name, downstream.Policy, setting.FederationKeys()...)
}

// doubtQueueFederation is all that a trace says of it: whether a message moves depends on who consumes where.
func (t *tracer) doubtQueueFederation(queue *topology.QueueSettings, msg messageCopy) {
	for _, l := range msg.site.LinksFrom(topology.KindQueue, queue.Name) {
		if l.IsFederation() {
			t.doubt(msg, UncertainLink, queue.Name, "queue federation moves it from %s to %s if that has a consumer and this queue has none free; this trace assumes that it stays",
				queue.Name, l.Destination())
		}
	}
	for _, l := range msg.site.Incoming {
		if l.IsFederation() && l.To.Kind == topology.KindQueue && l.To.Name == queue.Name {
			t.doubt(msg, UncertainLink, queue.Name, "%s is a federated queue, whose consumers also draw on %s %s; that is not traced", queue.Name, l.From, l.From.Where())
		}
	}
}

// take crosses the link in its turn, unless the copy has been through here in just this state.
func (r *run) take(l *link.Link, msg messageCopy) { r.carry(l, nil, msg) }

func (r *run) carry(l *link.Link, source *topology.QueueSettings, msg messageCopy) {
	r.later(msg.at, func() {
		if r.stopped(msg) {
			return
		}
		// Federation has its own bound on rounds.
		if l.IsFederation() || !r.repeats(r.stateOf(msg, l.Vhost+"/"+l.String()), &msg) {
			r.cross(l, source, msg)
		}
	})
}

// shovelOn hands a copy that no consumer of the scenario wants to the queue's shovels, and reports whether there are any.
func (r *run) shovelOn(q *liveQueue, msg messageCopy) bool {
	if len(msg.site.Shovels(q.Name)) == 0 {
		return false
	}
	if q.Consumed != nil && *q.Consumed && q.Type != topology.Stream {
		r.doubt(msg, UncertainLink, q.Name, "the consumers of %s compete with its shovel; this trace assumes that the shovel gets the message", q.Name)
	}
	r.shovel(q.QueueSettings, msg, func(l *link.Link, taken messageCopy) { r.carry(l, q.QueueSettings, taken) })
	return true
}

func (r *run) putBack(queue *topology.QueueSettings, msg messageCopy) {
	r.wait(r.queue(queue, msg), msg, msg.at)
}
