package simulate

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rmqtopo/rmqtopo/internal/facts"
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
	// closed are the queues that the cycle rule keeps this dead letter out of.
	closed []*Death
	cycles []arrival

	// last is the copy at the last exchange visited.
	last letter
	// reached counts the queues, also those closed to a cycle.
	reached int
	delayed bool
	// open is set when the pass met an exchange that may have bindings that we cannot see.
	open bool
}

type visit struct {
	exchange *topology.ExchangeSettings
	letter   letter
}

type arrival struct {
	queue  *topology.QueueSettings
	letter letter
}

func (t *tracer) newPass(l letter) *pass {
	return &pass{
		tracer: t, headers: l.headers(t.published), closed: l.sinceRejection(), last: l,
		exchanges: map[string]bool{}, targets: map[string]int{},
	}
}

// route runs a pass from the letter's exchange, and hands the copies to their queues.
func (t *tracer) route(l letter, via Via) *pass {
	p := t.newPass(l)
	var why string
	if via == ViaDeadLetter {
		why = describeDeadLettering(t.resolved.Queue(l.last.Queue), l.keys)
	}
	p.enter(l.exchange, l, Step{Via: via, Text: why})
	if l.exchange == "" {
		// Only a pass that starts here goes by name. As an alternate, it is a direct exchange with no bindings.
		p.pending = nil
		p.routeByName(p.last)
	}
	p.drain()
	return p
}

func (p *pass) drain() {
	for ; len(p.pending) > 0; p.pending = p.pending[1:] {
		p.visit(p.pending[0].exchange, p.pending[0].letter)
	}
	for _, dropped := range p.cycles {
		l, why := dropped.letter, describeCycle(dropped.queue.Name, p.closed)
		if len(p.arrivals) == 0 && p.keeper(l) != nil {
			p.hold(l, Cycle, why)
			break
		}
		p.lose(l, Cycle, dropped.queue.Name, why)
	}
	for _, a := range p.arrivals {
		p.queues.arrive(a.queue, a.letter)
	}
}

// enter queues a visit to the exchange, unless the pass has been there.
func (p *pass) enter(name string, l letter, step Step) {
	if p.exchanges[name] {
		p.note(l, "%s is not entered again: a message passes each exchange once", exchangeName(name))
		return
	}
	p.exchanges[name] = true
	step.Kind, step.Where = StepExchange, name
	exchange := p.resolved.Exchange(name)
	if exchange == nil {
		p.last = p.add(l, step)
		p.explain(p.last, p.missingExchange(name))
		return
	}
	if name != "" && exchange.Type != "" {
		step.Text = strings.TrimSuffix(string(exchange.Type)+"; "+step.Text, "; ")
	}
	p.last = p.add(l, step)
	p.pending = append(p.pending, visit{exchange, p.last})
}

// explain adds to the text of the copy's latest step.
func (p *pass) explain(l letter, more string) {
	step := p.step(l.step)
	step.Text = strings.TrimPrefix(step.Text+"; "+more, "; ")
}

func (p *pass) routeByName(l letter) {
	for _, key := range l.keys {
		if queue := p.resolved.Queue(key); queue != nil && p.queues.exists(queue, l.at) {
			p.reach(queue, l, Step{Via: ViaName, Text: "named by the key"})
		}
	}
	if p.reached == 0 {
		p.explain(l, "no queue is named "+quoteAll(l.keys))
		p.hintQueue(l)
	}
}

func (p *pass) visit(exchange *topology.ExchangeSettings, l letter) {
	p.doubtExchange(exchange, l)
	if delay := p.delayOf(exchange, l); delay > 0 {
		p.delay(exchange, l, delay)
		p.useAlternate(exchange, l)
		return
	}
	matches := slices.DeleteFunc(p.index(exchange).Match(l.keys, p.headers), func(m routing.Match) bool {
		return m.Binding.DestinationKind != topology.KindExchange && !p.queues.exists(p.resolved.Queue(m.Binding.Destination), l.at)
	})
	if len(matches) == 0 {
		p.explain(l, describeMiss(exchange, l.keys))
		p.hintBindings(exchange, l)
		l.possible = l.possible || exchange.External
		p.useAlternate(exchange, l)
		return
	}

	algorithm := exchange.RoutesAs()
	known := routing.CanFollow(algorithm)
	if !known {
		l.possible = !p.doubtAlgorithm(exchange, matches, l) || l.possible
	}
	for _, m := range matches {
		p.doubtRefusal(l, &m.Binding.Declaration)
		step := describeMatch(algorithm, m, l.keys)
		if m.Binding.DestinationKind == topology.KindExchange {
			p.enter(m.Binding.Destination, l, step)
		} else {
			p.reach(p.resolved.Queue(m.Binding.Destination), l, step)
		}
	}
	if !known && algorithm != topology.ConsistentHash {
		p.useAlternate(exchange, l)
	}
}

