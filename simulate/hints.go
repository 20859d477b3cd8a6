package simulate

import (
	"fmt"
	"strconv"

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
	for _, binding := range p.Nearest(topology.Message{Exchange: exchange.Name, Key: msg.keys[0], Headers: p.headers}) {
		condition := strconv.Quote(binding.Key)
		if algorithm == topology.Headers {
			condition = binding.Arguments.String()
		}
		p.note(msg, "nearest binding: %s to %s", condition, binding.Destination)
	}
}

func (p *pass) hintQueue(msg messageCopy) {
	if p.resolved.Queue(msg.keys[0]) == nil && p.mayHint() {
		p.step(msg.step).Text += p.suggestQueue(msg.keys[0])
	}
}

func (s *Simulator) suggestQueue(name string) string {
	names := make([]string, len(s.resolved.Queues))
	for i, queue := range s.resolved.Queues {
		names[i] = queue.Name
	}
	return didYouMean(name, names)
}

func (t *tracer) missingExchange(name string) string {
	text := fmt.Sprintf("exchange %s is not declared", name)
	if !t.mayHint() {
		return text
	}
	names := make([]string, len(t.resolved.Exchanges))
	for i, exchange := range t.resolved.Exchanges {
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
