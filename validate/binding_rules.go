package validate

import (
	"fmt"
	"hash/maphash"
	"slices"
	"strings"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/routing"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/internal/text/group"
	"github.com/rmqtopo/rmqtopo/simulate"
	"github.com/rmqtopo/rmqtopo/topology"
)

var bindingTypeMismatch = Rule{
	Name:     "binding-type-mismatch",
	Severity: Warning,
	Summary:  "A binding is written for another type of exchange than the one it is on.",
	Doc: `A direct exchange reads * and # as text. A fanout ignores keys. On a topic exchange a wildcard is a whole word, so
order* is text. Only a headers exchange reads x-match and header conditions. With x-match all or any, it skips headers
that start with x-. On a headers exchange, a binding without conditions takes every message, or no message with
x-match any. The finding is info if such a binding has no key either, as that may be intended.`,
	Bad: `exchanges:
  orders: {type: direct}
queues:
  billing:
    bindings: [{exchange: orders, key: order.*}]
`,
	Good: `exchanges:
  orders: {type: topic}
queues:
  billing:
    bindings: [{exchange: orders, key: order.*}]
`,
	check: checkBindingTypes,
}

var bindingDuplicate = Rule{
	Name:     "binding-duplicate",
	Severity: Info,
	Summary:  "The same binding is written twice.",
	Doc:      `The broker keeps one, and delivers one copy. The second is often a copied line whose key was not changed.`,
	Bad: `queues:
  billing:
    bindings: [{exchange: amq.topic, keys: [order.paid, order.paid]}]
`,
	Good: `queues:
  billing:
    bindings: [{exchange: amq.topic, keys: [order.paid, order.refunded]}]
`,
	check: checkDuplicateBindings,
}

func checkDuplicateBindings(p *pass) {
	// A table of hashes is a sixth of the size of one of IDs.
	seed, seen := maphash.MakeSeed(), make(map[uint64]*topology.Binding, len(p.Vhost.Bindings))
	for _, binding := range p.Vhost.Bindings {
		id := binding.ID()
		hash := maphash.Comparable(seed, id)
		if first := seen[hash]; first != nil && first.ID() == id {
			p.report(p.ofBinding(binding), Finding{
				Related: first.Pos, Message: fmt.Sprintf("binding %s is written twice, and the broker keeps one", binding), Fix: "remove one, or correct its key",
			})
		} else {
			seen[hash] = binding
		}
	}
}

// mismatch is a way in which a binding is read otherwise than it looks.
type mismatch struct {
	consequence, fix string
}

var (
	wildcardOnDirect = mismatch{"a direct exchange reads * and # as text, so only that very key matches", "make the exchange a topic, or bind each key"}
	partialWildcard  = mismatch{"* and # are wildcards only as whole words between dots, so here they are text", "put the wildcard in a word of its own, as in order.*"}
	matchNotRead     = mismatch{"only a headers exchange reads x-match and header conditions, so they filter nothing", "bind to a headers exchange, or remove the conditions"}
	headersSkipped   = mismatch{"x-match all and any skip headers that start with x-, so those conditions are not checked", "use match: all-with-x or any-with-x"}
	keyOnHeaders     = mismatch{"a headers exchange ignores keys, and with no header conditions every message matches", "bind with headers, or make the exchange direct or topic"}
	noConditions     = mismatch{"with no header conditions, every message matches", "bind with headers, or silence this rule if it is to take everything"}
	noneToMeet       = mismatch{"x-match any with no header conditions matches no message", "bind with headers, or remove the binding"}
	keysOnFanout     = mismatch{"its bindings have different keys, but a fanout ignores keys and sends everything to all of them", "make the exchange direct or topic, or remove the keys"}
)

// misread is a binding at fault, with a message that it would be expected to treat otherwise.
type misread struct {
	*topology.Binding
	example topology.Message
}

func checkBindingTypes(p *pass) {
	// A dead-letter key is sent as it is written, so a binding that looks like a pattern can be its exact match.
	sentLiterally := map[string]bool{}
	for _, queue := range p.Queues {
		sentLiterally[queue.DeadLetterRoutingKey.Value] = true
	}
	for _, exchange := range p.Exchanges {
		var found group.Groups[mismatch, misread]
		routesAs := exchange.RoutesAs()
		keysDiffer := slices.ContainsFunc(exchange.Bindings, func(b *topology.Binding) bool { return b.Key != exchange.Bindings[0].Key })
		for _, binding := range exchange.Bindings {
			kind, example := misreading(binding, routesAs, keysDiffer)
			literal := (kind == wildcardOnDirect || kind == partialWildcard) && sentLiterally[binding.Key]
			if kind != (mismatch{}) && !literal && !p.silenced(p.ofBinding(binding)) && !p.silenced(ofExchange(exchange.Exchange)) {
				example.Exchange = exchange.Name
				found.Add(kind, misread{binding, example})
			}
		}
		for _, kind := range found.Keys {
			p.reportMismatch(exchange, kind, found.Members[kind])
		}
	}
}

