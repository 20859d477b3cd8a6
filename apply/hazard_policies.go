package apply

import (
	"fmt"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
	"github.com/rmqtopo/rmqtopo/internal/hazard"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/internal/text/units"
	"github.com/rmqtopo/rmqtopo/topology"
)

// possibleLoss is a way in which new settings can cost a queue the messages that it holds.
type possibleLoss struct {
	// cause and effect complete "CAUSE: queue Q holds N messages, EFFECT".
	cause, effect string
	// room is how many messages, or bytes, are safe.
	room     int64
	inBytes  bool
	heldBack bool // only dead letters that wait for their target are at stake
	// atRequeue is for what strikes only when a consumer puts a message back. It warns while none is held.
	atRequeue bool
	warns     bool // nothing that is queued now is discarded by the change itself
}

func (s tightening) losses() []possibleLoss {
	before, after := s.before, s.after
	if after.Type == topology.Stream {
		return s.retentionLosses()
	}
	losses := s.lengthLosses()
	if effective.Tightened(before.Expires, after.Expires) {
		losses = append(losses, possibleLoss{
			cause:  fmt.Sprintf("expires %s from %s", units.FormatDuration(after.Expires.Value), after.Expires.From),
			effect: "which are deleted with it once it has been unused for that long",
		})
	}
	if before.DeadLetterExchange.Set && !after.DeadLetterExchange.Set {
		losses = append(losses, possibleLoss{
			cause: "the dead-letter exchange is taken away", effect: "which are discarded if they expire or are rejected", warns: !before.MessageTTL.Set,
		})
	}
	if before.AtLeastOnce.Value && !after.AtLeastOnce.Value {
		losses = append(losses, possibleLoss{cause: "at-least-once dead-lettering ends", effect: "and the dead letters among them are discarded", heldBack: true})
	}
	// The broker fixes a message's expiry as it arrives.
	if effective.Tightened(before.MessageTTL, after.MessageTTL) {
		losses = append(losses, possibleLoss{
			cause:  fmt.Sprintf("message-ttl %s from %s", units.FormatDuration(after.MessageTTL.Value), after.MessageTTL.From),
			effect: "which keep their old expiry; those that arrive behind them get the new one", warns: true,
		})
	}
	if effective.Tightened(before.DeliveryLimit, after.DeliveryLimit) {
		losses = append(losses, deliveryLoss(after))
	}
	return losses
}

// deliveryLoss cannot go by how often each message has been delivered, which the broker does not tell.
func deliveryLoss(after *topology.QueueSettings) possibleLoss {
	t := possibleLoss{cause: fmt.Sprintf("delivery-limit %d from %s", after.DeliveryLimit.Value, after.DeliveryLimit.From)}
	switch {
	case after.DeadLetterExchange.Set:
		t.effect, t.warns = "and any that have been delivered that often are dead-lettered at their next requeue", true
	case after.DeliveryLimit.Value == 0:
		t.effect = "and each is discarded the first time that a consumer puts it back or goes away; give the queue a dead-letter exchange first"
	default:
		t.effect, t.atRequeue = "and any that have been delivered that often are discarded at their next requeue; give the queue a dead-letter exchange first", true
	}
	return t
}

func (s tightening) lengthLosses() []possibleLoss {
	dropped, drops := s.before.Overflow.Value == topology.DropHead, s.after.Overflow.Value == topology.DropHead
	effect := "and the oldest beyond the limit are discarded"
	if s.after.DeadLetterExchange.Set {
		effect = "and the oldest beyond the limit are dead-lettered"
	}
	switch {
	case !drops && dropped && s.after.Type == topology.Classic:
		effect += ", because a classic queue takes a new limit before a new overflow mode (apply the overflow alone first)"
	case !drops:
		return nil
	}
	var losses []possibleLoss
	if limit := s.after.MaxLength; effective.Tightened(s.before.MaxLength, limit) || limit.Set && !dropped {
		losses = append(losses, possibleLoss{cause: fmt.Sprintf("max-length %s from %s", display.Number(limit.Value), limit.From), effect: effect, room: limit.Value})
	}
	if limit := s.after.MaxLengthBytes; effective.Tightened(s.before.MaxLengthBytes, limit) || limit.Set && !dropped {
		losses = append(losses, bytesLoss(limit, effect))
	}
	return losses
}

func bytesLoss(limit topology.Setting[int64], effect string) possibleLoss {
	return possibleLoss{cause: fmt.Sprintf("max-length-bytes %s from %s", units.FormatSize(limit.Value), limit.From), effect: effect, room: limit.Value, inBytes: true}
}

