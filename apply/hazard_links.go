package apply

import (
	"context"
	"slices"

	"github.com/rmqtopo/rmqtopo/apply/internal/links"
	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/facts/link"
	"github.com/rmqtopo/rmqtopo/internal/hazard"
	"github.com/rmqtopo/rmqtopo/topology"
)

// readLinks asks the broker once for each plan of a vhost.
func (v *vhostPlan) readLinks(ctx context.Context, snapshot *broker.Snapshot) (err error) {
	if v.links == nil && v.before.exists {
		v.links, err = links.Read(ctx, snapshot, v.before.vhost, plannedShovels(v.everyChange))
	}
	return err
}

func plannedShovels(changes []*Change) links.Planned {
	planned := links.Planned{Deleted: map[broker.LinkID]bool{}}
	for _, c := range filter(changes, func(c *Change) bool { return c.Kind == topology.KindShovel }) {
		if c.Action == Delete {
			planned.Deleted[links.ID(c.shovelLink(c.Before))] = true
		} else {
			planned.Written = append(planned.Written, c.shovelLink(c.After))
		}
	}
	return planned
}

// takesObjectAway reports whether a queue or an exchange is deleted, for good or to be declared again.
// A resumed migration that has already swapped its object deletes nothing, so a link must not stop it.
func (c *Change) takesObjectAway() bool {
	return (c.Action == Replace || c.deletesQueueOrExchange()) && !c.Before.equal(c.After) && !isRingStandIn(c.ref())
}

func (v *vhostPlan) mayDisturbLinks() bool {
	federated := slices.ContainsFunc(v.before.vhost.Policies, link.Federates)
	return len(v.cascades) > 0 || slices.ContainsFunc(v.changes, func(c *Change) bool { return c.takesObjectAway() || federated && isPolicy(c.Kind) })
}

func (c checkedChange) findLinkEnds(r *hazard.Report) {
	for _, taken := range c.cascades[c.Change] {
		for _, end := range c.links.EndsAfterwards(taken.exchange.kind, taken.exchange.name) {
			r.BlockLoss(taken.exchange.name, "auto-delete %s goes with it, and %s; delete the link first", taken.exchange, end.Role)
		}
	}
	if !c.takesObjectAway() {
		return
	}
	ends := c.links.EndsAfterwards(c.Kind, c.Name)
	if c.migrates() {
		ends = c.links.EndsDuringMigrations(c.Kind, c.Name)
	}
	for _, end := range ends {
		switch {
		case c.renames():
			r.BlockLoss(c.Name, "it %s, which would go on using the old name; point that link at the new name first", end.Role)
		case c.Action == Delete: // This comes only from a saved plan, as pruning spares an end.
			r.BlockLoss(c.Name, "it %s; plan again", end.Role)
		case end.Harm == "":
			r.Warn("it %s, which waits for the new queue and carries on", end.Role)
		default:
			r.BlockLoss(c.Name, "it %s, and %s; %s", end.Role, end.Harm, end.Remedy)
		}
	}
}

// findUnreadLinks blocks where there is reason to expect shovels, and the account that applies can see none.
func (c checkedChange) findUnreadLinks(r *hazard.Report) {
	const unread = "this account may not read shovels or federation upstreams, so it cannot tell whether one depends on it"
	if !c.takesObjectAway() {
		return
	}
	switch l := c.links; {
	case l.Access == links.None && l.ShovelsEnabled && c.tags != nil:
		r.BlockLoss(c.Name, "%s; the broker has the shovel plugin, so give the account the policymaker tag", unread)
	case l.Access == links.None:
		r.Warn("%s; that takes the policymaker tag", unread)
	case l.Access == links.OwnVhosts && l.ShovelsEnabled:
		r.Warn("this account sees only the shovels and federation upstreams of vhosts that it has permissions in; an administrator sees all")
	}
}
