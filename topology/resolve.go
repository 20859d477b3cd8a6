package topology

import (
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/pattern"
	"github.com/rmqtopo/rmqtopo/internal/facts/setting"
)

// Resolved is a vhost with its objects indexed and their effective settings worked out.
// It must not be changed, and is then safe for concurrent use.
type Resolved struct {
	Vhost *Vhost
	// Version is the release whose rules were applied.
	Version Version
	// Exchanges are in the order of the input, followed by the built-in ones that it omits.
	Exchanges []*ExchangeSettings
	Queues    []*QueueSettings

	exchanges map[string]*ExchangeSettings
	queues    map[string]*QueueSettings
	peers     []*Resolved
}

// Peers are the vhosts that were resolved together with this one, which is among them. Links are
// followed into them, and their users count.
func (r *Resolved) Peers() []*Resolved { return r.peers }

// Resolve resolves each of Vhosts, with all of them and the Others as its [Resolved.Peers].
func (t *Topology) Resolve() []*Resolved {
	var peers []*Resolved
	for _, vhost := range slices.Concat(t.Vhosts, t.Others) {
		peers = append(peers, Resolve(vhost))
	}
	for _, resolved := range peers {
		resolved.peers = peers
	}
	return slices.Clone(peers[:len(t.Vhosts)])
}

// Exchange returns the exchange of that name, or nil. The default exchange is "".
func (r *Resolved) Exchange(name string) *ExchangeSettings { return r.exchanges[name] }

// Queue returns the queue of that name, or nil.
func (r *Resolved) Queue(name string) *QueueSettings { return r.queues[name] }

// Resolve applies the broker's rules for arguments, policies, operator policies and queue
// types. A value of the wrong type counts as absent; [Resolved.Refusals] reports it.
// A binding with an undeclared end cannot exist, so it is on neither end's list.
// To follow links into other vhosts, use [Topology.Resolve].
func Resolve(vhost *Vhost) *Resolved {
	r := &Resolved{
		Vhost:     vhost,
		Version:   vhost.targetVersion(),
		exchanges: make(map[string]*ExchangeSettings, len(vhost.Exchanges)),
		queues:    make(map[string]*QueueSettings, len(vhost.Queues)),
	}
	r.peers = []*Resolved{r}
	rows, allowance := setting.In(r.Version), pattern.Allowance
	policies, operatorPolicies := newPolicySet(vhost.Policies, rows, &allowance), newPolicySet(vhost.OperatorPolicies, rows, &allowance)

	for _, exchange := range vhost.Exchanges {
		r.addExchange(exchange, policies)
	}
	for _, builtin := range facts.BuiltinExchanges() {
		if r.exchanges[builtin.Name] == nil {
			r.addExchange(builtinModel(builtin), policies)
		}
	}
	for _, queue := range vhost.Queues {
		settings := resolveQueue(queue, policies.ForQueue(queue), operatorPolicies.ForQueue(queue), r.Version, rows)
		r.Queues = append(r.Queues, settings)
		r.queues[queue.Name] = settings
	}
	for _, binding := range vhost.Bindings {
		r.addBinding(binding)
	}
	speller := newSpeller(rows)
	for _, exchange := range r.Exchanges {
		exchange.Overrides = append(exchange.Overrides, speller.check(KindExchange, &exchange.Declaration, exchange.Arguments)...)
	}
	for _, queue := range r.Queues {
		queue.Overrides = append(queue.Overrides, speller.check(KindQueue, &queue.Declaration, queue.Arguments)...)
	}
	return r
}

func (r *Resolved) addExchange(exchange *Exchange, policies *PolicySet) {
	settings := exchange.Under(policies.ForExchange(exchange))
	r.Exchanges = append(r.Exchanges, settings)
	r.exchanges[exchange.Name] = settings
}

func (r *Resolved) addBinding(binding *Binding) {
	source := r.exchanges[binding.Source]
	if source == nil || binding.Source == "" {
		return
	}
	if binding.DestinationKind == KindExchange {
		if binding.Destination != "" && r.exchanges[binding.Destination] != nil {
			source.Bindings = append(source.Bindings, binding)
		}
	} else if queue := r.queues[binding.Destination]; queue != nil {
		source.Bindings = append(source.Bindings, binding)
		queue.Bindings = append(queue.Bindings, binding)
	}
}
