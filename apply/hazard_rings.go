package apply

import (
	"github.com/rmqtopo/rmqtopo/internal/hazard"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/topology"
)

// These checks tell what the listing of a consistent-hash exchange's bindings does not show.

func (c checkedChange) findRingChange(r *hazard.Report) {
	if c.changesWeight(c.Change) {
		r.Warn("the hash ring of %s is rebuilt, so keys may go to other queues afterwards", display.Name(c.Before.Source))
	}
}

func (c checkedChange) findIgnoredWeight(r *hazard.Report) {
	if c.Kind != topology.KindBinding || c.Action != Create || len(c.seats) == 0 {
		return
	}
	place := seatOf(c.binding())
	if staying := len(c.seats[place]); staying > 1 {
		r.Warn("%s has %s from %s, and the ring takes the weight of only one; keep one, with the sum",
			place.destination, display.Count(staying, "binding"), exchangeRef(place.source))
	}
}

func (c checkedChange) findUnfinishedWeight(r *hazard.Report) {
	if isRingStandIn(c.ref()) {
		place := c.seatHeldBy(c.ref())
		r.Warn("an earlier apply began to change the weight of %s on %s and did not finish", place.destination, exchangeRef(place.source))
	}
}
