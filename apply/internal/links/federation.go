package links

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
	"github.com/rmqtopo/rmqtopo/internal/facts/link"
	"github.com/rmqtopo/rmqtopo/topology"
)

// possibleLinks gives those that any policy which may apply gives an object of the vhost. That may be nil.
func possibleLinks(vhost *topology.Vhost, choice topology.PolicyChoice, federated object) (found []*link.Link) {
	if vhost == nil {
		return nil
	}
	for _, policy := range effective.Candidates(choice) {
		found = append(found, link.Federating(vhost, policy, federated.kind, federated.name)...)
	}
	return found
}

// PossibleFederation gives the links that the vhost's exchanges and queues have under any outcome of a tie between policies.
func PossibleFederation(vhost *topology.Resolved) (found []*link.Link) {
	for _, x := range vhost.Exchanges {
		if effective.CanBeFederated(x) {
			found = append(found, possibleLinks(vhost.Vhost, x.Policy, object{topology.KindExchange, x.Name})...)
		}
	}
	for _, q := range vhost.Queues {
		found = append(found, possibleLinks(vhost.Vhost, q.Policy, object{topology.KindQueue, q.Name})...)
	}
	return found
}

// Federation is how an object of this vhost draws on upstreams.
type Federation struct {
	// Linked is true if it has links, or may have where the upstreams cannot be read.
	Linked bool
	// KeepsBacklog is true if every link leaves its queue upstream when it stops.
	KeepsBacklog bool
}

// Federation judges an object by the policies that may apply to it.
func (l *Links) Federation(choice topology.PolicyChoice) Federation {
	if l.Access == None {
		return Federation{Linked: slices.ContainsFunc(effective.Candidates(choice), link.Federates)}
	}
	found := possibleLinks(l.defined[l.vhost.Vhost.Name], choice, object{})
	return Federation{Linked: len(found) > 0, KeepsBacklog: !slices.ContainsFunc(found, func(f *link.Link) bool { return !f.KeepsBacklog() })}
}

func upstreamEnd(role string, kind topology.Kind) End {
	end := End{Role: role, Harm: "the link would lose its bindings, but still be listed as running", Remedy: "declare a new one under another name, and point the upstream at that"}
	if kind == topology.KindQueue {
		end.Harm = "the link would declare the queue again with its own settings"
	}
	return end
}

// addUpstreamExchanges goes by what a link binds to its upstream exchange. That shows to any account,
// and for a downstream on another broker too.
func (l *Links) addUpstreamExchanges() {
	for _, b := range l.vhost.Vhost.Bindings {
		to := l.vhost.Exchange(b.Destination)
		if b.DestinationKind == topology.KindExchange && to != nil && to.Type == facts.LinkExchangeType {
			l.addEnd(object{topology.KindExchange, b.Source}, upstreamEnd("is the upstream of a federation link", topology.KindExchange))
		}
	}
}

// addUpstreamEnds reads each vhost that has an upstream in this one, for the objects that it federates.
func (l *Links) addUpstreamEnds(ctx context.Context, snapshot *broker.Snapshot, locator *locator) error {
	for _, name := range slices.Sorted(maps.Keys(l.defined)) {
		places := map[string]location{}
		for _, upstream := range l.defined[name].Upstreams {
			place, err := locator.locate(ctx, link.PlaceOfUpstream(name, upstream))
			if err != nil {
				return err
			}
			if place != elsewhere {
				places[upstream.Name] = place
			}
		}
		if len(places) == 0 {
			continue
		}
		switch downstream, err := snapshot.Vhost(name); {
		case err == nil:
			l.addEndsOf(topology.Resolve(downstream), places)
		case !errors.Is(err, broker.ErrNotFound):
			return err
		}
	}
	return nil
}

// addEndsOf takes the places of the upstreams by their names.
func (l *Links) addEndsOf(downstream *topology.Resolved, places map[string]location) {
	for _, f := range PossibleFederation(downstream) {
		isItself := f.From.Name == f.To.Name && f.Vhost == l.vhost.Vhost.Name
		if place := places[f.Name]; place != elsewhere && !isItself {
			l.addEnd(object{f.From.Kind, f.From.Name}, upstreamEnd("is what "+l.describe(f, place)+" draws on", f.From.Kind))
		}
	}
}
