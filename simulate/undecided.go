package simulate

import (
	"github.com/rmqtopo/rmqtopo/internal/flow"
	"github.com/rmqtopo/rmqtopo/topology"
)

// Undecided is a place where reasoning over all keys has no answer, so that something may be missed.
type Undecided struct {
	Vhost string        `json:"vhost"`
	Kind  topology.Kind `json:"kind"`
	Name  string        `json:"name"`
	// Reason is [UncertainLimit] for the work limit, [UncertainExchangeType] or [UncertainLink].
	Reason UncertaintyKind `json:"reason"`
}

func undecidedAt(resolved *topology.Resolved, place flow.Place, reason UncertaintyKind) Undecided {
	return Undecided{resolved.Vhost.Name, place.Kind, place.Name, reason}
}
