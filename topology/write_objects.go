package topology

import (
	"cmp"
	"maps"
	"slices"

	"gopkg.in/yaml.v3"

	"github.com/rmqtopo/rmqtopo/internal/text/units"
)

// objectWriter writes a vhost's exchanges and queues, each with the bindings into it.
type objectWriter struct {
	*Resolved
	into map[objectName][]*Binding
}

func newObjectWriter(vhost *Vhost) *objectWriter {
	w := &objectWriter{Resolve(vhost), map[objectName][]*Binding{}}
	for _, binding := range vhost.Bindings {
		destination := objectName{binding.DestinationKind, binding.Destination}
		w.into[destination] = append(w.into[destination], binding)
	}
	return w
}

func (w *objectWriter) exchanges() *yaml.Node {
	exchanges := slices.DeleteFunc(slices.Clone(w.Vhost.Exchanges), (*Exchange).Builtin)
	for destination := range w.into {
		if destination.kind != KindExchange {
			continue
		}
		if declared := w.Exchange(destination.name); declared == nil {
			exchanges = append(exchanges, &Exchange{Name: destination.name, Durable: true, External: true})
		} else if declared.Builtin() {
			exchanges = append(exchanges, declared.Exchange)
		}
	}
	all := blockMapping()
	for _, exchange := range sortedByName(exchanges, func(e *Exchange) string { return e.Name }) {
		m := blockMapping()
		if !exchange.Builtin() {
			writeExchangeSettings(m, exchange)
		}
		m.addNotes(&exchange.Declaration)
		w.addBindings(m, objectName{KindExchange, exchange.Name}, exchange.KeepExtraBindings)
		all.add(exchange.Name, m.compact())
	}
	return all.Node
}

func writeExchangeSettings(m mapping, exchange *Exchange) {
	m.addUnlessEmpty("type", textNode(string(exchange.Type)))
	m.addFlag("external", exchange.External, false)
	m.addFlag("durable", exchange.Durable, true)
	m.addFlag("auto_delete", exchange.AutoDelete, false)
	m.addFlag("internal", exchange.Internal, false)
	arguments := maps.Clone(exchange.Arguments)
	takeNamed(m, "alternate_exchange", arguments, "alternate-exchange", textNode)
	m.addUnlessEmpty("arguments", tableNode(arguments))
}

// takeNamed moves an argument to its named setting, if the setting can hold that value.
func takeNamed[T any](m mapping, setting string, arguments Table, argument string, node func(T) *yaml.Node) {
	if value, ok := arguments[argument].(T); ok {
		if written := node(value); written != nil {
			m.add(setting, written)
			delete(arguments, argument)
		}
	}
}

func numberAs(format func(int64) string) func(int64) *yaml.Node {
	return func(number int64) *yaml.Node { return plainNode(format(number)) }
}

func among[T comparable](choices ...T) func(T) *yaml.Node {
	return func(value T) *yaml.Node {
		if !slices.Contains(choices, value) {
			return nil
		}
		return valueNode(value)
	}
}

func (w *objectWriter) queues() *yaml.Node {
	queues := slices.Clone(w.Vhost.Queues)
	for destination := range w.into {
		if destination.kind == KindQueue && w.Queue(destination.name) == nil {
			queues = append(queues, &Queue{Name: destination.name, Type: w.Vhost.impliedQueueType(true, false), Durable: true, External: true})
		}
	}
	all := blockMapping()
	for _, queue := range sortedByName(queues, func(q *Queue) string { return q.Name }) {
		m := blockMapping()
		w.writeQueueSettings(m, queue)
		m.addNotes(&queue.Declaration)
		w.addBindings(m, objectName{KindQueue, queue.Name}, queue.KeepExtraBindings)
		all.add(queue.Name, m.compact())
	}
	return all.Node
}

