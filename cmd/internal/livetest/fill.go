package livetest

import (
	"context"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
	"github.com/rmqtopo/rmqtopo/internal/facts/link"
	"github.com/rmqtopo/rmqtopo/simulate"
	"github.com/rmqtopo/rmqtopo/topology"
)

const (
	fillerID = "filler"
	// lasting is a time in milliseconds that outlasts a play.
	lasting = 30_000
)

// CanFill reports whether filler messages can keep the queue full without being
// dead-lettered themselves, which would send them through the topology too.
func CanFill(queue Queue, scenario topology.Scenario, predicted *simulate.Trace) bool {
	if queue.IsAnswered(scenario) || queue.shovels > 0 {
		return false
	}
	if fillersNeeded(queue) == 0 {
		return !queue.MaxLengthBytes.Set || queue.MaxLength.Set
	}
	if queue.MessageTTL.Set && queue.MessageTTL.Value < lasting {
		return false
	}
	if queue.Overflow.Value != topology.DropHead {
		return true
	}
	// The message is pushed out once. It must be the head until then, and not expire first.
	var arrivals int
	for _, step := range predicted.Steps {
		if queue.IsAt(step) {
			arrivals++
		}
	}
	expiration := scenario.Message.ExpirationMillis
	return arrivals <= 1 && (expiration == nil || *expiration >= lasting)
}

// fillersNeeded is how many messages the queue holds when full. Every body is one byte.
func fillersNeeded(queue Queue) int {
	if !queue.MaxLength.Set {
		return 0
	}
	needed := queue.MaxLength.Value
	if queue.MaxLengthBytes.Set {
		needed = min(needed, queue.MaxLengthBytes.Value)
	}
	if !effective.DropsOldest(queue.QueueSettings) {
		needed = effective.RefusesAt(queue.QueueSettings, needed)
	}
	return int(needed)
}

// fill fills the queues that turn newcomers away.
func (p *play) fill(ctx context.Context) error {
	for _, queue := range p.queues {
		if queue.ID.IsAmong(p.scenario.Full) && queue.Overflow.Value != topology.DropHead {
			if err := p.sendFillers(ctx, queue); err != nil {
				return err
			}
		}
	}
	return nil
}

// pushOut sends later traffic to the full drop-head queues that the message has entered.
func (p *play) pushOut(ctx context.Context, depths map[link.QueueID]int) error {
	for _, queue := range p.queues {
		if queue.ID.IsAmong(p.scenario.Full) && depths[queue.ID] > 0 {
			if err := p.sendFillers(ctx, queue); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *play) sendFillers(ctx context.Context, queue Queue) error {
	needed := fillersNeeded(queue)
	if needed == 0 || p.fillers[queue.ID] > 0 {
		return nil
	}
	p.fillers[queue.ID] = needed
	filler := amqp.Publishing{MessageId: fillerID, Body: []byte("f")}
	if priority := p.scenario.Message.Priority; priority != nil {
		filler.Priority = uint8(*priority) //nolint:gosec // the simulator has checked the range
	}
	return p.onChannel(queue.ID.Vhost, func(channel *amqp.Channel) error {
		if err := channel.Confirm(false); err != nil {
			return err
		}
		for range needed {
			confirmation, err := channel.PublishWithDeferredConfirmWithContext(ctx, "", queue.Name, false, false, filler)
			if err != nil {
				return err
			}
			if _, err := confirmation.WaitContext(ctx); err != nil {
				return err
			}
		}
		return nil
	})
}
