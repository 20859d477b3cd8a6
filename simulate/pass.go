package simulate

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/link"
	"github.com/rmqtopo/rmqtopo/internal/facts/routing"
	"github.com/rmqtopo/rmqtopo/internal/facts/setting"
	"github.com/rmqtopo/rmqtopo/internal/text/units"
	"github.com/rmqtopo/rmqtopo/topology"
)

// pass is one routing pass: from an exchange, through others, to queues. It visits each
// exchange once and gives each queue one copy.
type pass struct {
	*tracer
	headers   topology.Table
	pending   []visit
	exchanges map[string]bool
	targets   map[string]int // queue to its step
	arrivals  []arrival
	// taken are the copies for links, each of which gets one.
	taken []takenCopy
	// closed are the queues that the cycle rule keeps this dead letter out of.
	closed []*Death
	cycles []arrival

	// last is the copy at the last exchange visited.
	last messageCopy
	// reached counts the queues, also those closed to a cycle.
	reached int
	delayed bool
	// open is set when the pass met an exchange that may have bindings that we cannot see.
	open bool
}

type visit struct {
	exchange    *topology.ExchangeSettings
	messageCopy messageCopy
}

type arrival struct {
	queue       *topology.QueueSettings
	messageCopy messageCopy
}

type takenCopy struct {
	link        *link.Link
	messageCopy messageCopy
}

func (t *tracer) newPass(msg messageCopy) *pass {
	return &pass{
		tracer: t, headers: msg.headers(t.published), closed: msg.sinceRejection(), last: msg,
		exchanges: map[string]bool{}, targets: map[string]int{},
	}
}

// route runs a pass from the copy's exchange, and hands the copies to their queues.
func (t *tracer) route(msg messageCopy, via Via) *pass {
	p := t.newPass(msg)
	var why string
	switch via {
	case ViaDeadLetter:
		why = describeDeadLettering(msg.vhost().Queue(msg.last.Queue), msg.keys)
	case ViaLink:
		why = "key " + quoteAll(msg.keys)
	}
	p.enter(msg.exchange, msg, Step{Via: via, Text: why})
	if msg.exchange == "" {
		// Only a pass that starts here goes by name. As an alternate, it is a direct exchange with no bindings.
		p.pending = nil
		p.routeByName(p.last)
	}
	p.drain()
	return p
}

func (p *pass) drain() {
	for ; len(p.pending) > 0; p.pending = p.pending[1:] {
		p.visit(p.pending[0].exchange, p.pending[0].messageCopy)
	}
	for _, dropped := range p.cycles {
		msg, why := dropped.messageCopy, describeCycle(dropped.queue.Name, p.closed)
		if len(p.arrivals)+len(p.taken) == 0 && p.retainingQueue(msg) != nil {
			p.hold(msg, Cycle, why)
			break
		}
		p.lose(msg, Cycle, dropped.queue.Name, why)
	}
	for _, a := range p.arrivals {
		p.queues.arrive(a.queue, a.messageCopy)
	}
	for _, taken := range p.taken {
		p.queues.take(taken.link, taken.messageCopy)
	}
}

// enter queues a visit to the exchange, unless the pass has been there.
func (p *pass) enter(name string, msg messageCopy, step Step) {
	if p.exchanges[name] {
		p.note(msg, "%s is not entered again: a message passes each exchange once", exchangeName(name))
		return
	}
	p.exchanges[name] = true
	step.Kind, step.Where = StepExchange, name
	exchange := msg.vhost().Exchange(name)
	if exchange == nil {
		p.last = p.add(msg, step)
		p.appendToStep(p.last, p.missingExchange(msg, name))
		return
	}
	if name != "" && exchange.Type != "" {
		step.Text = strings.TrimSuffix(string(exchange.Type)+"; "+step.Text, "; ")
	}
	p.last = p.add(msg, step)
	p.pending = append(p.pending, visit{exchange, p.last})
}

// appendToStep adds to the text of the copy's latest step.
func (p *pass) appendToStep(msg messageCopy, more string) {
	step := p.step(msg.step)
	step.Text = strings.TrimPrefix(step.Text+"; "+more, "; ")
}

func (p *pass) routeByName(msg messageCopy) {
	for _, key := range msg.keys {
		if queue := msg.vhost().Queue(key); queue != nil && p.queues.exists(queue, msg) {
			p.reach(queue, msg, Step{Via: ViaName, Text: "named by the key"})
		}
	}
	if p.reached == 0 {
		p.appendToStep(msg, "no queue is named "+quoteAll(msg.keys))
		p.hintQueue(msg)
	}
}

