package dlq

import (
	"context"
	"fmt"
	"strings"

	"github.com/rmqtopo/rmqtopo/cmd/internal/paste"
	"github.com/rmqtopo/rmqtopo/internal/broker/mover"
	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
	"github.com/rmqtopo/rmqtopo/internal/facts/setting"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/topology"
)

const replaceQueueFix = "write `delivery_limit: unlimited` on the queue and run `rmqtopo apply --migrate`, since no policy can raise an argument"

// deliveryLimit makes it unsafe to put a message back: how close that is to the limit shows
// only once it has been taken.
type deliveryLimit struct {
	queue string
	// requeues is how many a new message survives.
	requeues int64
	// text has the value and its origin, and fix says how to lift it.
	text, fix string
}

// findDeliveryLimit gives the lowest limit that the queue may have, or nil.
func findDeliveryLimit(live *topology.Resolved, q *topology.QueueSettings) *deliveryLimit {
	if q.Type != topology.Quorum {
		return nil
	}
	// The broker takes any type here, and would count against a float.
	if value, given := q.Arguments[setting.Argument(setting.DeliveryLimit)]; given {
		if _, whole := value.(int64); !whole {
			return &deliveryLimit{q.Name, 0, topology.FormatValue(value) + " (argument)", replaceQueueFix}
		}
	}
	limits := effective.LimitsOf(q, live.Version)
	limit := limits.DeliveryLimit
	if !limit.Set {
		return nil
	}
	origin := limit.From.String()
	if limits.Uncertain && limit.From.Kind != topology.FromArgument {
		origin += "; " + effective.TieNote
	}
	return &deliveryLimit{q.Name, limit.Value, fmt.Sprintf("%d (%s)", limit.Value, origin), unlimitedFix(live, q, limit.From)}
}

// refuse says in harm what the command would have done.
func (l *deliveryLimit) refuse(harm string) error {
	return fmt.Errorf("quorum queue %q has a delivery limit of %s, so no message was touched\n%s\n%s", l.queue, l.text, harm, l.advice())
}

// refusePeek is for a look that would put messages back.
func (l *deliveryLimit) refusePeek() error {
	harm := "A peek puts messages back. Each time counts as a delivery, and one too many removes the message."
	if l.requeues < 1 {
		return l.refuse(harm)
	}
	return fmt.Errorf("quorum queue %q has a delivery limit of %s, so no message was touched\n%s\n"+
		"Add --rotate, which copies each message to the tail instead, and costs none.\nOr make the limit unlimited, and leave it so: %s", l.queue, l.text, harm, l.fix)
}

func (l *deliveryLimit) advice() string { return "Make the limit unlimited, and leave it so: " + l.fix }

// checkPass refuses a queue from which messages cannot safely be taken.
func (s *Source) checkPass() error {
	switch name := s.queue.Name; {
	case s.queue.Type == topology.Stream:
		return fmt.Errorf("%q is a stream, from which no message can be removed to replay, archive or discard it: read it with `rmqtopo dlq peek`", name)
	case s.queue.AutoDelete:
		return fmt.Errorf("queue %q is auto-delete, so taking its messages would delete it and those left in it: read it with `rmqtopo dlq peek`", name)
	case s.limit == nil:
		return nil
	case s.limit.requeues < 1:
		return s.limit.refuse("A crash or a lost connection would remove the messages that were read and not yet acknowledged.")
	case s.copyMayNotFit():
		return s.limit.refuse("A message that must stay is swapped for a copy with two more headers, for which max_length_bytes may leave no room.")
	}
	return nil
}

// copyMayNotFit reports whether a copy, with its added headers, could take the queue over its limit.
func (s *Source) copyMayNotFit() bool {
	return s.queue.Type == topology.Quorum && facts.HeadersCountAsBytes.In(s.live.Version) && s.limitsOf(s.queue.Name).MaxBytes.Set
}

// isOverItsLimit finds a quorum queue that dead letters still enter, and copies do not. No other queue is ever over its limit.
func (s *Source) isOverItsLimit(ctx context.Context, rooms *rooms) (bool, error) {
	tail := rooms.room(s.queue.Name)
	if !tail.RefusesWhenFull || s.queue.Type != topology.Quorum {
		return false, nil
	}
	return tail.Over(ctx)
}

func (s *Source) checkTailRoom(ctx context.Context, rooms *rooms) error {
	over, err := s.isOverItsLimit(ctx, rooms)
	if over {
		return fmt.Errorf("quorum queue %q is over its length limit, or its size is unknown, and would refuse the copy of a message that must stay\n"+
			"Putting one back counts against its delivery limit of %s. Raise the length limit, or lift that one.\n%s", s.queue.Name, s.limit.text, s.limit.advice())
	}
	return err
}

// CrashWarning says what a pass cannot prevent in this queue, if anything.
func (s *Source) CrashWarning() string {
	if s.limit == nil || s.depth.Ready == 0 {
		return ""
	}
	converts := ""
	if s.amqp10Clients {
		converts = ". AMQP 1.0 clients are connected, and under the limit their messages are sent or copied as AMQP 0-9-1, " +
			"without subject, group-sequence, typed ids and the like"
	}
	return fmt.Sprintf("%s has a delivery limit of %s. A message that must stay is copied to its tail, and Ctrl-C finishes the batch in hand. "+
		"A crash or a lost connection costs that batch one delivery, which removes a message that has none left%s",
		display.Name(s.queue.Name), s.limit.text, converts)
}

func (s *Source) foreignUserNote() string {
	return fmt.Sprintf("user %s lacks the impersonator tag, so another user's user_id moves to the header %s", display.Name(s.writer.AMQPUsername()), mover.UserIDHeader)
}

func unlimitedFix(live *topology.Resolved, q *topology.QueueSettings, from topology.Origin) string {
	unlimited := facts.UnlimitedDeliveries(live.Version)
	switch from.Kind {
	case topology.FromArgument:
		return replaceQueueFix
	case topology.FromOperatorPolicy:
		return fmt.Sprintf("make %s exclude this queue, since no policy can raise an operator's limit", from)
	}
	policy := effective.DedicatedPolicy(topology.KindQueue, q.Name, q.Policy, topology.Table{setting.DeliveryLimit: unlimited}, live.Vhost.Policies)
	if policy == nil {
		return fmt.Sprintf("give the queue a policy of its own with delivery-limit %d, above those that are tied for it, and with the keys that it is meant to have", unlimited)
	}
	return "this policy is for that queue alone, and keeps its other settings. Add it to the file:\n  " +
		strings.Join(paste.PolicyYAML(policy), "\n  ") + "\nor set it on the broker:\n  " + paste.PolicyCommand(live.Vhost.Name, policy)
}
