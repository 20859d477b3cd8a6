package livetest

import (
	"errors"
	"strconv"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/facts/link"
	"github.com/rmqtopo/rmqtopo/simulate"
	"github.com/rmqtopo/rmqtopo/topology"
)

// consumer gives a queue's answers in the simulator's order: requeues, rejects, then acks.
type consumer struct {
	queue             link.QueueID
	tag               string
	requeues, rejects int
	acks              bool
	// reads is for a stream, whose messages can be seen only by consuming them.
	reads bool
}

func (c *consumer) present() bool { return c.requeues != 0 || c.rejects != 0 || c.acks || c.reads }

func (p *play) startConsumers(channels *channels) error {
	for i, queue := range p.queues {
		id, s := queue.ID, p.scenario
		c := &consumer{queue: id, requeues: id.CountIn(s.Requeue), rejects: id.CountIn(s.Reject), acks: id.IsAmong(s.Ack)}
		var arguments amqp.Table
		if queue.shovels > 0 { // As in a trace, a shovel gets only what the consumer does not want.
			arguments = amqp.Table{"x-priority": int32(1)}
		}
		if queue.Type == topology.Stream {
			c, arguments = &consumer{queue: id, reads: true}, amqp.Table{"x-stream-offset": "first"}
		}
		if !c.present() {
			continue
		}
		c.tag = strconv.Itoa(i)
		channel, err := channels.in(id.Vhost)
		if err != nil {
			return err
		}
		deliveries, err := channel.Consume(id.Name, c.tag, false, false, false, false, arguments)
		if err != nil {
			return err
		}
		p.consumers.Go(func() {
			for delivery := range deliveries {
				p.update(func() { p.deliveries++; p.unanswered++ })
				err := p.answer(channel, c, &delivery)
				p.update(func() {
					p.unanswered--
					if !errors.Is(err, amqp.ErrClosed) {
						p.failure = errors.Join(p.failure, err)
					}
				})
			}
		})
	}
	return nil
}

func (p *play) update(change func()) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	change()
}

func (p *play) answer(channel *amqp.Channel, c *consumer, delivery *amqp.Delivery) error {
	if delivery.MessageId != p.id || c.requeues == 0 && c.rejects == 0 {
		p.update(func() { p.recordAck(c, delivery) })
		return delivery.Ack(false)
	}
	requeue, count := c.requeues != 0, &c.rejects
	if requeue {
		count = &c.requeues
	}
	if *count != topology.EveryTime {
		*count--
	}
	if !c.present() {
		// Leave before the last answer, or the message could be back here first.
		if err := channel.Cancel(c.tag, false); err != nil {
			return err
		}
	}
	return delivery.Reject(requeue)
}

func (p *play) recordAck(c *consumer, delivery *amqp.Delivery) {
	switch seen := restingCopy(c.queue, delivery); {
	case delivery.MessageId == p.id && c.reads:
		p.observed.Resting = append(p.observed.Resting, seen)
	case delivery.MessageId == p.id:
		p.observed.Acked = append(p.observed.Acked, simulate.Ending{Vhost: c.queue.Vhost, Where: c.queue.Name, LastDeath: seen.LastDeath})
	case delivery.MessageId != fillerID && !c.reads:
		p.observed.Strays++
	}
}