func (p *pass) useAlternate(exchange *topology.ExchangeSettings, l letter) {
	p.doubtPolicies(l, exchange.Name, exchange.Policy, setting.AlternateExchange)
	if alternate := exchange.AlternateExchange; alternate.Set {
		why := fmt.Sprintf("alternate exchange of %s (%s)", exchangeName(exchange.Name), alternate.From)
		p.enter(alternate.Value, l, Step{Via: ViaAlternate, Text: why})
	}
}

func (p *pass) reach(queue *topology.QueueSettings, l letter, step Step) {
	if first, seen := p.targets[queue.Name]; seen {
		p.note(letter{step: first}, "more than one route leads to %s, which gets one copy", queue.Name)
		if !l.possible && p.step(first).Possible {
			p.confirm(first)
		}
		return
	}
	p.reached++
	if slices.ContainsFunc(p.closed, func(death *Death) bool { return death.Queue == queue.Name }) {
		p.targets[queue.Name] = l.step
		p.cycles = append(p.cycles, arrival{queue, l})
		return
	}
	step.Kind, step.Where = StepQueue, queue.Name
	l = p.add(l, step)
	p.targets[queue.Name] = l.step
	p.arrivals = append(p.arrivals, arrival{queue, l})
	p.doubtQueue(queue, l)
	if l.last == nil && !l.possible {
		p.routed[queue.Name] = true
	}
}

// confirm makes a possible arrival certain, because a certain route leads there too.
func (p *pass) confirm(step int) {
	for i := range p.arrivals {
		if a := &p.arrivals[i]; a.letter.step == step {
			a.letter.possible, p.step(step).Possible = false, false
			if a.letter.last == nil {
				p.routed[a.queue.Name] = true
			}
		}
	}
}

// deadEnd is the copy where a pass that reached no queue ends.
func (p *pass) deadEnd() letter {
	l := p.last
	l.possible = l.possible || p.open
	return l
}

func (p *pass) loseIfUnrouted() {
	if p.reached > 0 {
		return
	}
	l := p.deadEnd()
	switch {
	case p.keeper(l) != nil:
		p.hold(l, Unroutable, "the dead letter reached no queue")
	case p.delayed:
	case l.last != nil:
		p.lose(l, Unroutable, l.exchange, "the dead letter reached no queue")
	case l.delaySpent:
		p.lose(l, Unroutable, l.exchange, "it reached no queue after its delay")
	default:
		p.lose(l, Unroutable, l.exchange, "it reached no queue and is not mandatory, so the broker confirms it and drops it")
	}
}

// delayOf is how long a delayed exchange holds the message, by its x-delay header.
func (p *pass) delayOf(exchange *topology.ExchangeSettings, l letter) int64 {
	if exchange.Type != topology.DelayedMessage || l.delaySpent {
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
		p.note(l, "x-delay is longer than the plugin's timer can run, so it is ignored")
		return 0
	}
	return delay
}

// delay routes the message from the exchange again, in a pass of its own, once the time is up.
func (p *pass) delay(exchange *topology.ExchangeSettings, l letter, delay int64) {
	p.delayed = true
	p.explain(l, "holds it for "+units.FormatDuration(delay)+" (x-delay)")
	if exchange.AlternateExchange.Set {
		p.doubt(l, UncertainExchangeType, exchange.Name, "a delayed message has no route yet, so the alternate exchange of %s is assumed to get a copy at once", exchange.Name)
	}
	l.at, l.delaySpent = l.at+delay, true
	p.queues.later(l.at, func() {
		l = p.add(l, Step{Kind: StepDelay, Where: exchange.Name, Text: "the delay is over"})
		released := p.newPass(l)
		released.exchanges[exchange.Name] = true
		released.pending = []visit{{exchange, l}}
		released.drain()
		released.loseIfUnrouted()
	})
}
