package apply

import (
	"cmp"

	"github.com/rmqtopo/rmqtopo/internal/hazard"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/simulate"
	"github.com/rmqtopo/rmqtopo/topology"
)

// findCutRoutes finds the queues with a TTL whose dead letters reach some queue now, and would reach none.
// Lint finds that in the file's own queues, but not in those of others who share the route.
func (v *vhostPlan) findCutRoutes() map[*Change][]string {
	possibleCauses := filter(v.changes, func(c *Change) bool { return c.Action == Delete || c.Action == Replace || isPolicy(c.Kind) })
	if len(possibleCauses) == 0 {
		return nil
	}
	routes := v.compared()
	blame := newBlame(possibleCauses)
	lostTo := map[string]string{}
	for _, route := range routes.DeadLettering {
		if route.Effect == simulate.EffectLost && (route.Stranded || lostTo[route.From] == "") {
			lostTo[route.From] = route.Queue
		}
	}
	cut := map[*Change][]string{}
	for _, route := range routes.DeadLettering {
		before, after := routes.before.Queue(route.From), routes.after.Queue(route.From)
		// Taking the setting away is a hazard of the policy, and at-least-once keeps what it cannot deliver.
		if route.Effect == simulate.EffectUnroutable && before != nil && after != nil &&
			after.MessageTTL.Set && after.DeadLetterExchange.Set && !after.AtLeastOnce.Value {
			cause := cmp.Or(blame.find(before, after, lostTo[route.From]), possibleCauses[0])
			cut[cause] = append(cut[cause], cmp.Or(v.oldNameOf(queueRef(route.From)), route.From))
		}
	}
	return cut
}

// blame finds the change that is nearest to a cut route.
type blame struct {
	named, unboundFrom, unboundTo map[ref]*Change
}

func newBlame(possibleCauses []*Change) blame {
	b := blame{byRef(possibleCauses), map[ref]*Change{}, map[ref]*Change{}}
	for _, change := range possibleCauses {
		if change.Kind == topology.KindBinding {
			b.unboundFrom[sourceOf(change.binding())], b.unboundTo[destinationOf(change.binding())] = change, change
		}
	}
	return b
}

func (b blame) find(before, after *topology.QueueSettings, target string) *Change {
	exchange := exchangeRef(after.DeadLetterExchange.Value)
	if before.DeadLetterExchange.Value != exchange.name || before.DeadLetterRoutingKey.Value != after.DeadLetterRoutingKey.Value {
		policy := func(q *topology.QueueSettings) *Change {
			return b.named[ref{topology.KindPolicy, valueOf(q.Policy.Winner).Name}]
		}
		return cmp.Or(b.named[queueRef(after.Name)], policy(after), policy(before))
	}
	return cmp.Or(b.named[exchange], b.named[queueRef(target)], b.unboundTo[queueRef(target)], b.unboundFrom[exchange])
}

func (c checkedChange) findStrandedDeadLetters(r *hazard.Report) {
	const text = "%s holds %s, and those that expire would be dead-lettered to no queue"
	for _, queue := range c.cutRoutes[c.Change] {
		switch l := c.loads[queue]; {
		case !l.Known:
			r.BlockLoss(queue, text, queueRef(queue), "an unknown number of messages")
		case l.Messages > 0:
			r.BlockLoss(queue, text, queueRef(queue), display.Count(l.Messages, "message"))
		}
	}
}
