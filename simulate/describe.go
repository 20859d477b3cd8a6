package simulate

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/routing"
	"github.com/rmqtopo/rmqtopo/internal/facts/setting"
	"github.com/rmqtopo/rmqtopo/internal/text/units"
	"github.com/rmqtopo/rmqtopo/topology"
)

func exchangeName(name string) string {
	if name == "" {
		return "the default exchange"
	}
	return name
}

func quoteAll(keys []string) string {
	quoted := make([]string, len(keys))
	for i, key := range keys {
		quoted[i] = strconv.Quote(key)
	}
	return strings.Join(quoted, " or ")
}

func describeMessage(m topology.Message) string {
	parts := []string{"key " + strconv.Quote(m.Key)}
	if len(m.Headers) > 0 {
		parts = append(parts, "headers "+m.Headers.String())
	}
	if m.ExpirationMillis != nil {
		parts = append(parts, "expiration "+units.FormatDuration(*m.ExpirationMillis))
	}
	if m.Priority != nil {
		parts = append(parts, fmt.Sprintf("priority %d", *m.Priority))
	}
	if m.Mandatory {
		parts = append(parts, "mandatory")
	}
	return strings.Join(parts, ", ")
}

func describeMatch(algorithm topology.ExchangeType, m routing.Match, keys []string) Step {
	step := Step{Via: ViaBinding, Binding: m.Binding.Key}
	switch algorithm {
	case topology.Direct, topology.Topic:
		step.Text = fmt.Sprintf("binding %q matches", m.Binding.Key)
		if len(keys) > 1 {
			step.Text += fmt.Sprintf(" %q", m.Key)
		}
	case topology.Headers:
		conditions := maps.Clone(m.Binding.Arguments)
		delete(conditions, facts.BoundFromArgument)
		step.Binding = conditions.String()
		step.Text = fmt.Sprintf("binding %s matches", step.Binding)
	case topology.Fanout:
		step.Text = "bound to a fanout"
	case topology.ConsistentHash:
		step.Text = "bound with weight " + m.Binding.Key
	default:
		step.Text = fmt.Sprintf("binding %q may match", m.Binding.Key)
	}
	return step
}

func describeMiss(exchange *topology.ExchangeSettings, keys []string) string {
	switch algorithm := exchange.RoutesAs(); {
	case exchange.Name == "":
		return "as an alternate it does not route by queue name"
	case len(exchange.Bindings) == 0:
		return "it has no bindings"
	case algorithm == topology.Headers:
		return "no binding matches the headers"
	}
	return "no binding matches " + quoteAll(keys)
}

func describeDeadLettering(queue *topology.QueueSettings, keys []string) string {
	text := fmt.Sprintf("dead-letter exchange (%s), ", queue.DeadLetterExchange.From)
	switch key := queue.DeadLetterRoutingKey; {
	case !key.Set:
		return text + "key still " + quoteAll(keys)
	case key.From.String() != queue.DeadLetterExchange.From.String():
		return fmt.Sprintf("%skey now %q (%s)", text, key.Value, key.From)
	}
	return text + "key now " + quoteAll(keys)
}

func describeCycle(target string, since []*Death) string {
	var path []string
	for _, death := range since {
		path = append(path, fmt.Sprintf("%s (%s)", death.Queue, death.Reason))
		if death.Queue == target {
			break
		}
	}
	slices.Reverse(path)
	return fmt.Sprintf("the broker drops it as a cycle, since no consumer rejected it on the way %s -> %s", joinPath(path), target)
}

// joinPath reads "a -> b -> c", leaving out the middle of a long path.
func joinPath(path []string) string {
	const ends = 4
	if len(path) > 2*ends+1 {
		path = slices.Concat(path[:ends], []string{fmt.Sprintf("(%d more)", len(path)-2*ends)}, path[len(path)-ends:])
	}
	return strings.Join(path, " -> ")
}

func describeRound(queues []string) string { return joinPath(queues) + " -> " + queues[0] }

func describePeriod(period int64) string {
	if period == 0 {
		return "with no delay"
	}
	return "every " + units.FormatDuration(period)
}

// describeOrigin says where a setting came from, and what it beat.
func describeOrigin(queue *topology.QueueSettings, key string, from topology.Origin) string {
	text := from.String()
	for _, override := range queue.Overrides {
		switch {
		case override.Key != key:
		case override.Why != "":
			text += "; " + override.Why
		default:
			text += ", over the " + override.From.String()
		}
	}
	return text
}

func describeTTL(queue *topology.QueueSettings, expiration *int64, ownTTL bool) string {
	queueTTL := fmt.Sprintf("the queue's TTL of %s (%s)", units.FormatDuration(queue.MessageTTL.Value), describeOrigin(queue, setting.MessageTTL, queue.MessageTTL.From))
	if expiration == nil {
		return queueTTL
	}
	own := "the message's expiration of " + units.FormatDuration(*expiration)
	switch {
	case !queue.MessageTTL.Set:
		return own
	case ownTTL:
		return own + " is lower than " + queueTTL
	case *expiration == queue.MessageTTL.Value:
		return queueTTL + " equals " + own
	}
	return queueTTL + " is lower than " + own
}

func describeFull(queue *topology.QueueSettings) string {
	limit := fmt.Sprintf("%d (%s)", queue.MaxLength.Value, describeOrigin(queue, setting.MaxLength, queue.MaxLength.From))
	if bytes := queue.MaxLengthBytes; bytes.Set && (!queue.MaxLength.Set || bytes.Value == 0) {
		limit = fmt.Sprintf("%d bytes (%s)", bytes.Value, describeOrigin(queue, setting.MaxLengthBytes, bytes.From))
	}
	return fmt.Sprintf("%s is at its limit of %s with %s (%s)", queue.Name, limit, queue.Overflow.Value, describeOrigin(queue, setting.Overflow, queue.Overflow.From))
}

func describeDeliveryLimit(queue *topology.QueueSettings) string {
	limit := queue.DeliveryLimit
	text := fmt.Sprintf("its requeues exceed the limit of %d (%s)", limit.Value, describeOrigin(queue, setting.DeliveryLimit, limit.From))
	if limit.Value < 0 {
		text += ", which means unlimited only from 4.0"
	}
	return text
}

func describeRequeues(count int64, expires bool, delay retryDelay) string {
	text := "the consumer requeues it "
	switch {
	case count == forever && expires:
		text += "until it expires, by its first deadline"
	case count == forever:
		text += "every time, and no delivery limit stops that"
	case count == 1:
		text += "once"
	default:
		text += fmt.Sprintf("%d times", count)
	}
	if delay.step > 0 {
		text += fmt.Sprintf("; delayed retry holds it back for %s more each time, up to %s", units.FormatDuration(delay.step), units.FormatDuration(delay.longest))
	}
	return text
}

func describeRest(queue *topology.QueueSettings) string {
	switch {
	case queue.Type != topology.Stream:
		return "until a consumer takes it"
	case queue.MaxAge.Set:
		return fmt.Sprintf("until its whole segment is older than %s (%s)", queue.MaxAge.Value, queue.MaxAge.From)
	}
	return "a stream never expires or dead-letters a single message"
}