var wildcardsAsWords = strings.NewReplacer("*", "x", "#", "x")

func misreading(binding *topology.Binding, routesAs topology.ExchangeType, keysDiffer bool) (mismatch, topology.Message) {
	whole, partial := wildcardsIn(binding.Key)
	_, hasMode := binding.Arguments[facts.MatchArgument].(string)
	switch {
	case routesAs == topology.Direct && whole:
		return wildcardOnDirect, topology.Message{Key: wildcardsAsWords.Replace(binding.Key)}
	case routesAs == topology.Topic && partial:
		return partialWildcard, topology.Message{Key: wildcardsAsWords.Replace(binding.Key)}
	case (hasMode || hasConditions(binding)) && slices.Contains([]topology.ExchangeType{topology.Direct, topology.Topic, topology.Fanout}, routesAs):
		return matchNotRead, topology.Message{Key: binding.Key}
	case routesAs == topology.Fanout && keysDiffer && binding.Key != "" && binding.Key != "#":
		return keysOnFanout, topology.Message{Key: "not." + wildcardsAsWords.Replace(binding.Key)}
	case routesAs == topology.Headers:
		return misreadingOfHeaders(binding)
	}
	return mismatch{}, topology.Message{}
}

func misreadingOfHeaders(binding *topology.Binding) (mismatch, topology.Message) {
	switch rule := routing.NewHeaderRule(binding.Arguments); {
	case len(rule.Skipped) > 0:
		return headersSkipped, topology.Message{Headers: headersThatShowSkipping(rule)}
	case len(rule.Conditions) > 0:
		return mismatch{}, topology.Message{}
	case rule.Any:
		return noneToMeet, topology.Message{Key: binding.Key}
	case binding.Key != "" && binding.Key != "#":
		return keyOnHeaders, topology.Message{Key: "not." + wildcardsAsWords.Replace(binding.Key)}
	default:
		return noConditions, topology.Message{}
	}
}

// hasConditions reports whether a binding has arguments that a headers exchange would check.
func hasConditions(binding *topology.Binding) bool {
	return len(binding.Arguments) > 0 && len(routing.NewHeaderRule(binding.Arguments).Conditions) > 0
}

func wildcardsIn(key string) (whole, partial bool) {
	if !strings.ContainsAny(key, "*#") {
		return false, false
	}
	for _, word := range facts.Words(key) {
		if word == "*" || word == "#" {
			whole = true
		} else if strings.ContainsAny(word, "*#") {
			partial = true
		}
	}
	return whole, partial
}

// headersThatShowSkipping gives headers on which the skipped conditions would decide: under
// all, a message that lacks them and still matches; under any, one that has them and does not.
func headersThatShowSkipping(rule routing.HeaderRule) topology.Table {
	conditions := rule.Conditions
	if rule.Any {
		conditions = rule.Skipped
	}
	headers := topology.Table{}
	for _, condition := range conditions {
		headers[condition.Name] = condition.Value
	}
	return headers
}

func (p *pass) reportMismatch(exchange *topology.ExchangeSettings, kind mismatch, bindings []misread) {
	first := bindings[0]
	finding := Finding{Fix: kind.fix}
	if kind == noConditions {
		finding.Severity = Info
	}
	for _, other := range bindings[1:] {
		finding.Also = append(finding.Also, other.String())
	}
	subject := "binding " + first.String()
	if kind == keysOnFanout {
		subject = "exchange " + display.Name(exchange.Name)
	} else if len(bindings) > 1 {
		subject += fmt.Sprintf(", and %d more from that exchange", len(bindings)-1)
	}
	finding.Message = subject + ": " + kind.consequence
	// Nothing can be published straight to an internal exchange.
	if !exchange.Internal {
		finding.Witness = simulate.Arguments(topology.Scenario{Message: first.example})
	}
	p.report(p.ofBinding(first.Binding), finding)
}
