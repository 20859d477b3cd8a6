package apply

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/broker/room"
	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
	"github.com/rmqtopo/rmqtopo/internal/hazard"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/internal/text/units"
	"github.com/rmqtopo/rmqtopo/topology"
)

// threat is a way in which new settings can cost a queue the messages that it holds.
type threat struct {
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

func (s shift) threats() []threat {
	before, after := s.before, s.after
	if after.Type == topology.Stream {
		return s.retentionThreats()
	}
	threats := s.lengthThreats()
	if effective.Tightened(before.Expires, after.Expires) {
		threats = append(threats, threat{
			cause:  fmt.Sprintf("expires %s from %s", units.FormatDuration(after.Expires.Value), after.Expires.From),
			effect: "which are deleted with it once it has been unused for that long",
		})
	}
	if before.DeadLetterExchange.Set && !after.DeadLetterExchange.Set {
		threats = append(threats, threat{
			cause: "the dead-letter exchange is taken away", effect: "which are discarded if they expire or are rejected", warns: !before.MessageTTL.Set,
		})
	}
	if before.AtLeastOnce.Value && !after.AtLeastOnce.Value {
		threats = append(threats, threat{cause: "at-least-once dead-lettering ends", effect: "and the dead letters among them are discarded", heldBack: true})
	}
	// The broker fixes a message's expiry as it arrives.
	if effective.Tightened(before.MessageTTL, after.MessageTTL) {
		threats = append(threats, threat{
			cause:  fmt.Sprintf("message-ttl %s from %s", units.FormatDuration(after.MessageTTL.Value), after.MessageTTL.From),
			effect: "which keep their old expiry; those that arrive behind them get the new one", warns: true,
		})
	}
	if effective.Tightened(before.DeliveryLimit, after.DeliveryLimit) {
		threats = append(threats, deliveryThreat(after))
	}
	return threats
}

// deliveryThreat cannot go by how often each message has been delivered, which the broker does not tell.
func deliveryThreat(after *topology.QueueSettings) threat {
	t := threat{cause: fmt.Sprintf("delivery-limit %d from %s", after.DeliveryLimit.Value, after.DeliveryLimit.From)}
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

func (s shift) lengthThreats() []threat {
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
	var threats []threat
	if limit := s.after.MaxLength; effective.Tightened(s.before.MaxLength, limit) || limit.Set && !dropped {
		threats = append(threats, threat{cause: fmt.Sprintf("max-length %s from %s", display.Number(limit.Value), limit.From), effect: effect, room: limit.Value})
	}
	if limit := s.after.MaxLengthBytes; effective.Tightened(s.before.MaxLengthBytes, limit) || limit.Set && !dropped {
		threats = append(threats, bytesThreat(limit, effect))
	}
	return threats
}

func bytesThreat(limit topology.Setting[int64], effect string) threat {
	return threat{cause: fmt.Sprintf("max-length-bytes %s from %s", units.FormatSize(limit.Value), limit.From), effect: effect, room: limit.Value, inBytes: true}
}

func (s shift) retentionThreats() []threat {
	const effect = "and whole segments beyond the limit are discarded"
	var threats []threat
	if effective.Tightened(s.before.MaxLengthBytes, s.after.MaxLengthBytes) {
		threats = append(threats, bytesThreat(s.after.MaxLengthBytes, effect))
	}
	if age := s.after.MaxAge; effective.Tightened(ageInSeconds(s.before.MaxAge), ageInSeconds(age)) {
		threats = append(threats, threat{cause: fmt.Sprintf("max-age %s from %s", display.Text(age.Value), age.From), effect: effect})
	}
	return threats
}

// ageInSeconds counts what it cannot read as the shortest age.
func ageInSeconds(age topology.Setting[string]) topology.Setting[int64] {
	seconds, _ := units.ParseMaxAge(age.Value)
	return topology.Setting[int64]{Value: seconds, Set: age.Set}
}

// explain adds to the shift's policy change the threats that the queue's load makes real.
func (s shift) explain(ctx context.Context, reader *broker.Reader, l load) error {
	for _, t := range s.threats() {
		holds, atStake := display.Count(l.Messages, "message"), l.Messages > t.room
		switch {
		case !l.Known:
			holds, atStake = "an unknown number of messages", true
		case t.heldBack:
			atStake = l.Messages > l.Ready+l.Unacked
		case t.inBytes && l.Messages > 0:
			size, known, err := reader.BacklogBytes(ctx, s.cause.Vhost, s.after.Name, l.Messages)
			if err != nil {
				return err
			}
			known = known && size > 0 // the size is collected on a clock of its own, and may be behind the count
			if atStake = !known || size > t.room; known {
				holds += " of " + display.Count(size, "byte")
			} else {
				holds += " whose size the broker does not report yet"
			}
		}
		message := fmt.Sprintf("%s: %s holds %s, %s", t.cause, queueRef(s.after.Name), holds, t.effect)
		switch {
		case !atStake || slices.ContainsFunc(s.cause.Hazards[max(0, len(s.cause.Hazards)-maxThreats):], func(h Hazard) bool { return h.Message == message }):
		case t.warns, t.atRequeue && l.Known && l.Unacked == 0:
			s.cause.warn("policy-tightens", message)
		default:
			s.cause.risk("policy-discards", s.after.Name, message)
		}
	}
	return nil
}

// maxThreats bounds how far back a queue's hazards reach. A tie can find each of them several times.
const maxThreats = 32

// recount judges a policy change once more, since queues have been filling while the earlier stages ran.
func (s *session) recount(ctx context.Context, v *vhostPlan, c *Change) error {
	shifts := filter(v.shifts[c], func(sh shift) bool { return !s.Allow.mayLose(sh.after.Name) && sh.canBlock() })
	if len(shifts) == 0 {
		return nil
	}
	exact := map[string]bool{}
	for _, sh := range shifts {
		exact[sh.after.Name] = true
	}
	queues, since := slices.Collect(maps.Keys(exact)), time.Now()
	loads, err := s.counter.loads(ctx, v, queues, exact, since)
	if err == nil && slices.ContainsFunc(shifts, func(sh shift) bool { return sh.limitsBytes() && loads[sh.after.Name].Messages > 0 }) {
		s.report(Progress{Change: c, Note: "waiting for the broker to report the size of its queues", Notice: true})
		if err = broker.Pause(ctx, time.Until(since.Add(room.SizeDelay))); err == nil {
			loads, err = s.counter.loads(ctx, v, queues, exact, since)
		}
	}
	if err != nil {
		return err
	}
	now := &Change{Vhost: v.name}
	for _, sh := range shifts {
		sh.cause = now
		if err := sh.explain(ctx, s.reader, loads[sh.after.Name]); err != nil {
			return err
		}
	}
	if i := slices.IndexFunc(now.Hazards, func(h Hazard) bool { return h.Blocks }); i >= 0 {
		return fmt.Errorf("%s (allowed by %s)", now.Hazards[i].Message, hazard.Spell(hazard.DataLoss, now.Hazards[i].Queue))
	}
	return nil
}

func (s shift) canBlock() bool {
	return slices.ContainsFunc(s.threats(), func(t threat) bool { return !t.warns })
}

func (s shift) limitsBytes() bool {
	return slices.ContainsFunc(s.threats(), func(t threat) bool { return t.inBytes })
}
