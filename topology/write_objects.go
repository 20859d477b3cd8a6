package topology

import (
	"cmp"
	"maps"
	"slices"

	"gopkg.in/yaml.v3"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/setting"
	"github.com/rmqtopo/rmqtopo/internal/text/units"
)

// objectWriter writes a vhost's objects. An exchange or a queue comes with the bindings into it.
type objectWriter struct {
	*Resolved
	into map[objectName][]*Binding
	// keepsStated is for [Topology.FlatYAML].
	keepsStated bool
}

func newObjectWriter(vhost *Vhost, keepsStated bool) *objectWriter {
	w := &objectWriter{Resolve(vhost), map[objectName][]*Binding{}, keepsStated}
	for _, binding := range vhost.Bindings {
		destination := objectName{binding.DestinationKind, binding.Destination}
		w.into[destination] = append(w.into[destination], binding)
	}
	return w
}

func (w *objectWriter) exchanges() *yaml.Node {
	isListed := map[string]bool{}
	var exchanges []*Exchange
	for _, exchange := range w.Vhost.Exchanges {
		if !exchange.Builtin() || w.keepsStated {
			exchanges = append(exchanges, exchange)
			isListed[exchange.Name] = true
		}
	}
	for destination := range w.into {
		if destination.kind != KindExchange {
			continue
		}
		if declared := w.Exchange(destination.name); declared == nil {
			exchanges = append(exchanges, &Exchange{Name: destination.name, Durable: true, External: true})
		} else if !isListed[declared.Name] {
			exchanges = append(exchanges, declared.Exchange)
		}
	}
	all := blockMapping()
	for _, exchange := range sortedByName(exchanges, func(e *Exchange) string { return e.Name }) {
		m := blockMapping()
		if !exchange.Builtin() {
			w.writeExchangeSettings(m, exchange)
		}
		m.addNotes(&exchange.Declaration)
		w.addBindings(m, objectName{KindExchange, exchange.Name}, exchange.KeepExtraBindings)
		all.add(exchange.Name, m.compact())
	}
	return all.Node
}

func (w *objectWriter) writeExchangeSettings(m mapping, exchange *Exchange) {
	m.addUnlessEmpty("type", textNode(string(exchange.Type)))
	m.addFlag("external", exchange.External, false)
	m.addFlag("durable", exchange.Durable, true)
	m.addFlag("auto_delete", exchange.AutoDelete, false)
	m.addFlag("internal", exchange.Internal, false)
	arguments := maps.Clone(exchange.Arguments)
	w.takeSettings(m, namedExchangeSettings, arguments)
	m.addUnlessEmpty("arguments", tableNode(arguments))
}

// takeNamed moves an argument to its field, if the field can hold that value.
func takeNamed[T any](m mapping, field string, arguments Table, argument string, node func(T) *yaml.Node) {
	if value, ok := arguments[argument].(T); ok {
		if written := node(value); written != nil {
			m.add(field, written)
			delete(arguments, argument)
		}
	}
}

// takeSettings moves arguments to their fields. One whose value the field cannot hold stays an argument.
func (w *objectWriter) takeSettings(m mapping, settings []setting.Setting, arguments Table) {
	for _, row := range settings {
		argument := row.Argument()
		switch {
		case row.Choices != nil:
			takeNamed(m, row.Field, arguments, argument, among(row.Choices...))
		case row.Unit == setting.Flag:
			takeNamed(m, row.Field, arguments, argument, among(true))
		case slices.Contains([]setting.Unit{setting.Text, setting.Name, setting.RoutingKey}, row.Unit):
			takeNamed(m, row.Field, arguments, argument, textNode)
		default:
			takeNamed(m, row.Field, arguments, argument, func(number int64) *yaml.Node { return plainNode(w.numberText(row.Unit, number)) })
		}
	}
}

func (w *objectWriter) numberText(unit setting.Unit, number int64) string {
	// Only this version's own spelling is `unlimited`, or applications that declare the queue would get a 406.
	if unit == setting.Deliveries && number == facts.UnlimitedDeliveries(w.Version) {
		return "unlimited"
	}
	if text, hasUnit := unit.Format(number); hasUnit {
		return text
	}
	return decimal(number)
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
			queues = append(queues, &Queue{Name: destination.name, Type: w.Vhost.impliedQueueType(true, false), TypeImplied: true, Durable: true, External: true})
		}
	}
	all := blockMapping()
	for _, queue := range sortedByName(queues, func(q *Queue) string { return q.Name }) {
		m := blockMapping()
		if queue.RenamedFrom != "" {
			m.add(renamedFromField, textNode(queue.RenamedFrom))
		}
		w.writeQueueSettings(m, queue)
		m.addNotes(&queue.Declaration)
		w.addBindings(m, objectName{KindQueue, queue.Name}, queue.KeepExtraBindings)
		all.add(queue.Name, m.compact())
	}
	return all.Node
}

func (w *objectWriter) writeQueueSettings(m mapping, queue *Queue) {
	arguments := queue.BrokerArguments(w.Version)
	isUsual := queue.Type == w.Vhost.impliedQueueType(true, false) && queue.Type == w.Vhost.impliedQueueType(queue.Durable, queue.AutoDelete)
	if isUsual && !w.keepsStated || queue.TypeImplied && w.keepsStated {
		delete(arguments, facts.QueueTypeArgument)
	}
	takeNamed(m, "type", arguments, facts.QueueTypeArgument, among(queueTypes...))
	m.addFlag("external", queue.External, false)
	m.addFlag("durable", queue.Durable, true)
	m.addFlag("auto_delete", queue.AutoDelete, false)
	w.takeSettings(m, namedQueueSettings, arguments)
	m.addUnlessEmpty(setting.DeadLetterGroup, w.takeDeadLetter(arguments))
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

func (w *objectWriter) takeDeadLetter(arguments Table) *yaml.Node {
	m := flowMapping()
	exchangeArgument, keyArgument := setting.Argument(setting.DeadLetterExchange), setting.Argument(setting.DeadLetterRoutingKey)
	if key, _ := arguments[keyArgument].(string); key != "" && arguments[exchangeArgument] == "" {
		delete(arguments, exchangeArgument)
		takeNamed(m, "queue", arguments, keyArgument, textNode)
	}
	w.takeSettings(m, namedDeadLetterSettings, arguments)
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
		takeNamed(m, "match", arguments, facts.MatchArgument, among(matchModes...))
	}
	m.addUnlessEmpty(field, valueNode(arguments))
	m.addNotes(&binding.Declaration)
	return m.Node
}
