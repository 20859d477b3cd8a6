// Package links finds the queues and exchanges of a live vhost that shovels and federation depend on.
// No text that it gives holds a URI, since those carry passwords.
package links

import (
	"context"
	"maps"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/facts/link"
	"github.com/rmqtopo/rmqtopo/internal/migrate"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/topology"
)

// End is the part that a queue or an exchange plays in a link.
type End struct {
	// Role completes "it ...", as in `is the destination of shovel to-hub`.
	Role string
	// Harm says what replacing the object would do, and Remedy how to avoid that.
	// Both are empty if the link carries on.
	Harm, Remedy string

	fate     fate
	consumes bool
}

// fate is what the plan does to a link.
type fate int

const (
	stays fate = iota
	// deleted goes before any migration. rewritten and planned are the old and the new form of one that is written after them.
	deleted
	rewritten
	planned
)

// Planned is what a plan does to shovels, in all its vhosts.
type Planned struct {
	Deleted map[broker.LinkID]bool
	// Written are the new forms of those that are created or updated.
	Written []*link.Link
}

func (p Planned) fateOf(shovel *link.Link) fate {
	switch {
	case p.Deleted[ID(shovel)]:
		return deleted
	case slices.ContainsFunc(p.Written, func(written *link.Link) bool { return ID(written) == ID(shovel) }):
		return rewritten
	}
	return stays
}

// ID is the name under which the broker gives a link's status.
func ID(l *link.Link) broker.LinkID {
	if l.IsFederation() {
		return broker.LinkID{Vhost: l.Vhost, Name: l.Name, FederatedKind: l.To.Kind, Federated: l.To.Name}
	}
	return broker.LinkID{Vhost: l.Vhost, Name: l.Name}
}

// Access says how much of the broker's links the account may read.
type Access int

// The degrees of access.
const (
	AllVhosts Access = iota
	OwnVhosts
	None
)

// Links are those with an end in one vhost.
type Links struct {
	Access Access
	// ShovelsEnabled is true if the broker is known to have the plugin. It is not asked with full access.
	ShovelsEnabled bool
	// Fragile are those that lose messages when a connection of theirs is closed.
	Fragile []migrate.FragileLink

	vhost *topology.Resolved
	ends  map[object][]End
	// anyOfKind are the ends that can be any exchange, or any queue, of the vhost.
	anyOfKind map[topology.Kind][]End
	// defined has the links of each vhost that has any.
	defined map[string]*topology.Vhost
}

type object struct {
	kind topology.Kind
	name string
}

// Read finds the links, also those defined in other vhosts, that have an end in this one.
func Read(ctx context.Context, snapshot *broker.Snapshot, vhost *topology.Vhost, plan Planned) (l *Links, err error) {
	l = Empty(vhost)
	if l.defined, err = snapshot.Links(); err != nil && !broker.IsDenied(err) {
		return nil, err
	}
	if err := l.noteAccess(ctx, snapshot.Reader, err == nil); err != nil {
		return nil, err
	}
	here := &locator{reader: snapshot.Reader, vhost: vhost.Name}
	for _, name := range slices.Sorted(maps.Keys(l.defined)) {
		for _, definition := range l.defined[name].Shovels {
			shovel := link.OfShovel(name, definition)
			if err := l.addShovel(ctx, here, shovel, plan.fateOf(shovel)); err != nil {
				return nil, err
			}
		}
	}
	for _, shovel := range plan.Written {
		if err := l.addShovel(ctx, here, shovel, planned); err != nil {
			return nil, err
		}
	}
	l.addUpstreamExchanges()
	return l, l.addUpstreamEnds(ctx, snapshot, here)
}

func (l *Links) noteAccess(ctx context.Context, r *broker.Reader, listed bool) error {
	administrator, err := r.IsAdministrator(ctx)
	if err != nil || administrator && listed {
		return err
	}
	l.Access = None
	if listed {
		l.Access = OwnVhosts
	}
	l.ShovelsEnabled, err = r.ShowsStatus(ctx, broker.Shovels)
	return err
}

func (l *Links) addEnd(o object, end End) {
	if !slices.Contains(l.ends[o], end) {
		l.ends[o] = append(l.ends[o], end)
	}
}

func (l *Links) endsAt(kind topology.Kind, name string, fates ...fate) []End {
	ends := slices.Concat(l.ends[object{kind, name}], l.anyOfKind[kind])
	return slices.DeleteFunc(ends, func(end End) bool { return !slices.Contains(fates, end.fate) })
}

// EndsDuringMigrations returns the links that feed from or into the object by its name at that time. A federated
// object is not an end in this sense, as its links follow from its policy; see [Links.Federation].
func (l *Links) EndsDuringMigrations(kind topology.Kind, name string) []End {
	return l.endsAt(kind, name, stays, rewritten)
}

// EndsAfterwards is [Links.EndsDuringMigrations] for the time when queues and exchanges are deleted.
func (l *Links) EndsAfterwards(kind topology.Kind, name string) []End {
	return l.endsAt(kind, name, stays, planned)
}

// DeletedConsumers counts the shovels that take from the queue, and that the plan deletes.
func (l *Links) DeletedConsumers(queue string) int {
	return len(slices.DeleteFunc(l.endsAt(topology.KindQueue, queue, deleted), func(end End) bool { return !end.consumes }))
}

// describe names a link for someone who is looking at this vhost.
func (l *Links) describe(described *link.Link, place location) string {
	text := described.String()
	if described.Vhost != l.vhost.Vhost.Name {
		text += " in vhost " + display.Name(described.Vhost)
	}
	if place == maybeHere {
		text += " (if its URI leads to this broker)"
	}
	return text
}

// Empty is a vhost on a broker that has no links, as an account that sees all would find it.
func Empty(vhost *topology.Vhost) *Links {
	return &Links{vhost: topology.Resolve(vhost), ends: map[object][]End{}, anyOfKind: map[topology.Kind][]End{}}
}
