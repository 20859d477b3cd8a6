package lock

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/facts"
)

const (
	holderArgument = facts.OwnHeaderPrefix + "holder"
	sinceArgument  = facts.OwnHeaderPrefix + "since"
	tokenArgument  = facts.OwnHeaderPrefix + "token"
)

// queueNames are tried in order. On 4.2 an exclusive queue whose node is down stays until the
// node is back, and nobody can delete it, so there are spares. To hold the lock is to own one of
// them and then see no other that is alive.
var queueNames = []string{QueueName, QueueName + ".2", QueueName + ".3"}

// errUnseen means that the holder has just left, or another node has not heard yet, or these are two brokers.
var errUnseen = errors.New("the management and AMQP URLs must lead to the same cluster")

// contender goes for the lock of one vhost.
type contender struct {
	w          *broker.Writer
	connection *amqp.Connection
	vhost      string
	token      string
	// queue is the one that it owns, if any.
	queue string
}

func (c *contender) contend(ctx context.Context, deadline time.Time, waiting func(*HeldError)) error {
	var announced HeldError
	for unseen := 0; ; {
		rival, err := c.try(ctx)
		switch {
		case errors.Is(err, errUnseen) && unseen < 8:
			unseen++
		case err != nil:
			return fmt.Errorf("locking vhost %q: %w", c.vhost, err)
		case rival == nil:
			return c.keepInUse()
		case !time.Now().Before(deadline):
			return rival
		default:
			unseen = 0
			if waiting != nil && *rival != announced {
				announced = *rival
				waiting(rival)
			}
		}
		if err := broker.Pause(ctx, pollInterval); err != nil {
			return err
		}
	}
}

// try returns no rival if the lock is now ours.
func (c *contender) try(ctx context.Context) (rival *HeldError, err error) {
	for _, name := range queueNames {
		if c.queue == "" {
			if err := c.declare(name); err != nil {
				return nil, err
			}
		}
		if c.queue != "" {
			return c.confirm(ctx)
		}
		holder, _, err := c.holderOf(ctx, name)
		if errors.Is(err, broker.ErrNotFound) {
			return nil, c.unseen()
		}
		if holder != nil || err != nil {
			return holder, err
		}
	}
	return nil, fmt.Errorf("the queues %s are all left over on nodes that are down: bring one back", strings.Join(queueNames, ", "))
}

func (c *contender) unseen() error {
	return fmt.Errorf("the lock does not show at %s: %w", c.w.Address(), errUnseen)
}

// confirm looks for our own queue first. A node that has heard of it has heard of every earlier one.
func (c *contender) confirm(ctx context.Context) (rival *HeldError, err error) {
	_, token, err := c.holderOf(ctx, c.queue)
	if errors.Is(err, broker.ErrNotFound) || err == nil && token != c.token {
		return nil, c.unseen()
	}
	for _, name := range queueNames {
		if err == nil && rival == nil && name != c.queue {
			if rival, _, err = c.holderOf(ctx, name); errors.Is(err, broker.ErrNotFound) {
				err = nil
			}
		}
	}
	if rival != nil {
		return rival, c.withdraw()
	}
	return nil, err
}

func (c *contender) declare(name string) error {
	channel, err := c.connection.Channel()
	if err != nil {
		return err
	}
	defer channel.Close()
	_, err = channel.QueueDeclare(name, false, false, true, false, amqp.Table{
		facts.QueueTypeArgument: facts.Classic,
		holderArgument:          describeSelf(c.w.Username()),
		sinceArgument:           time.Now().UTC().Format(time.RFC3339),
		tokenArgument:           c.token,
	})
	switch {
	case broker.IsAMQP(err, amqp.AccessRefused):
		return fmt.Errorf("user %q needs configure, write and read permission on names that start with %q: %w", c.w.AMQPUsername(), facts.OwnPrefix, err)
	case broker.IsAMQP(err, amqp.PreconditionFailed) && strings.Contains(err.Error(), "queue limit"):
		return fmt.Errorf("%w: raise max-queues by one, or delete a queue", ErrNoRoom)
	case broker.IsAMQP(err, amqp.ResourceLocked):
		if _, err := broker.QueueDepth(c.connection, name); err == nil {
			return fmt.Errorf("an ordinary queue has the lock's name %q: delete it", name)
		}
		return nil
	case err == nil:
		c.queue = name
	}
	return err
}

func (c *contender) withdraw() error {
	channel, err := c.connection.Channel()
	if err != nil {
		return err
	}
	defer channel.Close()
	_, err = channel.QueueDelete(c.queue, false, false, false)
	c.queue = ""
	return err
}

// keepInUse consumes from the lock, which an `expires` policy would otherwise delete,
// and hangs up if it is deleted all the same.
func (c *contender) keepInUse() error {
	channel, err := c.connection.Channel()
	if err != nil {
		return err
	}
	deliveries, err := channel.Consume(c.queue, "", true, false, false, false, nil)
	if broker.IsAMQP(err, amqp.AccessRefused) {
		return fmt.Errorf("the account needs read permission on names that start with %q: %w", facts.OwnPrefix, err)
	}
	if err != nil {
		return err
	}
	go func() {
		for range deliveries { // only the end matters
		}
		_ = c.connection.CloseDeadline(time.Now().Add(closeTimeout))
	}()
	return nil
}

// holderOf returns no holder for a queue whose node is down.
func (c *contender) holderOf(ctx context.Context, name string) (holder *HeldError, token string, err error) {
	queue, counts, err := c.w.Queue(ctx, c.vhost, name)
	if !counts.Known && !errors.Is(err, broker.ErrNotFound) {
		if down, listErr := c.w.QueueIsDown(ctx, c.vhost, name); down || listErr != nil {
			return nil, "", listErr
		}
	}
	if err != nil {
		return nil, "", err
	}
	text := func(argument string) string {
		value, _ := queue.Arguments[argument].(string)
		return cmp.Or(value, "unknown")
	}
	return &HeldError{c.vhost, text(holderArgument), text(sinceArgument)}, text(tokenArgument), nil
}

func describeSelf(account string) string {
	login := "unknown"
	if current, err := user.Current(); err == nil {
		login = current.Username
	}
	host, _ := os.Hostname()
	return fmt.Sprintf("%s@%s (pid %d, broker user %s)", login, host, os.Getpid(), account)
}
