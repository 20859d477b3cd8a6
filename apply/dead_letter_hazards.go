package apply

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/simulate"
	"github.com/rmqtopo/rmqtopo/topology"
)

// cutRoute is a queue with a TTL whose dead letters reach some queue now, and would reach none.
// Lint finds that in the file's own queues, but not in those of others who share the route.
type cutRoute struct {
	queue string
	cause *Change
}

func (v *vhostPlan) cutRoutes() []cutRoute {
	suspects := filter(v.changes, func(c *Change) bool { return c.Action == Delete || c.Action == Replace || isPolicy(c.Kind) })
	if len(suspects) == 0 {
		return nil
	}
	routes := v.compared()
	blame := newBlame(suspects)
	lostTo := map[string]string{}
	for _, route := range routes.DeadLettering {
		if route.Effect == simulate.EffectLost && (route.Stranded || lostTo[route.From] == "") {
			lostTo[route.From] = route.Queue
		}
	}
	var cut []cutRoute
	for _, route := range routes.DeadLettering {
		before, after := routes.before.Queue(route.From), routes.after.Queue(route.From)
		// Taking the setting away is judged with the policy, and at-least-once keeps what it cannot deliver.
		if route.Effect == simulate.EffectUnroutable && before != nil && after != nil &&
			after.MessageTTL.Set && after.DeadLetterExchange.Set && !after.AtLeastOnce.Value {
			cut = append(cut, cutRoute{route.From, cmp.Or(blame.find(before, after, lostTo[route.From]), suspects[0])})
		}
	}
	return slices.Compact(cut)
}

// blame finds the change that is nearest to a cut route.
type blame struct {
	named, unboundFrom, unboundTo map[ref]*Change
}

func newBlame(suspects []*Change) blame {
	b := blame{byRef(suspects), map[ref]*Change{}, map[ref]*Change{}}
	for _, change := range suspects {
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
			return b.named[ref{topology.KindPolicy, winnerName(q, topology.KindPolicy)}]
		}
		return cmp.Or(b.named[queueRef(after.Name)], policy(after), policy(before))
	}
	return cmp.Or(b.named[exchange], b.named[queueRef(target)], b.unboundTo[queueRef(target)], b.unboundFrom[exchange])
}

func (r cutRoute) explain(l load) {
	holds := display.Count(l.Messages, "message")
	if !l.Known {
		holds = "an unknown number of messages"
	} else if l.Messages == 0 {
		return
	}
	r.cause.risk("dead-letters-stranded", r.queue,
		fmt.Sprintf("%s holds %s, and those that expire would be dead-lettered to no queue", queueRef(r.queue), holds))
}
