package simulate

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
	"github.com/rmqtopo/rmqtopo/internal/facts/routing"
	"github.com/rmqtopo/rmqtopo/internal/facts/setting"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/topology"
)

// lifeKeys are the policy keys that can change what a queue does with a message.
var lifeKeys = setting.KeysWhere(func(s setting.Setting) bool { return s.ShapesLife })

// doubtRefusal reports an object on the message's way that cannot exist as it is written.
func (t *tracer) doubtRefusal(msg messageCopy, object *topology.Declaration) {
	if refusal, refused := t.refusals()[object]; refused {
		verb := "would"
		if refusal.Uncertain {
			verb = "may"
		}
		t.doubt(msg, UncertainRefusal, refusal.Name, "RabbitMQ %s %s not accept %s %s as written: %s", t.resolved.Version, verb, refusal.Kind, refusal.Name, refusal.Message)
	}
}

func (p *pass) doubtExchange(exchange *topology.ExchangeSettings, msg messageCopy) {
	p.doubtRefusal(msg, &exchange.Declaration)
	if exchange.External && !exchange.Builtin() {
		p.open = true
		p.doubt(msg, UncertainExternal, exchange.Name, "exchange %s is external: its owner may have given it bindings or an alternate exchange that the file does not show", exchange.Name)
	}
	if exchange.Type == topology.DelayedMessage && facts.DelayedPluginRemoved.In(p.resolved.Version) {
		p.doubt(msg, UncertainExchangeType, exchange.Name, "%s needs the delayed-message plugin, whose storage 4.3 removed; it is followed as on 4.2", exchange.Name)
	}
}

// doubtAlgorithm is for an exchange whose choice cannot be computed. It reports whether
// the result is certain all the same.
func (p *pass) doubtAlgorithm(exchange *topology.ExchangeSettings, matches []routing.Match, msg messageCopy) (certain bool) {
	algorithm := exchange.RoutesAs()
	switch algorithm {
	case topology.ConsistentHash:
		var destinations []string
		for _, m := range matches {
			destinations = append(destinations, cmp.Or(m.Binding.Destination, "a link"))
		}
		slices.Sort(destinations)
		destinations = slices.Compact(destinations)
		if len(destinations) == 1 {
			return true
		}
		p.doubt(msg, UncertainOneOf, exchange.Name, "%s sends it to exactly one of these, by a hash that only the broker can compute: %s", exchange.Name, display.Names(destinations))
	case "":
		p.doubt(msg, UncertainExchangeType, exchange.Name, "the type of %s is not given, so any of its bindings may match, or none", exchange.Name)
	default:
		p.doubt(msg, UncertainExchangeType, exchange.Name, "%s routes as %s, whose rules are not known, so any of its bindings may match, or none", exchange.Name, algorithm)
	}
	return false
}

func (t *tracer) doubtQueue(queue *topology.QueueSettings, msg messageCopy) {
	t.doubtRefusal(msg, &queue.Declaration)
	if queue.External {
		t.doubt(msg, UncertainExternal, queue.Name, "queue %s is external: its owner may have given it a TTL, a limit or a dead-letter exchange that the file does not show", queue.Name)
	}
	t.doubtQueueFederation(queue, msg)
	t.doubtPolicies(msg, queue.Name, queue.Policy, lifeKeys...)
	t.doubtPolicies(msg, queue.Name, queue.OperatorPolicy, lifeKeys...)
}

// doubtPolicies reports the policies that may apply instead of the winner and differ from it in one of the keys.
func (t *tracer) doubtPolicies(msg messageCopy, name string, choice topology.PolicyChoice, keys ...string) {
	var winner topology.Table
	if choice.Winner != nil {
		winner = choice.Winner.Definition
		t.doubtRefusal(msg, &choice.Winner.Declaration)
	}
	differs := func(policy *topology.Policy) bool {
		return slices.ContainsFunc(keys, func(key string) bool { return !topology.EqualValues(policy.Definition[key], winner[key]) })
	}
	var rivals []string
	for _, policy := range choice.Tied {
		if differs(policy) {
			rivals = append(rivals, policy.Name)
		}
	}
	if len(rivals) > 0 {
		t.doubt(msg, UncertainPolicy, name, "policy %s ties with %s on %s, and the broker may apply any of them; this trace assumes %[1]s",
			choice.Winner.Name, strings.Join(rivals, ", "), name)
	}
	for _, policy := range effective.Rivals(choice) {
		if differs(policy) && slices.Contains(choice.Undecided, policy) {
			t.doubt(msg, UncertainPolicy, name, "the pattern of policy %s could not be tried on %s; this trace assumes that it does not match", policy.Name, name)
		}
	}
}
