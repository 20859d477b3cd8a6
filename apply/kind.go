package apply

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/topology"
)

// kind says how one kind of object is listed, compared, ordered, written and pruned.
type kind struct {
	name topology.Kind
	// listing reads the kind's objects from the broker. It is nil for those that a [scope] covers.
	listing broker.Listing
	// models finds them in a vhost. It is nil for a kind whose objects are not known by their names alone.
	models models
	// onDifference is Update or Replace, and empty for a kind whose objects differ only by being other objects.
	onDifference Action
	// deletable is false for a kind that no apply deletes. neverPruned then says so to the user.
	deletable   bool
	neverPruned string
	// tag is the user tag that it takes to write one, if any.
	tag string
	// complete reports whether an object from a saved plan has what a write needs.
	complete func(*Object) bool

	writer kindWriter
}

// kindWriter makes the changes of one kind.
type kindWriter interface {
	// phase says when. A kind that belongs to the cluster, not to a vhost, has [phaseCluster].
	phase(s *schedule, c *Change) phase
	// put creates, updates or replaces the object.
	put(ctx context.Context, s *session, v *vhostPlan, c *Change) error
	remove(ctx context.Context, s *session, v *vhostPlan, c *Change) error
}

// kinds are in the order in which a plan shows them.
var kinds = []*kind{
	vhostKind, userKind, permissionKind, topicPermissionKind, limitKind,
	exchangeKind, queueKind, bindingKind, policyKind, operatorPolicyKind,
	upstreamKind, upstreamSetKind, shovelKind,
}

// kindOf gives, for a name that is no kind, one whose every change fails.
func kindOf(name topology.Kind) *kind {
	if i := kindPosition(name); i >= 0 {
		return kinds[i]
	}
	return &kind{name: name, complete: func(*Object) bool { return false }, writer: unknownKindWriter{}}
}

func kindPosition(name topology.Kind) int {
	return slices.IndexFunc(kinds, func(k *kind) bool { return k.name == name })
}

func compareKinds(a, b topology.Kind) int { return cmp.Compare(kindPosition(a), kindPosition(b)) }

func listingsOfAllKinds() (listings []broker.Listing) {
	for _, k := range kinds {
		if k.listing != nil {
			listings = append(listings, k.listing)
		}
	}
	return listings
}

// unknownKindWriter fails before anything else is written.
type unknownKindWriter struct{}

func errUnknownKind(name topology.Kind) error {
	return fmt.Errorf("this rmqtopo knows no kind of object %q", name)
}

func (unknownKindWriter) phase(*schedule, *Change) phase { return phaseCluster }

func (unknownKindWriter) put(_ context.Context, _ *session, _ *vhostPlan, c *Change) error {
	return errUnknownKind(c.Kind)
}

func (unknownKindWriter) remove(_ context.Context, _ *session, _ *vhostPlan, c *Change) error {
	return errUnknownKind(c.Kind)
}