func (w *objectWriter) writeQueueSettings(m mapping, queue *Queue) {
	arguments := queue.BrokerArguments(w.Version)
	if queue.Type == w.Vhost.impliedQueueType(true, false) && queue.Type == w.Vhost.impliedQueueType(queue.Durable, queue.AutoDelete) {
		delete(arguments, "x-queue-type")
	}
	takeNamed(m, "type", arguments, "x-queue-type", among(queueTypes...))
	m.addFlag("external", queue.External, false)
	m.addFlag("durable", queue.Durable, true)
	m.addFlag("auto_delete", queue.AutoDelete, false)
	takeNamed(m, "message_ttl", arguments, "x-message-ttl", numberAs(units.FormatDuration))
	takeNamed(m, "expires", arguments, "x-expires", numberAs(units.FormatDuration))
	takeNamed(m, "max_length", arguments, "x-max-length", numberAs(decimal))
	takeNamed(m, "max_length_bytes", arguments, "x-max-length-bytes", numberAs(units.FormatSize))
	takeNamed(m, "max_age", arguments, "x-max-age", textNode)
	takeNamed(m, "overflow", arguments, "x-overflow", among(overflowModes...))
	takeNamed(m, "max_priority", arguments, "x-max-priority", numberAs(decimal))
	takeNamed(m, "single_active_consumer", arguments, "x-single-active-consumer", among(true))
	takeNamed(m, "delivery_limit", arguments, "x-delivery-limit", func(limit int64) *yaml.Node {
		// Only this version's own spelling, or applications that declare the queue would get a 406.
		if limit == unlimitedDeliveries(w.Version) {
			return plainNode("unlimited")
		}
		return plainNode(decimal(limit))
	})
	m.addUnlessEmpty("dead_letter", takeDeadLetter(arguments))
	m.addUnlessEmpty("arguments", tableNode(arguments))

	if queue.Consumed != nil {
		m.add("consumed", valueNode(*queue.Consumed))
	}
	alert := flowMapping()
	alert.addNumber("max_messages", queue.Alert.MaxMessages, decimal)
	alert.addNumber("max_per_minute", queue.Alert.MaxPerMinute, decimal)
	alert.addNumber("for", queue.Alert.ForMillis, units.FormatDuration)
	m.addUnlessEmpty("alert", alert.Node)
}

func takeDeadLetter(arguments Table) *yaml.Node {
	m := flowMapping()
	if key, _ := arguments["x-dead-letter-routing-key"].(string); key != "" && arguments["x-dead-letter-exchange"] == "" {
		delete(arguments, "x-dead-letter-exchange")
		takeNamed(m, "queue", arguments, "x-dead-letter-routing-key", textNode)
	}
	takeNamed(m, "exchange", arguments, "x-dead-letter-exchange", textNode)
	takeNamed(m, "routing_key", arguments, "x-dead-letter-routing-key", textNode)
	takeNamed(m, "strategy", arguments, "x-dead-letter-strategy", among(deadLetterStrategies...))
	return m.Node
}

// addBindings writes bindings that differ only in their keys as one entry.
func (w *objectWriter) addBindings(m mapping, destination objectName, keepsExtra bool) {
	if keepsExtra {
		m.add("extra_bindings", plainNode("keep"))
	}
	compareEntries := func(a, b *Binding) int {
		return cmp.Or(cmp.Compare(a.Source, b.Source), cmp.Compare(a.Arguments.String(), b.Arguments.String()),
			cmp.Compare(a.Description, b.Description), slices.Compare(a.LintIgnore, b.LintIgnore))
	}
	bindings := slices.SortedFunc(slices.Values(w.into[destination]), compareEntries)
	list := &yaml.Node{Kind: yaml.SequenceNode}
	for len(bindings) > 0 {
		first := bindings[0]
		var keys []string
		for ; len(bindings) > 0 && compareEntries(first, bindings[0]) == 0; bindings = bindings[1:] {
			keys = append(keys, bindings[0].Key)
		}
		slices.Sort(keys)
		list.Content = append(list.Content, w.bindingNode(first, slices.Compact(keys)))
	}
	m.addUnlessEmpty("bindings", list)
}

func (w *objectWriter) bindingNode(binding *Binding, keys []string) *yaml.Node {
	m := flowMapping()
	m.add("exchange", textNode(binding.Source))
	m.addKeys(keys)
	arguments, field := maps.Clone(binding.Arguments), "arguments"
	if source := w.Exchange(binding.Source); source != nil && source.Type == Headers {
		field = "headers"
		takeNamed(m, "match", arguments, "x-match", among(matchModes...))
	}
	m.addUnlessEmpty(field, valueNode(arguments))
	m.addNotes(&binding.Declaration)
	return m.Node
}
