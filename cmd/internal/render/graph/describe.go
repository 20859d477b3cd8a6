package graph

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
	"github.com/rmqtopo/rmqtopo/internal/facts/setting"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/topology"
)

// description gathers a node's facts, which are on the picture, and its settings, which the page lists.
type description struct {
	*node
	// covered are the arguments that a setting stands for.
	covered []string
}

func describe(kind nodeKind, name string, declaration topology.Declaration) *description {
	return &description{node: &node{
		Kind: kind, Name: name, Label: label(kind, name),
		Description: display.Text(strings.Join(strings.Fields(declaration.Description), " ")),
		Place:       display.Text(declaration.Pos.String()),
	}}
}

func label(kind nodeKind, name string) string {
	if kind == exchangeNode && name == "" {
		return "(default exchange)"
	}
	return display.Name(name)
}

func formatValue(value any) string {
	return display.Text(topology.FormatValue(value))
}

// fact adds the text if it holds, to the last line if there is room.
func (d *description) fact(holds bool, text string) {
	const lineWidth, separator = 30, " · "
	if !holds {
		return
	}
	text = display.Text(text)
	if last := len(d.Facts) - 1; last >= 0 && len(d.Facts[last]+separator+text) <= lineWidth {
		d.Facts[last] += separator + text
	} else {
		d.Facts = append(d.Facts, text)
	}
}

func (d *description) set(name, value, from string) {
	d.Settings = append(d.Settings, listedSetting{display.Text(name), display.Text(value), display.Text(from)})
}

// settings lists those in effect, in the order of the table, and puts those with a label on the picture.
func (d *description) settings(values effective.Values) {
	for _, row := range setting.Where(func(s setting.Setting) bool { return values[s.Key].Set }) {
		value := values[row.Key]
		text := formatSetting(row, value.Value)
		d.covered = append(d.covered, row.Argument())
		d.set(row.Key, text, value.From.String())
		// Every queue has an overflow mode, so the usual one would only be clutter.
		d.fact(row.Label != "" && text != string(topology.DropHead), strings.Replace(row.Label, "%", text, 1))
	}
}

func formatSetting(row setting.Setting, value any) string {
	if number, isNumber := value.(int64); isNumber {
		text, _ := row.Unit.Format(number)
		return cmp.Or(text, display.Number(number))
	}
	text, _ := value.(string)
	if row.Key == setting.DeadLetterExchange {
		return label(exchangeNode, text)
	}
	return display.Name(text)
}

func (d *description) lifetime(durable, autoDelete, external bool) {
	d.Dashed = external
	d.fact(external, "external")
	if !external {
		d.set("durable", strconv.FormatBool(durable), "")
		d.set("auto-delete", strconv.FormatBool(autoDelete), "")
		d.fact(!durable, "transient")
		d.fact(autoDelete, "auto-delete")
	}
}

func (d *description) policy(name string, choice topology.PolicyChoice) {
	if choice.Winner == nil {
		return
	}
	doubt := ""
	if len(choice.Tied) > 0 {
		doubt = "a guess: it ties with " + display.Name(choice.Tied[0].Name)
	}
	d.set(name, display.Name(choice.Winner.Name), doubt)
}

// finish lists the remaining arguments, and what was given but is not in effect.
func (d *description) finish(arguments topology.Table, overrides []topology.Override) *node {
	for _, o := range overrides {
		d.covered = append(d.covered, o.Key, setting.Argument(o.Key))
	}
	for _, name := range arguments.Keys() {
		if !slices.Contains(d.covered, name) {
			d.set(name, formatValue(arguments[name]), string(topology.FromArgument))
		}
	}
	for _, o := range overrides {
		d.set(o.Key, "not from "+o.From.String(), cmp.Or(o.Why, "overridden by "+o.By.String()))
	}
	return d.node
}

func describePublisher(publisher *topology.Publisher) *node {
	d := describe(publisherNode, publisher.Name, publisher.Declaration)
	d.fact(publisher.Mandatory, "mandatory")
	d.set("exchange", label(exchangeNode, publisher.Exchange), "")
	d.set("mandatory", strconv.FormatBool(publisher.Mandatory), "")
	if len(publisher.Headers) > 0 {
		d.set("headers", publisher.Headers.String(), "")
	}
	return d.finish(nil, nil)
}

func describeExchange(exchange *topology.ExchangeSettings) *node {
	d := describe(exchangeNode, exchange.Name, exchange.Declaration)
	if exchange.Name == "" {
		d.fact(true, "to the queue that the key names")
		return d.finish(nil, nil)
	}
	d.fact(exchange.Type != "", string(exchange.Type))
	d.set("type", cmp.Or(string(exchange.Type), "not stated"), "")
	d.fact(exchange.Internal, "internal")
	if exchange.Internal {
		d.set("internal", "true", "")
	}
	d.lifetime(exchange.Durable, exchange.AutoDelete, exchange.External)
	d.settings(effective.OfExchange(exchange))
	d.policy("policy", exchange.Policy)
	return d.finish(exchange.Arguments, exchange.Overrides)
}

func describeQueue(queue *topology.QueueSettings) *node {
	d := describe(queueNode, queue.Name, queue.Declaration)
	if !queue.External || !queue.TypeImplied {
		d.fact(true, string(queue.Type))
		d.set("type", string(queue.Type), "")
	}
	d.lifetime(queue.Durable, queue.AutoDelete, queue.External)
	values := effective.OfQueue(queue)
	if queue.Type == topology.Stream {
		delete(values, setting.Overflow)
	}
	if queue.Type == topology.Quorum && !queue.DeliveryLimit.Set {
		d.covered = append(d.covered, setting.Argument(setting.DeliveryLimit))
		d.set(setting.DeliveryLimit, "unlimited", queue.DeliveryLimit.From.String())
	}
	d.settings(values)
	d.fact(!effective.MayBeConsumed(queue), "not consumed")
	d.policy("policy", queue.Policy)
	d.policy("operator policy", queue.OperatorPolicy)
	return d.finish(queue.Arguments, queue.Overrides)
}
