package livetest

import (
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/facts/link"
)

// channels are one in each scratch vhost, opened on first use and again after a refusal.
type channels struct {
	vhosts map[string]*scratchVhost
	open   map[string]*amqp.Channel
}

func (s *Scratch) newChannels() *channels { return &channels{s.vhosts, map[string]*amqp.Channel{}} }

// in gives a channel whose consumers each hold one message at a time.
func (c *channels) in(vhost string) (*amqp.Channel, error) {
	if channel := c.open[vhost]; channel != nil && !channel.IsClosed() {
		return channel, nil
	}
	channel, err := c.vhosts[vhost].connection.Channel()
	if err != nil {
		return nil, err
	}
	c.open[vhost] = channel
	return channel, channel.Qos(1, 0, false)
}

func (c *channels) look(queue link.QueueID) (amqp.Queue, error) {
	channel, err := c.in(queue.Vhost)
	if err != nil {
		return amqp.Queue{}, err
	}
	return channel.QueueDeclarePassive(queue.Name, true, false, false, false, nil)
}

// close ignores errors: a refusal may have closed a channel, and has been reported then.
func (c *channels) close() {
	for _, channel := range c.open {
		_ = channel.Close()
	}
}

func (s *Scratch) onChannel(vhost string, use func(*amqp.Channel) error) error {
	own := s.newChannels()
	defer own.close()
	channel, err := own.in(vhost)
	if err != nil {
		return err
	}
	return use(channel)
}
