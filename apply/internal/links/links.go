// Package links finds the queues and exchanges of a vhost that shovels and federation depend on.
// No text that it gives holds a URI, since those carry passwords.
package links

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/broker"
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
	// federation is by vhost.
	federation map[string]*federation
}

type object struct {
	kind topology.Kind
	name string
}

// Read finds the links, also those defined in other vhosts, that have an end in this one.
func Read(ctx context.Context, r *broker.Reader, vhost *topology.Vhost) (*Links, error) {
	l := Empty(vhost)
	parameters, err := r.Parameters(ctx)
	if err != nil && !broker.IsDenied(err) {
		return nil, err
	}
	if err := l.noteAccess(ctx, r, err == nil); err != nil {
		return nil, err
	}
	here := &locator{reader: r, vhost: vhost.Name}
	for _, p := range parameters {
		if err := l.add(ctx, here, p); err != nil {
			return nil, err
		}
	}
	l.addUpstreamExchanges()
	return l, l.addUpstreamEnds(ctx, here)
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
	l.ShovelsEnabled, err = r.ShowsShovels(ctx, l.vhost.Vhost.Name)
	return err
}

func (l *Links) add(ctx context.Context, here *locator, p broker.Parameter) error {
	var err error
	switch p.Component {
	case "shovel":
		var s shovel
		if err = json.Unmarshal(p.Value, &s); err == nil {
			return l.addShovel(ctx, here, p, s)
		}
	case "federation-upstream":
		var u upstream
		err = json.Unmarshal(p.Value, &u)
		l.federationOf(p.Vhost).upstreams[p.Name] = u
	case "federation-upstream-set":
		var set []upstream
		err = json.Unmarshal(p.Value, &set)
		l.federationOf(p.Vhost).sets[p.Name] = set
	}
	if err != nil { // its text could quote a URI
		return fmt.Errorf("%s %q in vhost %q has a form that rmqtopo does not know, so it cannot tell what that depends on", p.Component, p.Name, p.Vhost)
	}
	return nil
}

func (l *Links) addEnd(o object, end End) {
	if !slices.Contains(l.ends[o], end) {
		l.ends[o] = append(l.ends[o], end)
	}
}

// EndsAt returns the links that feed from or into the object by its name. A federated object is not
// an end in this sense, as its links follow from its policy; see [Links.Federation].
func (l *Links) EndsAt(kind topology.Kind, name string) []End {
	return slices.Concat(l.ends[object{kind, name}], l.anyOfKind[kind])
}

// describe names a link for someone who is looking at this vhost.
func (l *Links) describe(kind, name, vhost string, place location) string {
	text := kind + " " + display.Name(name)
	if vhost != l.vhost.Vhost.Name {
		text += " in vhost " + display.Name(vhost)
	}
	if place == maybeHere {
		text += " (if its URI leads to this broker)"
	}
	return text
}

// Empty is a vhost on a broker that has no links, as an account that sees all would find it.
func Empty(vhost *topology.Vhost) *Links {
	return &Links{vhost: topology.Resolve(vhost), ends: map[object][]End{}, anyOfKind: map[topology.Kind][]End{}, federation: map[string]*federation{}}
}
