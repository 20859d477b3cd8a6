package validate

import (
	"fmt"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/internal/text/group"
	"github.com/rmqtopo/rmqtopo/simulate"
	"github.com/rmqtopo/rmqtopo/topology"
)

var alternateOnDelayed = Rule{
	Name:     "alternate-on-delayed",
	Severity: Warning,
	Summary:  "The alternate of a delayed exchange gets every delayed message at once.",
	Doc: `While the plugin holds a message back, the message has no route, so the broker also hands it to the alternate
exchange. The real queue gets it again after the delay. This comes from the plugin's source, and has not been run.`,
	Bad: `exchanges:
  later: {type: x-delayed-message, alternate_exchange: amq.fanout, arguments: {x-delayed-type: direct}}
queues:
  jobs: {bindings: [{exchange: later, key: job}]}
  stray: {bindings: [{exchange: amq.fanout}]}
`,
	Good: `exchanges:
  later: {type: x-delayed-message, arguments: {x-delayed-type: direct}}
queues:
  jobs: {bindings: [{exchange: later, key: job}]}
`,
	check: checkDelayedAlternates,
}

var hashBindingRepeated = Rule{
	Name:     "hash-binding-repeated",
	Severity: Warning,
	Summary:  "A queue or an exchange is bound twice to one consistent-hash exchange.",
	Doc: `The key of such a binding is a weight. The hash ring uses only the first binding that is made, but the broker lists
both. Removing either binding takes the destination off the ring, while the other binding is still listed.`,
	Bad: `exchanges:
  shards: {type: x-consistent-hash}
queues:
  shard.a: {bindings: [{exchange: shards, keys: ["1", "2"]}]}
  shard.b: {bindings: [{exchange: shards, key: "1"}]}
`,
	Good: `exchanges:
  shards: {type: x-consistent-hash}
queues:
  shard.a: {bindings: [{exchange: shards, key: "3"}]}
  shard.b: {bindings: [{exchange: shards, key: "1"}]}
`,
	check: checkHashBindings,
}

func checkDelayedAlternates(p *pass) {
	var causes group.Groups[written, *topology.ExchangeSettings]
	for _, x := range p.Exchanges {
		alternate := x.AlternateExchange
		isCopied := alternate.Set && alternate.Value != x.Name && p.Exchange(alternate.Value) != nil
		if x.Type == topology.DelayedMessage && isCopied && !x.External && !p.silenced(ofExchange(x.Exchange)) {
			causes.Add(writtenAt(alternate.From, x.Name), x)
		}
	}
	for _, key := range causes.Keys {
		x, names := causes.Members[key][0], group.Names(causes.Members[key], func(x *topology.ExchangeSettings) string { return x.Name })
		finding := Finding{
			Pos: x.AlternateExchange.From.Pos, Also: names[1:],
			Message: fmt.Sprintf("each message that %s delays also goes at once to the alternate exchange %s%s",
				display.Objects(topology.KindExchange, names), display.Name(x.AlternateExchange.Value), byPolicy(x.AlternateExchange.From)),
			Fix: "take the alternate exchange off it; to catch what is unroutable after the delay, bind it to an ordinary exchange that has one",
		}
		if !x.Internal {
			message := topology.Message{Exchange: x.Name, Headers: topology.Table{facts.DelayHeader: "1000"}}
			if len(x.Bindings) > 0 {
				message.Key = facts.InstanceOf(x.Bindings[0].Key)
			}
			finding.Witness = simulate.Arguments(topology.Scenario{Message: message})
		}
		p.report(ofExchange(x.Exchange), finding)
	}
}

func checkHashBindings(p *pass) {
	for _, x := range p.Exchanges {
		if x.RoutesAs() != topology.ConsistentHash {
			continue
		}
		for _, bindings := range group.By(x.Bindings, func(b *topology.Binding) [2]string { return [2]string{string(b.DestinationKind), b.Destination} }) {
			first := bindings[0]
			if i := slices.IndexFunc(bindings, func(b *topology.Binding) bool { return b.ID() != first.ID() }); i >= 0 {
				p.report(p.ofBinding(bindings[i]), Finding{
					Related: first.Pos, Fix: "keep one binding, with the weight that is meant",
					Message: fmt.Sprintf("%s is bound to %s more than once: only one weight counts, and removing either binding takes it off the ring",
						display.Object(first.DestinationKind, first.Destination), exchangeLabel(x.Name)),
				})
			}
		}
	}
}
