package links

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
	"github.com/rmqtopo/rmqtopo/internal/facts/setting"
	"github.com/rmqtopo/rmqtopo/topology"
)

// IsFederationKey reports whether a key of a policy names upstreams.
func IsFederationKey(key string) bool { return strings.HasPrefix(key, setting.FederationUpstream) }

// Federates reports whether the policy, which may be nil, names upstreams.
func Federates(policy *topology.Policy) bool {
	return policy != nil && slices.ContainsFunc(policy.Definition.Keys(), IsFederationKey)
}

// upstream is one, or an entry of a set, which names one and may override its settings.
type upstream struct {
	Name        string `json:"upstream"`
	URIs        uris   `json:"uri"`
	Exchange    string `json:"exchange"`
	Queue       string `json:"queue"`
	CleanupMode string `json:"resource-cleanup-mode"`
}

// federation is the upstreams and sets of one vhost.
type federation struct {
	upstreams map[string]upstream
	sets      map[string][]upstream
}

func (l *Links) federationOf(vhost string) *federation {
	if l.federation[vhost] == nil {
		l.federation[vhost] = &federation{map[string]upstream{}, map[string][]upstream{}}
	}
	return l.federation[vhost]
}

// upstreamsOf gives those that any policy which may apply leads to.
func (f *federation) upstreamsOf(choice topology.PolicyChoice) (found []upstream) {
	for _, policy := range effective.Candidates(choice) {
		if !Federates(policy) {
			continue
		}
		for _, entry := range f.entriesOf(policy.Definition) {
			u, exists := f.upstreams[entry.Name]
			if !exists {
				continue
			}
			if entry.URIs == nil {
				entry.URIs = u.URIs
			}
			found = append(found, upstream{
				entry.Name, entry.URIs, cmp.Or(entry.Exchange, u.Exchange), cmp.Or(entry.Queue, u.Queue), cmp.Or(entry.CleanupMode, u.CleanupMode),
			})
		}
	}
	return found
}

func (f *federation) entriesOf(definition topology.Table) (entries []upstream) {
	if name, given := definition[setting.FederationUpstream].(string); given {
		return []upstream{{Name: name}}
	}
	if set, given := definition[setting.FederationUpstreamSet].(string); given && set != "all" {
		return f.sets[set]
	}
	// A pattern that only the broker can compile may match any name.
	pattern, _ := definition[setting.FederationUpstreamPattern].(string)
	matcher, _ := regexp.Compile(pattern)
	for _, name := range slices.Sorted(maps.Keys(f.upstreams)) {
		if matcher == nil || matcher.MatchString(name) {
			entries = append(entries, upstream{Name: name})
		}
	}
	return entries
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
		return Federation{Linked: slices.ContainsFunc(effective.Candidates(choice), Federates)}
	}
	upstreams := l.federationOf(l.vhost.Vhost.Name).upstreamsOf(choice)
	return Federation{
		Linked:       len(upstreams) > 0,
		KeepsBacklog: !slices.ContainsFunc(upstreams, func(u upstream) bool { return u.CleanupMode != "never" }),
	}
}

const (
	deadLinkHarm     = "the link would lose its bindings, and go on reading as running"
	federationRemedy = "declare a new one under another name, and point the upstream at that"
)

// addUpstreamExchanges goes by what a link binds to its upstream exchange. That shows to any account,
// and for a downstream on another broker too.
func (l *Links) addUpstreamExchanges() {
	for _, b := range l.vhost.Vhost.Bindings {
		to := l.vhost.Exchange(b.Destination)
		if b.DestinationKind == topology.KindExchange && to != nil && to.Type == "x-federation-upstream" {
			l.addEnd(object{topology.KindExchange, b.Source}, End{"is the upstream of a federation link", deadLinkHarm, federationRemedy})
		}
	}
}

// addUpstreamEnds reads each vhost that has an upstream in this one, for the objects that it federates.
// An upstream whose URI names no vhost is in the vhost that defines it.
func (l *Links) addUpstreamEnds(ctx context.Context, locator *locator) error {
	for _, name := range slices.Sorted(maps.Keys(l.federation)) {
		f := l.federation[name]
		var all uris
		for _, u := range slices.Concat(slices.Collect(maps.Values(f.upstreams)), slices.Concat(slices.Collect(maps.Values(f.sets))...)) {
			all = append(all, u.URIs...)
		}
		place, err := locator.locate(ctx, all, name)
		if err != nil {
			return err
		}
		if place == elsewhere {
			continue
		}
		state, err := locator.reader.ReadVhost(ctx, name)
		if errors.Is(err, broker.ErrNotFound) {
			continue
		}
		if err != nil {
			return err
		}
		if err := l.addEndsOf(ctx, locator, f, topology.Resolve(state.Vhost)); err != nil {
			return err
		}
	}
	return nil
}

func (l *Links) addEndsOf(ctx context.Context, locator *locator, f *federation, downstream *topology.Resolved) error {
	choices := map[object]topology.PolicyChoice{}
	for _, x := range downstream.Exchanges {
		if effective.CanBeFederated(x) {
			choices[object{topology.KindExchange, x.Name}] = x.Policy
		}
	}
	for _, q := range downstream.Queues {
		choices[object{topology.KindQueue, q.Name}] = q.Policy
	}
	for federated, choice := range choices {
		for _, u := range f.upstreamsOf(choice) {
			place, err := locator.locate(ctx, u.URIs, downstream.Vhost.Name)
			if err != nil {
				return err
			}
			o, harm := object{federated.kind, cmp.Or(u.Exchange, federated.name)}, deadLinkHarm
			if federated.kind == topology.KindQueue {
				o.name, harm = cmp.Or(u.Queue, federated.name), "the link would declare the queue again in a form of its own"
			}
			isItself := o == federated && downstream.Vhost.Name == l.vhost.Vhost.Name
			if place != elsewhere && !isItself {
				l.addEnd(o, End{"is what " + l.describe("federation upstream", u.Name, downstream.Vhost.Name, place) + " draws on", harm, federationRemedy})
			}
		}
	}
	return nil
}
