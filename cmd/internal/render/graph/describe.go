package graph

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/internal/text/units"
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
		Kind: kind, name: name, Label: label(kind, name),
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
	d.Settings = append(d.Settings, setting{display.Text(name), display.Text(value), display.Text(from)})
}

// effective lists a setting that is in effect and, given a fact with a %, puts it on the picture.
func showSetting[T any](d *description, key string, s topology.Setting[T], format func(T) string, fact string) {
	d.covered = append(d.covered, "x-"+key, key)
	if s.Set {
		d.set(key, format(s.Value), s.From.String())
		d.fact(fact != "", strings.Replace(fact, "%", format(s.Value), 1))
	}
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
		d.covered = append(d.covered, o.Key, "x-"+o.Key)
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
	showSetting(d, "alternate-exchange", exchange.AlternateExchange, display.Name, "")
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
	showSetting(d, "message-ttl", queue.MessageTTL, units.FormatDuration, "TTL %")
	showSetting(d, "expires", queue.Expires, units.FormatDuration, "expires %")
	showSetting(d, "max-length", queue.MaxLength, display.Number, "max %")
	showSetting(d, "max-length-bytes", queue.MaxLengthBytes, units.FormatSize, "max size %")
	showSetting(d, "max-age", queue.MaxAge, display.Text, "max age %")
	showSetting(d, "max-priority", queue.MaxPriority, display.Number, "max priority %")
	if queue.Type != topology.Stream {
		showSetting(d, "overflow", queue.Overflow, func(o topology.Overflow) string { return string(o) }, "")
		d.fact(queue.Overflow.Value != topology.DropHead, string(queue.Overflow.Value))
	}
	showSetting(d, "delivery-limit", queue.DeliveryLimit, display.Number, "delivery limit %")
	if queue.Type == topology.Quorum && !queue.DeliveryLimit.Set {
		d.set("delivery-limit", "unlimited", queue.DeliveryLimit.From.String())
	}
	showSetting(d, "dead-letter-exchange", queue.DeadLetterExchange, func(name string) string { return label(exchangeNode, name) }, "")
	showSetting(d, "dead-letter-routing-key", queue.DeadLetterRoutingKey, display.Name, "")
	if queue.AtLeastOnce.Value {
		showSetting(d, "dead-letter-strategy", queue.AtLeastOnce, func(bool) string { return "at-least-once" }, "%")
	}
	d.fact(queue.Consumed != nil && !*queue.Consumed, "not consumed")
	d.policy("policy", queue.Policy)
	d.policy("operator policy", queue.OperatorPolicy)
	return d.finish(queue.Arguments, queue.Overrides)
}
