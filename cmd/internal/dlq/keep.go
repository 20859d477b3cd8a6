package dlq

import (
	"context"
	"fmt"

	"github.com/rmqtopo/rmqtopo/internal/broker/mover"
	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
)

// priorityRun is how many urgent messages a quorum queue delivers before an ordinary one.
const priorityRun = 2

// CrashWarning says what a replay cannot prevent in this queue, if anything.
func (s *Source) CrashWarning() string {
	if s.limit == nil {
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

// checkCopySize refuses a queue that a copy, with its added headers, could take over its limit.
func (s *Source) checkCopySize() error {
	if s.limit == nil || !facts.HeadersCountAsBytes.In(s.live.Version) || !s.limitsOf(s.queue.Name).MaxBytes.Set {
		return nil
	}
	return s.limit.refuse("A message that must stay is swapped for a copy with two more headers, for which max_length_bytes may leave no room.")
}

// nextExactBatch is nextBatch under a delivery limit. It asks for no extra messages, as putting one back
// would cost it a delivery, and for none at all unless the queue has room for their copies.
func (r *replay) nextExactBatch(ctx context.Context) (int64, error) {
	left := r.result.Ready - r.result.Examined
	if left <= 0 || r.reachedLimit() || r.copiesInARow > priorityRun {
		return 0, nil
	}
	r.passed = 0
	size, err := r.nextBatch(ctx)
	if err == nil {
		err = r.checkTailRoom(ctx)
	}
	if ctx.Err() != nil {
		return 0, context.Cause(ctx)
	}
	return min(size, left), err
}

// checkTailRoom refuses a queue that is over its length limit, where dead letters still enter
// and copies do not. Under drop-head a queue is never over it.
func (r *replay) checkTailRoom(ctx context.Context) error {
	s := r.source
	tail := r.rooms.room(s.queue.Name)
	if !tail.RefusesWhenFull {
		return nil
	}
	over, err := tail.Over(ctx)
	if over {
		return fmt.Errorf("quorum queue %q is over its length limit, or its size is unknown, and would refuse the copy of a message that must stay\n"+
			"Putting one back counts against its delivery limit of %s. Raise the length limit, or lift that one.\n%s", s.queue.Name, s.limit.text, s.limit.advice())
	}
	return err
}

// keep marks the copy of a message that stays.
func (r *replay) keep(m *mover.Message) {
	s := r.source
	m.SetHeader(exchangeHeader, firstExchange(m.Exchange, m.Headers))
	m.SetHeader(keptAtHeader, r.stamp)
	r.noteForeignUser(m)
	r.result.note(fmt.Sprintf("messages that stay were copied to the tail of %s, to spare its delivery limit of %s. %s",
		display.Name(s.queue.Name), s.limit.text, s.limit.advice()))
}

// ownCopy knows a copy that its priority has brought ahead of the messages still to be judged.
func (r *replay) ownCopy(m *mover.Message) bool {
	if m.Headers[keptAtHeader] != r.stamp {
		r.copiesInARow = 0
		return false
	}
	r.copiesInARow++
	return true
}
