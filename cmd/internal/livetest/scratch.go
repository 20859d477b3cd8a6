// Package livetest plays scenarios on a real broker, in vhosts that it creates and removes.
package livetest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/sync/errgroup"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/topology"
)

// VhostPrefix starts the name of every scratch vhost.
const VhostPrefix = facts.OwnPrefix + "test."

// ErrNotRemoved matches the error for a scratch vhost that is left on the broker.
var ErrNotRemoved = errors.New("could not remove the scratch vhost")

// Scratch is a throwaway vhost.
type Scratch struct {
	writer     *broker.Writer
	vhost      string
	connection *amqp.Connection
}

// WithScratch declares the topologies in a new vhost, calls use, and removes the vhost
// whatever happens, also when the context is cancelled. Their names must not overlap.
func WithScratch(ctx context.Context, writer *broker.Writer, topologies []*topology.Resolved, use func(*Scratch) error) (err error) {
	if err := ctx.Err(); err != nil {
		return err
	}
	s := &Scratch{writer: writer, vhost: VhostPrefix + strings.ToLower(rand.Text()[:12])}
	// Neither request may be abandoned: the broker could carry it out after the other.
	unstoppable := context.WithoutCancel(ctx)
	vhost := &topology.Vhost{Name: s.vhost, HasDescription: true, DefaultQueueType: topology.Classic}
	vhost.Description = "made by rmqtopo test --live; safe to delete"
	if err := writer.PutVhost(unstoppable, vhost); broker.IsDenied(err) {
		return fmt.Errorf("creating a scratch vhost, which takes the administrator tag: %w", err)
	} else if err != nil {
		return errors.Join(fmt.Errorf("creating the scratch vhost %s: %w", s.vhost, err), s.remove(unstoppable))
	}
	defer func() { err = errors.Join(err, s.remove(unstoppable)) }()

	if s.connection, err = writer.DialAMQP(ctx, s.vhost, broker.AMQPOptions{Name: "rmqtopo test"}); err != nil {
		return err
	}
	// Closing is the only way to interrupt an AMQP call. Its error is moot: the vhost goes next.
	hangUp := func() { _ = s.connection.Close() }
	defer hangUp()
	defer context.AfterFunc(ctx, hangUp)()

	if err = s.declare(ctx, topologies); err == nil {
		err = use(s)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}

func (s *Scratch) remove(ctx context.Context) error {
	if err := s.writer.DeleteVhost(ctx, s.vhost); err != nil {
		return fmt.Errorf("%w %s: %w", ErrNotRemoved, s.vhost, err)
	}
	return nil
}

// declaration is one AMQP call that creates an object.
type declaration struct {
	object string
	send   func(*amqp.Channel) error
}

// declare puts the policies first, since an object that exists learns of one only some
// time later. Queues that expire come last, so that their clocks start late.
func (s *Scratch) declare(ctx context.Context, topologies []*topology.Resolved) error {
	var objects, bindings, expiring, expiringBindings []declaration
	for _, r := range topologies {
		if err := s.putPolicies(ctx, r.Vhost); err != nil {
			return err
		}
		for _, exchange := range r.Exchanges {
			if !exchange.Builtin() {
				objects = append(objects, declareExchange(exchange.Exchange))
			}
			for _, binding := range exchange.Bindings {
				if binding.DestinationKind != topology.KindExchange && r.Queue(binding.Destination).Expires.Set {
					expiringBindings = append(expiringBindings, declareBinding(binding))
				} else {
					bindings = append(bindings, declareBinding(binding))
				}
			}
		}
		for _, queue := range r.Queues {
			if queue.Expires.Set {
				expiring = append(expiring, declareQueue(queue.Queue, r.Version))
			} else {
				objects = append(objects, declareQueue(queue.Queue, r.Version))
			}
		}
	}
	for _, phase := range [][]declaration{objects, bindings, expiring, expiringBindings} {
		if err := s.sendAll(phase); err != nil {
			return err
		}
	}
	return nil
}

func (s *Scratch) putPolicies(ctx context.Context, vhost *topology.Vhost) error {
	for kind, policies := range map[topology.Kind][]*topology.Policy{topology.KindPolicy: vhost.Policies, topology.KindOperatorPolicy: vhost.OperatorPolicies} {
		for _, policy := range policies {
			if err := s.writer.PutPolicy(ctx, s.vhost, kind, policy); err != nil {
				return fmt.Errorf("declaring %s %q in the scratch vhost: %w", kind, policy.Name, err)
			}
		}
	}
	return nil
}

func (s *Scratch) sendAll(declarations []declaration) error {
	const channels = 8
	var group errgroup.Group
	for share := range slices.Chunk(declarations, len(declarations)/channels+1) {
		group.Go(func() error {
			return s.onChannel(func(channel *amqp.Channel) error {
				for _, d := range share {
					if err := d.send(channel); err != nil {
						return fmt.Errorf("declaring %s in the scratch vhost: %w", d.object, err)
					}
				}
				return nil
			})
		})
	}
	return group.Wait()
}

func (s *Scratch) onChannel(use func(*amqp.Channel) error) error {
	channel, err := s.connection.Channel()
	if err != nil {
		return err
	}
	defer func() { _ = channel.Close() }() // it may have been closed by a refusal, which use reports
	return use(channel)
}

// Everything is durable and nothing auto-deletes: neither matters to one message's
// way, and an auto-delete queue would go with the first consumer that leaves.

func declareExchange(e *topology.Exchange) declaration {
	return declaration{fmt.Sprintf("exchange %q", e.Name), func(channel *amqp.Channel) error {
		return channel.ExchangeDeclare(e.Name, string(e.Type), true, false, e.Internal, false, broker.ToAMQP(e.Arguments))
	}}
}

func declareQueue(q *topology.Queue, version topology.Version) declaration {
	return declaration{fmt.Sprintf("queue %q", q.Name), func(channel *amqp.Channel) error {
		_, err := channel.QueueDeclare(q.Name, true, false, false, false, broker.ToAMQP(q.BrokerArguments(version)))
		return err
	}}
}

func declareBinding(b *topology.Binding) declaration {
	return declaration{"binding " + b.String(), func(channel *amqp.Channel) error {
		if b.DestinationKind == topology.KindExchange {
			return channel.ExchangeBind(b.Destination, b.Key, b.Source, false, broker.ToAMQP(b.Arguments))
		}
		return channel.QueueBind(b.Destination, b.Key, b.Source, false, broker.ToAMQP(b.Arguments))
	}}
}
