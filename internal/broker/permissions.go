package broker

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	rabbithole "github.com/michaelklishin/rabbit-hole/v2"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/setting"
	"github.com/rmqtopo/rmqtopo/topology"
)

// Only an administrator may read permissions, and those from LDAP or OAuth 2 nobody. So the
// probes here ask the broker for what it must first authorise, and then cannot do.

// probeText fills the arguments that make a probe harmless. It shows in the broker's log.
const probeText = "rmqtopo-permission-check"

type wirePermissions struct{ Configure, Write, Read *string }

func (w wirePermissions) complete() bool {
	return w.Configure != nil && w.Write != nil && w.Read != nil
}

// Unrestricted reports whether the account is known to be allowed every name in the vhost.
func (r *Reader) Unrestricted(ctx context.Context, vhost string) (bool, error) {
	if tags, err := r.UserTags(ctx); err != nil || !facts.HasTag(tags, facts.Administrator) || r.UsesToken() {
		return false, err
	}
	reply, err := getOne[wirePermissions](ctx, r.client, &request{
		vhost: vhost,
		send:  func(api *rabbithole.Client) error { return sent(api.GetPermissionsIn(vhost, r.Username())) },
	})
	if err != nil {
		return false, unlessMissing(err)
	}
	return *reply.Configure == ".*" && *reply.Write == ".*" && *reply.Read == ".*", nil
}

// ProbeQueue fails as declaring the queue would for want of a permission, and declares nothing.
// The broker looks at the dead-letter exchange, which may be nil, only if the queue is missing.
func (w *Writer) ProbeQueue(ctx context.Context, vhost, name string, deadLetterExchange any) error {
	arguments := topology.Table{setting.Argument(setting.MaxLengthBytes): probeText}
	if deadLetterExchange != nil {
		arguments[setting.Argument(setting.DeadLetterExchange)] = deadLetterExchange
	}
	return unlessInvalid(w.DeclareQueue(ctx, vhost, &topology.Queue{Name: name, Type: topology.Classic, Durable: true, Arguments: arguments}))
}

// ProbeExchange fails if the account may not configure the exchange, and declares nothing.
func (w *Writer) ProbeExchange(ctx context.Context, vhost, name string) error {
	arguments := topology.Table{setting.AlternateExchange: []any{probeText}}
	return unlessInvalid(w.DeclareExchange(ctx, vhost, &topology.Exchange{Name: name, Type: topology.Fanout, Durable: true, Arguments: arguments}))
}

func unlessInvalid(err error) error {
	if status, ok := errors.AsType[*StatusError](err); ok && status.Status == http.StatusBadRequest && status.Reason != "" {
		return nil
	}
	return err
}

// ProbeBindings returns, for each binding, the refusal that making or removing it would meet,
// or nil. It removes a binding that does not exist, whose ends need not exist either. If AMQP
// has an account of its own it learns nothing.
func (w *Writer) ProbeBindings(ctx context.Context, vhost string, bindings []*topology.Binding) (denials []error, err error) {
	denials = make([]error, len(bindings))
	if len(bindings) == 0 || w.AMQPUsername() != w.Username() {
		return denials, nil
	}
	return denials, Retry(ctx, func() error {
		return w.WithAMQP(ctx, vhost, "rmqtopo permission check", func(connection *amqp.Connection) (err error) {
			var channel *amqp.Channel
			for i, b := range bindings {
				if channel == nil {
					if channel, err = connection.Channel(); err != nil {
						return err
					}
				}
				if err = unbindNothing(channel, b); err != nil {
					channel = nil // any refusal closes it, and the next one cannot open if the connection broke
				}
				if reply, ok := errors.AsType[*amqp.Error](err); ok && reply.Code == amqp.AccessRefused {
					r, _ := bindingRequest(vhost, b)
					denials[i] = fmt.Errorf("%s: user %q needs %s", reply.Reason, w.Username(), r.permission)
				}
			}
			return nil
		})
	})
}

func unbindNothing(channel *amqp.Channel, b *topology.Binding) error {
	if max(len(b.Source), len(b.Destination), len(b.Key)) > facts.MaxNameBytes {
		return nil // made over HTTP, and too long for AMQP
	}
	arguments := amqp.Table{"x-" + probeText: true}
	if b.DestinationKind == topology.KindQueue {
		return channel.QueueUnbind(b.Destination, b.Key, b.Source, arguments)
	}
	return channel.ExchangeUnbind(b.Destination, b.Key, b.Source, false, arguments)
}