func (p *pass) visit(exchange *topology.ExchangeSettings, msg messageCopy) {
	if exchange.Type == facts.LinkExchangeType {
		p.reached++
		p.leaveByUnknownLink(exchange.Name, msg)
		return
	}
	p.doubtExchange(exchange, msg)
	if delay := p.delayOf(exchange, msg); delay > 0 {
		p.delay(exchange, msg, delay)
		p.useAlternate(exchange, msg)
		return
	}
	router := p.router(msg.site, exchange)
	matches := slices.DeleteFunc(router.Match(msg.keys, p.headers), func(m routing.Match) bool {
		return m.Binding.DestinationKind == topology.KindQueue && !p.queues.exists(msg.vhost().Queue(m.Binding.Destination), msg)
	})
	if len(matches) == 0 {
		p.appendToStep(msg, describeMiss(exchange, msg.keys))
		p.hintBindings(exchange, msg)
		p.hintLinks(exchange, msg)
		msg.possible = msg.possible || exchange.External
		p.useAlternate(exchange, msg)
		return
	}

	algorithm := exchange.RoutesAs()
	known := routing.CanFollow(algorithm)
	if !known {
		msg.possible = !p.doubtAlgorithm(exchange, matches, msg) || msg.possible
	}
	for _, m := range matches {
		p.doubtRefusal(msg, &m.Binding.Declaration)
		step := describeMatch(algorithm, m, msg.keys)
		switch m.Binding.DestinationKind {
		case topology.KindExchange:
			p.enter(m.Binding.Destination, msg, step)
		case topology.KindQueue:
			p.reach(msg.vhost().Queue(m.Binding.Destination), msg, step)
		default:
			p.tap(router.linkOf[m.Binding], msg, step)
		}
	}
	if !known && algorithm != topology.ConsistentHash {
		p.useAlternate(exchange, msg)
	}
}

func (p *pass) useAlternate(exchange *topology.ExchangeSettings, msg messageCopy) {
	p.doubtPolicies(msg, exchange.Name, exchange.Policy, setting.AlternateExchange)
	if alternate := exchange.AlternateExchange; alternate.Set {
		why := fmt.Sprintf("alternate exchange of %s (%s)", exchangeName(exchange.Name), alternate.From)
		p.enter(alternate.Value, msg, Step{Via: ViaAlternate, Text: why})
	}
}

func (p *pass) reach(queue *topology.QueueSettings, msg messageCopy, step Step) {
	if first, seen := p.targets[queue.Name]; seen {
		p.note(messageCopy{step: first}, "more than one route leads to %s, which gets one copy", queue.Name)
		if !msg.possible && p.step(first).Possible {
			p.confirm(first)
		}
		return
	}
	p.reached++
	if slices.ContainsFunc(p.closed, func(death *Death) bool { return death.Queue == queue.Name }) {
		p.targets[queue.Name] = msg.step
		p.cycles = append(p.cycles, arrival{queue, msg})
		return
	}
	step.Kind, step.Where = StepQueue, queue.Name
	msg = p.add(msg, step)
	p.targets[queue.Name] = msg.step
	p.arrivals = append(p.arrivals, arrival{queue, msg})
	p.doubtQueue(queue, msg)
	if msg.isPublished() && !msg.possible {
		p.routed[queue.Name] = true
	}
}

// confirm makes a possible arrival certain, because a certain route leads there too.
func (p *pass) confirm(step int) {
	for i := range p.arrivals {
		if a := &p.arrivals[i]; a.messageCopy.step == step {
			a.messageCopy.possible, p.step(step).Possible = false, false
			if a.messageCopy.isPublished() {
				p.routed[a.queue.Name] = true
			}
		}
	}
}

// deadEnd is the copy where a pass that reached no queue ends.
func (p *pass) deadEnd() messageCopy {
	msg := p.last
	msg.possible = msg.possible || p.open
	return msg
}

func (p *pass) loseIfUnrouted() {
	if p.reached > 0 {
		return
	}
	msg := p.deadEnd()
	switch {
	case p.retainingQueue(msg) != nil:
		p.hold(msg, Unroutable, "the dead letter reached no queue")
	case p.delayed:
	case msg.justCrossed():
		p.lose(msg, Unroutable, msg.exchange, "it reached no queue, so the broker confirms it to "+msg.crossed.link.String()+" and drops it")
	case msg.last != nil:
		p.lose(msg, Unroutable, msg.exchange, "the dead letter reached no queue")
	case msg.delaySpent:
		p.lose(msg, Unroutable, msg.exchange, "it reached no queue after its delay")
	default:
		p.lose(msg, Unroutable, msg.exchange, "it reached no queue and is not mandatory, so the broker confirms it and drops it")
	}
}

// delayOf is how long a delayed exchange holds the message, by its x-delay header.
func (p *pass) delayOf(exchange *topology.ExchangeSettings, msg messageCopy) int64 {
	if exchange.Type != topology.DelayedMessage || msg.delaySpent {
		return 0
	}
	var delay int64
	switch value := p.published[facts.DelayHeader].(type) {
	case int64:
		delay = value
	case float64:
		delay = int64(min(max(value, 0), facts.MaxDelayMillis+1))
	case string:
		delay, _ = strconv.ParseInt(value, 10, 64)
	}
	if delay > facts.MaxDelayMillis {
		p.note(msg, "x-delay is longer than the plugin's timer can run, so it is ignored")
		return 0
	}
	return delay
}

// delay routes the message from the exchange again, in a pass of its own, once the time is up.
func (p *pass) delay(exchange *topology.ExchangeSettings, msg messageCopy, delay int64) {
	p.delayed = true
	p.appendToStep(msg, "holds it for "+units.FormatDuration(delay)+" (x-delay)")
	if exchange.AlternateExchange.Set {
		p.doubt(msg, UncertainExchangeType, exchange.Name, "a delayed message has no route yet, so the alternate exchange of %s is assumed to get a copy at once", exchange.Name)
	}
	msg.at, msg.delaySpent = msg.at+delay, true
	p.queues.later(msg.at, func() {
		msg = p.add(msg, Step{Kind: StepDelay, Where: exchange.Name, Text: "the delay is over"})
		released := p.newPass(msg)
		released.exchanges[exchange.Name] = true
		released.pending = []visit{{exchange, msg}}
		released.drain()
		released.loseIfUnrouted()
	})
}
