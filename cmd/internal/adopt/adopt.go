// Package adopt picks, from a broker or a definitions export, what a topology file should declare.
package adopt

import (
	"context"
	"fmt"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/access"
	"github.com/rmqtopo/rmqtopo/internal/migrate"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/topology"
)

// Source is all that a file could declare of a broker or an export. [Source.Choose] picks from it.
type Source struct {
	*topology.Topology
	// owned names, by vhost, the queues that belong to a connection or a plugin.
	owned map[string][]string
}

// FromBroker reads the vhost that is asked for or, without one, each that the account may read.
func FromBroker(ctx context.Context, reader *broker.Reader, asked topology.Options, notice func(string)) (*Source, error) {
	states, err := reader.ReadVhosts(ctx, asked.Vhost, func(vhost string, _ error) {
		notice(fmt.Sprintf("vhost %s is left out: this account has no permissions on it", display.Name(vhost)))
	})
	if err != nil {
		return nil, err
	}
	snapshot := broker.NewSnapshot(ctx, reader)
	if asked.WithAccess {
		if err := addAccess(ctx, snapshot, states, asked.Vhost == ""); err != nil {
			return nil, fmt.Errorf("--with access: %w", err)
		}
	}
	for i := 0; asked.WithLinks && i < len(states); i++ {
		if err := snapshot.AddLinks(states[i].Vhost); err != nil {
			return nil, fmt.Errorf("--with links: %w", err)
		}
	}
	return fromStates(states, notice)
}

// FromDefinitions is FromBroker for an export.
func FromDefinitions(exported *topology.Topology, notice func(string)) (*Source, error) {
	var states []*broker.State
	for _, vhost := range exported.Vhosts {
		state := broker.StateOf(vhost)
		leaveSharedUsers(state.Vhost, func(user string) bool {
			return slices.ContainsFunc(exported.Others, func(other *topology.Vhost) bool { return access.PermissionOf(other, user) != nil })
		})
		states = append(states, state)
	}
	return fromStates(states, notice)
}

func fromStates(states []*broker.State, notice func(string)) (*Source, error) {
	source := &Source{Topology: &topology.Topology{}, owned: map[string][]string{}}
	for _, state := range states {
		vhost, err := declarable(state, notice)
		if err != nil {
			return nil, err
		}
		source.Vhosts = append(source.Vhosts, vhost)
		for _, queue := range state.Owned.Queues {
			if !facts.IsOwnName(queue.Name) {
				source.owned[vhost.Name] = append(source.owned[vhost.Name], queue.Name)
			}
		}
	}
	return source, nil
}

func declarable(state *broker.State, notice func(string)) (*topology.Vhost, error) {
	state, unfinished, err := migrate.Recover(state)
	if err != nil {
		return nil, err
	}
	vhost := state.Vhost
	for _, migration := range unfinished {
		notice(fmt.Sprintf("%s %s has an unfinished migration, which `rmqtopo apply --migrate` finishes", migration.Kind, display.Name(migration.Name)))
	}
	omitRingStandIns(vhost, notice)
	vhost.Policies = slices.DeleteFunc(vhost.Policies, func(p *topology.Policy) bool { return p.Name == migrate.PolicyMarkerName })
	if vhost.Name == "/" && vhost.Description == "Default virtual host" {
		vhost.Description, vhost.HasDescription = "", false
	}
	keepSubscriptions(vhost, state.Owned)
	leavePassingShovels(vhost, notice)
	return vhost, nil
}

func omitRingStandIns(vhost *topology.Vhost, notice func(string)) {
	for _, exchange := range vhost.Exchanges {
		if migrate.IsRingStandIn(exchange.Name) {
			source, kind, name := migrate.RingSeat(exchange)
			notice(fmt.Sprintf("the weight of %s %s on exchange %s is being changed, so its binding may be missing; `rmqtopo apply` finishes that",
				kind, display.Name(name), display.Name(source)))
		}
	}
	vhost.Exchanges = slices.DeleteFunc(vhost.Exchanges, func(e *topology.Exchange) bool { return migrate.IsRingStandIn(e.Name) })
	vhost.Bindings = slices.DeleteFunc(vhost.Bindings, func(b *topology.Binding) bool {
		return migrate.IsRingStandIn(b.Source) || migrate.IsRingStandIn(b.Destination)
	})
}

// keepSubscriptions keeps the bindings from a plugin's exchange, such as amq.rabbitmq.event,
// to objects that are declared. The exchange itself becomes external.
func keepSubscriptions(vhost, owned *topology.Vhost) {
	declared := topology.Resolve(vhost)
	for _, exchange := range owned.Exchanges {
		if !facts.IsBrokerName(exchange.Name) {
			continue
		}
		before := len(vhost.Bindings)
		for _, b := range owned.Bindings {
			if b.Source == exchange.Name && (b.DestinationKind == topology.KindQueue && declared.Queue(b.Destination) != nil ||
				b.DestinationKind == topology.KindExchange && declared.Exchange(b.Destination) != nil) {
				vhost.Bindings = append(vhost.Bindings, b)
			}
		}
		if len(vhost.Bindings) > before {
			vhost.Exchanges = append(vhost.Exchanges, &topology.Exchange{Name: exchange.Name, Type: exchange.Type, Durable: true, External: true})
		}
	}
}