func (s tightening) retentionLosses() []possibleLoss {
	const effect = "and whole segments beyond the limit are discarded"
	var losses []possibleLoss
	if effective.Tightened(s.before.MaxLengthBytes, s.after.MaxLengthBytes) {
		losses = append(losses, bytesLoss(s.after.MaxLengthBytes, effect))
	}
	if age := s.after.MaxAge; effective.Tightened(ageInSeconds(s.before.MaxAge), ageInSeconds(age)) {
		losses = append(losses, possibleLoss{cause: fmt.Sprintf("max-age %s from %s", display.Text(age.Value), age.From), effect: effect})
	}
	return losses
}

// ageInSeconds counts what it cannot read as the shortest age.
func ageInSeconds(age topology.Setting[string]) topology.Setting[int64] {
	seconds, _ := units.ParseMaxAge(age.Value)
	return topology.Setting[int64]{Value: seconds, Set: age.Set}
}

// atStake reports whether a queue with that load has messages that the loss could take, and describes them.
func (p possibleLoss) atStake(l load) (holds string, atStake bool) {
	holds = display.Count(l.Messages, "message")
	switch {
	case !l.Known:
		return "an unknown number of messages", true
	case p.heldBack:
		return holds, l.Messages > l.Ready+l.Unacked
	case !p.inBytes || l.Messages == 0:
		return holds, l.Messages > p.room
	case !l.bytesKnown:
		return holds + " whose size the broker does not report yet", true
	default:
		return holds + " of " + display.Count(l.bytes, "byte"), l.bytes > p.room
	}
}

// realLoss is a possible loss in a queue that has messages at stake.
type realLoss struct {
	queue, message string
	blocks         bool
}

func realLosses(tightenings []tightening, loads map[string]load) (found []realLoss) {
	for _, t := range tightenings {
		queue, l := t.after.Name, loads[t.after.Name]
		for _, p := range t.losses() {
			if holds, atStake := p.atStake(l); atStake {
				nothingHeld := l.Known && l.Unacked == 0
				message := fmt.Sprintf("%s: %s holds %s, %s", p.cause, queueRef(queue), holds, p.effect)
				found = append(found, realLoss{queue, message, !p.warns && (!p.atRequeue || !nothingHeld)})
			}
		}
	}
	return found
}

func (s tightening) canBlock() bool {
	return slices.ContainsFunc(s.losses(), func(p possibleLoss) bool { return !p.warns })
}

func (s tightening) limitsBytes() bool {
	return slices.ContainsFunc(s.losses(), func(p possibleLoss) bool { return p.inBytes })
}

func (c checkedChange) findPolicyDiscards(r *hazard.Report) {
	for _, loss := range realLosses(c.tightenings[c.Change], c.loads) {
		if loss.blocks {
			r.BlockLoss(loss.queue, "%s", loss.message)
		}
	}
}

func (c checkedChange) findPolicyTightens(r *hazard.Report) {
	for _, loss := range realLosses(c.tightenings[c.Change], c.loads) {
		if !loss.blocks {
			r.Warn("%s", loss.message)
		}
	}
}

// changesAgainstHoldingQueues are the policy changes that could cost an unfinished migration its messages.
// Counts are no guide: the holding queues may be taking all that is published.
func (v *vhostPlan) changesAgainstHoldingQueues() map[*Change]bool {
	if len(v.migrations) == 0 {
		return nil
	}
	harmful := map[*Change]bool{}
	before := v.livePolicies()
	before.ordinary = slices.Concat(before.ordinary, v.holding.Policies)
	for _, change := range v.policyChanges() {
		after := before.after(change)
		harmful[change] = slices.ContainsFunc(tighteningsBetween(before, after, v.holding.Queues), func(t tightening) bool {
			return effective.LimitsOf(t.after, v.version).CouldDiscard()
		})
		before = after
	}
	return harmful
}

func (c checkedChange) findHarmToHoldingQueues(r *hazard.Report) {
	if c.harmsHoldingQueues[c.Change] {
		r.Block("it could discard the messages that an unfinished migration holds; finish that first")
	}
}

// findUnfinishedPolicies says why the plan deletes a policy that nobody declared.
func (c checkedChange) findUnfinishedPolicies(r *hazard.Report) {
	if c.ref() == policyMarker {
		r.Warn("an earlier apply was writing policies and did not finish, so one may be listed and not in effect; deleting this has the broker apply them all again")
	}
}
