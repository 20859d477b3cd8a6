package migrate

import (
	"context"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/broker/mover"
	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
	"github.com/rmqtopo/rmqtopo/internal/facts/setting"
	"github.com/rmqtopo/rmqtopo/topology"
)

// The override is a policy that wins over all others on the object being replaced. So it repeats the
// one that the object has now, and adds to that.

func (m *migration) putOverride(ctx context.Context, definition topology.Table) error {
	return m.putPolicy(ctx, &topology.Policy{
		Name: m.override(), Pattern: effective.PatternFor(m.name), ApplyTo: string(m.kind) + "s",
		Priority: priorityAbove(m.logical.Vhost.Policies), Definition: definition,
	})
}

// ampleDeliveries is the lowest limit that is lifted for looks. Were the broker late to lift
// it, they would still not use up a message's deliveries.
const ampleDeliveries = 10

// queueOverride is what protects a queue's messages from its delivery limit while they move.
type queueOverride struct {
	definition topology.Table
	limit      topology.Setting[int64]
	// catches is true if the queue would drop a message that an interrupted move puts back.
	// The override then dead-letters it into the backlog queue, and the migration cannot do without.
	catches bool
	// lifts is true if the override takes the limit away.
	lifts bool
	// undecided is true if a tie between policies keeps the override from being written.
	undecided bool
}

func queueOverrideFor(q *topology.QueueSettings, version topology.Version) queueOverride {
	limits := effective.LimitsOf(q, version)
	if !limits.DeliveryLimit.Set {
		return queueOverride{}
	}
	definition, known := effective.DefinitionInForce(q.Policy)
	override := queueOverride{definition: definition, limit: limits.DeliveryLimit, undecided: !known, catches: hasOwnDeliveryLimit(limits) && limits.LacksDeadLetterExchange}
	if override.catches {
		delete(definition, setting.DeadLetterRoutingKey)
		definition[setting.DeadLetterExchange] = partsOf(topology.KindQueue, q.Name).hold()
	}
	// No policy can raise an argument or an operator's limit.
	fixed := slices.ContainsFunc(effective.Candidates(q.OperatorPolicy), func(p *topology.Policy) bool { return p != nil && p.Definition[setting.DeliveryLimit] != nil })
	fixed = fixed || q.Arguments[setting.Argument(setting.DeliveryLimit)] != nil
	override.lifts = known && !fixed && facts.NegativeLimitIsUnlimited.In(version) && limits.DeliveryLimit.Value >= ampleDeliveries
	if override.lifts {
		definition[setting.DeliveryLimit] = facts.UnlimitedDeliveries(version)
	}
	return override
}

// limitLeft is the delivery limit that a move is under, with the override in force or without.
func (override queueOverride) limitLeft(inForce bool) *mover.DeliveryLimit {
	if !override.limit.Set || inForce && override.lifts {
		return nil
	}
	return &mover.DeliveryLimit{Returns: override.limit.Value, Caught: inForce && override.catches}
}

func hasOwnDeliveryLimit(limits effective.Limits) bool {
	return limits.DeliveryLimit.Set && limits.DeliveryLimit.From.Kind != topology.FromDefault
}

// overridePolicy goes without an override that only lifts the limit, if the account may not write policies.
func (q *queueMigration) overridePolicy(ctx context.Context) error {
	override := queueOverrideFor(q.settings(q.before), q.found.Vhost.Version)
	q.limitLeft = override.limitLeft(false)
	if !override.catches && !override.lifts {
		return nil
	}
	err := q.putOverride(ctx, override.definition)
	if broker.IsDenied(err) && !override.catches {
		return nil
	}
	q.limitLeft = override.limitLeft(err == nil)
	return err
}
