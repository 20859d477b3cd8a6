// Package flow carries sets of messages through a vhost: along bindings, to alternate
// exchanges and over dead-letter hops. Nothing in it is safe for concurrent use.
package flow

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rmqtopo/rmqtopo/internal/facts/link"
	"github.com/rmqtopo/rmqtopo/internal/facts/routing"
	"github.com/rmqtopo/rmqtopo/internal/keyset"
	"github.com/rmqtopo/rmqtopo/topology"
)

// Network is a vhost, linked and indexed for questions about sets.
type Network struct {
	*keyset.Solver
	Resolved  *topology.Resolved
	Exchanges []*Exchange
	Queues    []*Queue
	// Levels are the exchanges of delay ladders.
	Levels map[*Exchange]*Level
	// TrustOthers counts a message that enters an external exchange as routed.
	TrustOthers bool

	exchanges map[string]*Exchange
	queues    map[string]*Queue
	// defaultAsAlternate is the default exchange as an alternate exchange.
	defaultAsAlternate *Exchange
	links              int
	// readsDeaths is true if some binding reads the headers that dead-lettering writes.
	readsDeaths bool
	// publishers are the vhost's and, in a comparison, those that only the other side declares.
	publishers []*topology.Publisher
	verdicts   map[question]verdict
	vocabulary keyset.Vocabulary
	// site is nil if shovels and federation are left out.
	site     *link.Site
	carriers map[*link.Link]*Queue
}

// Exchange is an exchange in a network.
type Exchange struct {
	*topology.ExchangeSettings
	// Number is different for each exchange and queue, and less than [Network.Size].
	Number int
	// Opaque means that it is not known which of its bindings match.
	Opaque bool
	// Alternate is nil if there is none, or none that is declared.
	Alternate *Exchange
	Links     []Link
	// Incoming are the links to this exchange, and AlternateOf those whose alternate it is.
	Incoming    []*Link
	AlternateOf []*Exchange
	Publishers  []*topology.Publisher
	// FedByLink means that a shovel or federation brings it keys that are not known.
	FedByLink bool

	// The owner of a term is a position in Links.
	all, onward *keyset.Index
}

// Queue is a queue in a network.
type Queue struct {
	*topology.QueueSettings
	Number int
	// Role is what its own declaration says, and so is Work or Wait.
	Role Role
	// DeadLetter is nil if there is no dead-letter exchange, or none that is declared.
	DeadLetter *Exchange
	Incoming   []*Link
	// Carrier is set on the queue that a shovel or a federation link has for itself, which counts as external.
	Carrier *link.Link
	// Shovelled means that a shovel takes its messages on.
	Shovelled bool

	from map[*Exchange]*keyset.Index
}

// Link is a binding, or the way from the default exchange to a queue, which has no Binding.
type Link struct {
	Binding *topology.Binding
	From    *Exchange
	// One of Queue and Exchange is the destination.
	Queue    *Queue
	Exchange *Exchange
	Terms    []keyset.Term

	// number is different for each link, and less than the network's count of them.
	number int
}

// NewNetwork links a vhost. Networks that are compared must share a solver.
func NewNetwork(resolved *topology.Resolved, solver *keyset.Solver) *Network {
	return newNetwork(resolved, nil, solver)
}

// NewSiteNetwork is [NewNetwork] with what shovels and federation bind, take and bring in the vhost.
func NewSiteNetwork(site *link.Site, solver *keyset.Solver) *Network {
	return newNetwork(site.Declared, site, solver)
}

func newNetwork(resolved *topology.Resolved, site *link.Site, solver *keyset.Solver) *Network {
	n := &Network{
		site:        site,
		readsDeaths: routing.ReadsDeathMarks(resolved.Vhost),
		Solver:      solver, Resolved: resolved, publishers: resolved.Vhost.Publishers, verdicts: map[question]verdict{},
		exchanges: make(map[string]*Exchange, len(resolved.Exchanges)),
		queues:    make(map[string]*Queue, len(resolved.Queues)),
	}
	for _, settings := range resolved.Exchanges {
		x := &Exchange{ExchangeSettings: settings, Number: n.Size()}
		n.Exchanges, n.exchanges[x.Name] = append(n.Exchanges, x), x
	}
	for _, settings := range resolved.Queues {
		q := &Queue{QueueSettings: settings, Number: n.Size(), Incoming: make([]*Link, 0, len(settings.Bindings)+1)}
		q.Role = DeclaredRole(settings, settings.Consumed)
		if q.DeadLetterExchange.Set {
			q.DeadLetter = n.exchanges[q.DeadLetterExchange.Value]
		}
		n.Queues, n.queues[q.Name] = append(n.Queues, q), q
	}
	n.addLinkEnds()
	for _, x := range n.Exchanges {
		if x.Name != "" {
			n.link(x, termReader(x.ExchangeSettings))
		}
	}
	n.linkNames()
	n.linkAlternates()
	for _, q := range n.Queues {
		if q.Role.Reason == SettingsAlone && n.isOptionalStop(q) {
			q.Role.Reason = OptionalStop
		}
	}
	n.findLevels()
	for _, publisher := range resolved.Vhost.Publishers {
		if x := n.exchanges[publisher.Exchange]; x != nil {
			x.Publishers = append(x.Publishers, publisher)
		}
	}
	return n
}

