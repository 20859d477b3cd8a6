package simulate

import (
	"fmt"
	"strconv"

	"github.com/rmqtopo/rmqtopo/internal/facts/link"
	"github.com/rmqtopo/rmqtopo/internal/text/suggest"
	"github.com/rmqtopo/rmqtopo/topology"
)

// hintLimit bounds the searches for near misses in one trace.
const hintLimit = 20

func (t *tracer) mayHint() bool {
	t.hints--
	return t.hints >= 0
}

func (p *pass) hintBindings(exchange *topology.ExchangeSettings, msg messageCopy) {
	if len(exchange.Bindings) == 0 || !p.mayHint() {
		return
	}
	algorithm := exchange.RoutesAs()
	for _, binding := range nearestBindings(exchange, topology.Message{Key: msg.keys[0], Headers: p.headers}) {
		condition := strconv.Quote(binding.Key)
		if algorithm == topology.Headers {
			condition = binding.Arguments.String()
		}
		p.note(msg, "nearest binding: %s to %s", condition, binding.Destination)
	}
}

func (p *pass) hintQueue(msg messageCopy) {
	if msg.vhost().Queue(msg.keys[0]) == nil && p.mayHint() {
		p.step(msg.step).Text += suggestQueue(msg.keys[0], msg.site)
	}
}

func suggestQueue(name string, sites ...*link.Site) string {
	var names []string
	for _, site := range sites {
		for _, queue := range site.Resolved().Queues {
			names = append(names, queue.Name)
		}
	}
	return didYouMean(name, names)
}

func (t *tracer) missingExchange(msg messageCopy, name string) string {
	text := fmt.Sprintf("exchange %s is not declared", name)
	if !t.mayHint() {
		return text
	}
	names := make([]string, len(msg.vhost().Exchanges))
	for i, exchange := range msg.vhost().Exchanges {
		names[i] = exchange.Name
	}
	return text + didYouMean(name, names)
}

func didYouMean(name string, names []string) string {
	if hint := suggest.DidYouMean(name, names); hint != "" {
		return " (" + hint + ")"
	}
	return ""
}

// hintLinks names the links that draw on an exchange, as none of their bindings has matched.
func (p *pass) hintLinks(exchange *topology.ExchangeSettings, msg messageCopy) {
	for _, l := range msg.site.LinksFrom(topology.KindExchange, exchange.Name) {
		switch {
		case l.IsFederation():
			p.note(msg, "%s takes only what %s has bindings for, within max-hops", l, l.Destination())
		case l.HasBindingKey():
			p.note(msg, "%s is bound with %q", l, *l.BindingKey)
		default:
			p.note(msg, "%s has no key, so it is bound with the name of its own queue", l)
		}
	}
}
