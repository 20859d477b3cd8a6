package mover

import (
	"context"
	"errors"
	"time"

	amqp10 "github.com/Azure/go-amqp"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/broker/verbatim"
)

// competitionTimeout is how long a look waits for messages that other consumers may have taken.
const competitionTimeout = 300 * time.Millisecond

// creditStep is how many messages a look asks for before it knows their sizes.
const creditStep = 16

// sighting is a message that a look has in hand.
type sighting struct {
	delivery *amqp10.Message
	// message is nil for one that is going back.
	message *verbatim.Message10
	native  bool
}

// sightings are the messages of one look: those to send onward over AMQP 1.0, and those to put back.
type sightings struct {
	*run
	receiver     *amqp10.Receiver
	onward, back []sighting
	anyNative    bool
	onwardBytes  int64
	// lastReturned is true if a quorum queue has had the latest message back before.
	lastReturned bool
}

// gather takes size messages, or those that a crash has put back.
//
// A quorum queue delivers requeued messages first, in the order in which they were requeued. To put one
// back without changing that order, all the requeued ones must be taken and put back with it.
func (s *sightings) gather(ctx context.Context, size int64) error {
	afterCrash := s.DeliveryLimit != nil
	if afterCrash { // one by one, to touch no more than it must
		size = 1
	}
	for {
		complete, err := s.receive(ctx, size)
		searching := afterCrash && !s.anyNative
		if err != nil || !complete || !s.lastReturned || len(s.back) == 0 && !searching {
			return err
		}
		if !afterCrash {
			size = min(int64(len(s.back)), MaxBatch)
		}
	}
}

// receive is not complete if the queue had fewer messages for us.
func (s *sightings) receive(ctx context.Context, count int64) (complete bool, err error) {
	depth, err := broker.QueueDepth(s.connection, s.From)
	if err != nil || depth.Ready == 0 {
		return false, err
	}
	count = min(count, depth.Ready)
	// With no other consumer, all that was ready is on its way to us.
	patience := transitTimeout
	if depth.Consumers > 1 {
		patience = competitionTimeout
	}
	for received := range count {
		if received%creditStep == 0 {
			if received > 0 && s.onwardBytes >= s.batchBytes() {
				break
			}
			if err := s.receiver.IssueCredit(uint32(min(creditStep, count-received))); err != nil {
				return false, err
			}
		}
		delivery, err := receiveWithin(ctx, s.receiver, patience)
		if err != nil || delivery == nil {
			return false, err
		}
		s.add(delivery)
		s.watchdog.Reset(stallTimeout)
	}
	return true, nil
}

func (s *sightings) add(delivery *amqp10.Message) {
	message := verbatim.ParseMessage10(delivery.Data)
	delivery.Data = nil
	var returns int64
	for _, annotation := range returnCountHeaders {
		returns = max(returns, message.Count(annotation))
	}
	// No publisher over AMQP 0-9-1 can have sent more than a frame of headers.
	seen := sighting{delivery, message, message.Native() || message.HeaderText() > s.connection.Config.FrameSize}
	s.lastReturned = returns > 0
	s.anyNative = s.anyNative || seen.native

	// Order comes first, unless going back costs a delivery.
	goesOnward := seen.native && len(s.back) == 0
	if limit := s.DeliveryLimit; limit != nil {
		goesOnward = seen.native || !limit.Caught && returns >= limit.Returns
	}
	if goesOnward {
		s.onward = append(s.onward, seen)
		s.onwardBytes += int64(message.Size())
		return
	}
	seen.message = nil
	s.back = append(s.back, seen)
}

// receiveWithin gives no message and no error if none comes in time.
func receiveWithin(ctx context.Context, receiver *amqp10.Receiver, wait time.Duration) (*amqp10.Message, error) {
	if delivery := receiver.Prefetched(); delivery != nil {
		return delivery, nil
	}
	limited, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	delivery, err := receiver.Receive(limited, nil)
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		return nil, nil
	}
	return delivery, err
}
