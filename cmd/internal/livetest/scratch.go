// Package livetest plays scenarios on a real broker, in vhosts that it creates and removes.
package livetest

import (
	"cmp"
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
	"github.com/rmqtopo/rmqtopo/internal/facts/link"
	"github.com/rmqtopo/rmqtopo/internal/text/group"
	"github.com/rmqtopo/rmqtopo/topology"
)

// VhostPrefix starts the name of every scratch vhost.
const VhostPrefix = facts.OwnPrefix + "test."

// ErrNotRemoved matches the error for a scratch vhost that is left on the broker.
var ErrNotRemoved = errors.New("could not remove the scratch vhost")

// Scratch is a throwaway copy of a vhost, and of each that its links lead to.
type Scratch struct {
	writer *broker.Writer
	// vhosts are by the names that they stand in for.
	vhosts map[string]*scratchVhost
	// sinks take, for each topology, what its links would carry out of the input.
	sinks map[*topology.Resolved]Queue
}

type scratchVhost struct {
	name       string
	connection *amqp.Connection
}

// WithScratch declares the topologies in new vhosts, calls use, and removes the vhosts whatever happens,
// also when the context is cancelled. Vhosts of one name share a copy, so their objects' names must not overlap.
func WithScratch(ctx context.Context, writer *broker.Writer, topologies []*topology.Resolved, use func(*Scratch) error) error {
	s := &Scratch{writer: writer, vhosts: map[string]*scratchVhost{}, sinks: map[*topology.Resolved]Queue{}}
	var webs []*link.Web
	var sites []*link.Site
	for _, home := range topologies {
		web := link.Around(home)
		webs, sites = append(webs, web), append(sites, web.Downstream()...)
	}
	names := group.Names(sites, func(site *link.Site) string { return site.Name })
	if slices.ContainsFunc(webs, leavesInput) {
		names = append(names, outside)
	}
	return s.withVhosts(ctx, names, func() error {
		if err := s.declare(ctx, webs); err != nil {
			return err
		}
		return use(s)
	})
}

// withVhosts makes a vhost for each name, and removes it once use has returned.
func (s *Scratch) withVhosts(ctx context.Context, names []string, use func() error) (err error) {
	if err := ctx.Err(); err != nil {
		return err
	}
	if len(names) == 0 {
		err = use()
		return cmp.Or(ctx.Err(), err)
	}
	made := &scratchVhost{name: uniqueName()}
	// Neither request may be abandoned: the broker could carry it out after the other.
	unstoppable := context.WithoutCancel(ctx)
	vhost := &topology.Vhost{Name: made.name, HasDescription: true, DefaultQueueType: topology.Classic}
	vhost.Description = "made by rmqtopo test --live; safe to delete"
	if err := s.writer.PutVhost(unstoppable, vhost); broker.IsDenied(err) {
		return fmt.Errorf("creating a scratch vhost, which takes the administrator tag: %w", err)
	} else if err != nil {
		return errors.Join(fmt.Errorf("creating the scratch vhost %s: %w", made.name, err), s.remove(unstoppable, made))
	}
	defer func() { err = errors.Join(err, s.remove(unstoppable, made)) }()

	if made.connection, err = s.writer.DialAMQP(ctx, made.name, broker.AMQPOptions{Name: "rmqtopo test"}); err != nil {
		return err
	}
	// Closing is the only way to interrupt an AMQP call. Its error is moot: the vhost goes next.
	hangUp := func() { _ = made.connection.Close() }
	defer hangUp()
	defer context.AfterFunc(ctx, hangUp)()
	s.vhosts[names[0]] = made
	return s.withVhosts(ctx, names[1:], use)
}

func uniqueName() string { return VhostPrefix + strings.ToLower(rand.Text()[:12]) }

func (s *Scratch) remove(ctx context.Context, vhost *scratchVhost) error {
	if err := s.writer.DeleteVhost(ctx, vhost.name); err != nil {
		return fmt.Errorf("%w %s: %w", ErrNotRemoved, vhost.name, err)
	}
	return nil
}

// declaration is one AMQP call that creates an object.
type declaration struct {
	object string
	send   func(*amqp.Channel) error
}

// declare starts the links last, when their ends are there.
func (s *Scratch) declare(ctx context.Context, webs []*link.Web) error {
	links := &scratchLinks{Scratch: s, upstreamPrefixes: map[*topology.Policy]string{}}
	parts := map[string][]*topology.Resolved{}
	for _, web := range webs {
		for _, site := range web.Downstream() {
			parts[site.Name] = append(parts[site.Name], site.Resolved())
			if err := links.putPolicies(ctx, site.Resolved().Vhost); err != nil {
				return err
			}
		}
	}
	for vhost, topologies := range parts {
		if err := s.declareObjects(vhost, topologies); err != nil {
			return err
		}
	}
	return links.start(ctx, webs)
}

// declareObjects comes after the policies, since an object that exists learns of one only some
// time later. Queues that expire come last, so that their clocks start late.
func (s *Scratch) declareObjects(vhost string, topologies []*topology.Resolved) error {
	var objects, bindings, expiring, expiringBindings []declaration
	for _, r := range topologies {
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
		if err := s.sendAll(vhost, phase); err != nil {
			return err
		}
	}
	return nil
}

func (s *Scratch) sendAll(vhost string, declarations []declaration) error {
	const atOnce = 8
	var sending errgroup.Group
	for share := range slices.Chunk(declarations, len(declarations)/atOnce+1) {
		sending.Go(func() error {
			return s.onChannel(vhost, func(channel *amqp.Channel) error {
				for _, d := range share {
					if err := d.send(channel); err != nil {
						return fmt.Errorf("declaring %s in the scratch vhost: %w", d.object, err)
					}
				}
				return nil
			})
		})
	}
	return sending.Wait()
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