// Size is the number of exchanges and queues.
func (n *Network) Size() int { return len(n.Exchanges) + len(n.Queues) }

// Exchange returns the exchange of that name, or nil.
func (n *Network) Exchange(name string) *Exchange { return n.exchanges[name] }

// Queue returns the queue of that name, or nil.
func (n *Network) Queue(name string) *Queue { return n.queues[name] }

func (n *Network) link(x *Exchange, termsOf func(*topology.Binding) []keyset.Term) {
	x.Opaque = termsOf == nil
	bindings, carrierOf := n.withTaps(x)
	x.Links = make([]Link, len(bindings))
	for i, binding := range bindings {
		link := &x.Links[i]
		link.Binding, link.From, link.number = binding, x, n.links
		n.links++
		if binding.DestinationKind == topology.KindExchange {
			link.Exchange = n.exchanges[binding.Destination]
			link.Exchange.Incoming = append(link.Exchange.Incoming, link)
		} else {
			link.Queue = cmp.Or(carrierOf[binding], n.queues[binding.Destination])
			link.Queue.Incoming = append(link.Queue.Incoming, link)
		}
		if !x.Opaque {
			link.Terms = termsOf(binding)
		}
		for t := range link.Terms {
			link.Terms[t].Owner = i
			n.Expect(link.Terms[t].Key)
		}
	}
}

// MadeUp starts the name of an object that stands for one in another vhost. No real name has that byte.
const MadeUp = "\x00"

// linkNames links the default exchange to every queue of the vhost's own.
func (n *Network) linkNames() {
	x := n.exchanges[""]
	named := slices.DeleteFunc(slices.Clone(n.Queues), func(q *Queue) bool { return q.Carrier != nil || strings.HasPrefix(q.Name, MadeUp) })
	x.Links = make([]Link, len(named))
	for i, q := range named {
		x.Links[i] = Link{From: x, Queue: q, Terms: []keyset.Term{{Key: keyset.Literal(q.Name), Owner: i}}, number: n.links}
		n.links++
		q.Incoming = append(q.Incoming, &x.Links[i])
	}
}

// linkAlternates makes a second default exchange, for when it is reached as an alternate.
// That one routes nothing by name and, unlike the real one, follows its policy's alternate.
func (n *Network) linkAlternates() {
	defaultAsAlternate := &Exchange{ExchangeSettings: n.exchanges[""].ExchangeSettings, Number: n.exchanges[""].Number}
	n.defaultAsAlternate = defaultAsAlternate
	for _, x := range n.Exchanges {
		if x.Name == "" {
			x = defaultAsAlternate
		}
		if !x.AlternateExchange.Set {
			continue
		}
		x.Alternate = n.exchanges[x.AlternateExchange.Value]
		if x.AlternateExchange.Value == "" {
			x.Alternate = defaultAsAlternate
		}
		if x.Alternate != nil {
			x.Alternate.AlternateOf = append(x.Alternate.AlternateOf, x)
		}
	}
}

// Foreign reports whether the exchange may have bindings that the network does not show.
func (x *Exchange) Foreign() bool { return x.External && !x.Builtin() }

// Index holds the terms of all the exchange's links.
func (x *Exchange) Index() *keyset.Index {
	if x.all == nil {
		terms := make([]keyset.Term, 0, len(x.Links))
		for i := range x.Links {
			terms = append(terms, x.Links[i].Terms...)
		}
		x.all = keyset.NewIndex(terms)
	}
	return x.all
}

// Onward holds the terms of its links to other exchanges.
func (x *Exchange) Onward() *keyset.Index {
	if x.onward == nil {
		var terms []keyset.Term
		for i := range x.Links {
			if x.Links[i].Exchange != nil {
				terms = append(terms, x.Links[i].Terms...)
			}
		}
		x.onward = keyset.NewIndex(terms)
	}
	return x.onward
}

// indexTo holds the terms of its links to one queue, and is nil if there are none.
func (x *Exchange) indexTo(q *Queue) *keyset.Index {
	if q.from == nil {
		terms := map[*Exchange][]keyset.Term{}
		for _, link := range q.Incoming {
			terms[link.From] = append(terms[link.From], link.Terms...)
		}
		q.from = make(map[*Exchange]*keyset.Index, len(terms))
		for source, its := range terms {
			q.from[source] = keyset.NewIndex(its)
		}
	}
	return q.from[x]
}

// Realize turns a sample into a message that looks real, of which holds is still true.
func (n *Network) Realize(m keyset.Message, holds func(keyset.Message) bool) keyset.Message {
	if n.vocabulary == nil && m.NeedsVocabulary() {
		n.vocabulary = keyset.Vocabulary{}
		for _, publisher := range n.Resolved.Vhost.Publishers {
			for _, key := range publisher.Keys {
				n.vocabulary.Learn(keyset.Topic(key))
			}
		}
		for _, test := range n.Resolved.Vhost.Tests {
			n.vocabulary.Learn(keyset.Literal(test.Scenario.Message.Key))
		}
		for _, x := range n.Exchanges {
			for i := 0; x.Type == topology.Topic && i < len(x.Links); i++ {
				n.vocabulary.Learn(x.Links[i].Terms[0].Key)
			}
		}
	}
	return n.vocabulary.Realize(m, holds)
}
