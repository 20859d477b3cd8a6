//nolint:bodyclose // rabbit-hole returns a placeholder; the transport closes the real body
package broker

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	rabbithole "github.com/michaelklishin/rabbit-hole/v2"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/setting"
	"github.com/rmqtopo/rmqtopo/topology"
)

// Writer changes a broker. Every write can be repeated: declaring what is there and
// deleting what is not both succeed. Errors do not name the object, which the caller knows.
type Writer struct {
	*Reader
	binder      *binder
	prefersAMQP atomic.Bool
	// probing lets one [Writer.CheckQueueAnswers] run at a time, as each takes a connection.
	probing sync.Mutex
	reserve atomic.Pointer[Reserve]
}

// NewWriter checks the settings and reads their files. It does not connect.
func NewWriter(config Config) (*Writer, error) {
	reader, err := NewReader(config)
	if err != nil {
		return nil, err
	}
	reader.dials = reader.client.amqp == nil
	return &Writer{Reader: reader, binder: newBinder()}, nil
}

type fields = map[string]any

// write lets a request that has begun run on for a moment when ctx ends. Cut short, the broker may leave it half done.
func (w *Writer) write(ctx context.Context, r *request) error {
	r.uninterrupted = true
	return sent(w.client.do(ctx, r))
}

func unlessMissing(err error) error {
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}

// PutVhost creates or updates a vhost, but not its objects. What it omits stays as it is.
func (w *Writer) PutVhost(ctx context.Context, vhost *topology.Vhost) error {
	existing, err := w.findVhost(ctx, vhost.Name)
	if err != nil {
		return err
	}
	// The broker resets whatever a PUT leaves out.
	var merged wireVhost
	if existing != nil {
		merged = *existing
	}
	if vhost.HasDescription {
		merged.Description = vhost.Description
	}
	if vhost.Tags != nil {
		merged.Tags = vhost.Tags
	}
	if vhost.DefaultQueueType != "" {
		merged.DefaultQueueType = string(vhost.DefaultQueueType)
	}
	body := fields{"description": merged.Description, "tags": strings.Join(merged.Tags, ","), "tracing": merged.Tracing}
	if merged.DefaultQueueType != "" && merged.DefaultQueueType != "undefined" {
		body["default_queue_type"] = merged.DefaultQueueType
	}
	if merged.Protected {
		body["protected_from_deletion"] = true
	}
	return w.write(ctx, &request{vhost: vhost.Name, tag: facts.Administrator, body: body, send: func(api *rabbithole.Client) error {
		return sent(api.PutVhost(vhost.Name, rabbithole.VhostSettings{}))
	}})
}

// DeleteVhost deletes a vhost with everything in it. It is for throwaway vhosts only.
func (w *Writer) DeleteVhost(ctx context.Context, name string) error {
	return unlessMissing(w.write(ctx, &request{vhost: name, tag: facts.Administrator, send: func(api *rabbithole.Client) error {
		return sent(api.DeleteVhost(name))
	}}))
}

func configuring(name string) string { return fmt.Sprintf("configure permission on %q", name) }

// declaring adds what the broker asks of an object that hands messages to an exchange.
func declaring(name string, handsTo any) string {
	if exchange, ok := handsTo.(string); ok {
		if exchange == "" {
			exchange = facts.DefaultExchangeAlias
		}
		return fmt.Sprintf("configure and read permission on %q and write permission on %q", name, exchange)
	}
	return configuring(name)
}

// DeclareExchange creates an exchange. Success does not prove that an existing one is equal.
func (w *Writer) DeclareExchange(ctx context.Context, vhost string, e *topology.Exchange) error {
	w.tryDeclareRingOverAMQP(ctx, vhost, e)
	return w.write(ctx, &request{
		vhost: vhost, permission: declaring(e.Name, e.Arguments[setting.AlternateExchange]),
		body: fields{"type": e.Type, "durable": e.Durable, "auto_delete": e.AutoDelete, "internal": e.Internal, "arguments": e.Arguments},
		send: func(api *rabbithole.Client) error {
			return sent(api.DeclareExchange(vhost, e.Name, rabbithole.ExchangeSettings{}))
		},
	})
}

// EnsureExchange is [Writer.DeclareExchange], and then sees that the broker has not ignored that.
func (w *Writer) EnsureExchange(ctx context.Context, vhost string, e *topology.Exchange) error {
	for range 2 {
		if err := w.DeclareExchange(ctx, vhost, e); err != nil {
			return err
		}
		if _, err := w.Exchange(ctx, vhost, e.Name); !errors.Is(err, ErrNotFound) {
			return err
		}
		w.tryDeleteExchangeOverAMQP(ctx, vhost, e.Name, true)
	}
	return errors.New("the broker ignores its declaration, as it does once a deletion of that name was cut short; deleting the name over AMQP ends that")
}

// DeleteExchange deletes an exchange, and with it its bindings in both directions.
func (w *Writer) DeleteExchange(ctx context.Context, vhost, name string) error {
	w.tryDeleteExchangeOverAMQP(ctx, vhost, name, false)
	return unlessMissing(w.write(ctx, &request{vhost: vhost, permission: configuring(name), send: func(api *rabbithole.Client) error {
		return sent(api.DeleteExchange(vhost, name))
	}}))
}

// DeclareQueue creates a queue with [topology.Queue.BrokerArguments] for the broker's version.
// Success does not prove that an existing one is equal.
func (w *Writer) DeclareQueue(ctx context.Context, vhost string, q *topology.Queue) error {
	overview, err := w.Overview(ctx)
	if err != nil {
		return err
	}
	arguments := q.BrokerArguments(overview.Version)
	w.tryDeclareOverAMQP(ctx, vhost, q, arguments)
	return w.write(ctx, &request{
		vhost: vhost, permission: declaring(q.Name, q.Arguments[setting.Argument(setting.DeadLetterExchange)]),
		body: fields{"durable": q.Durable, "auto_delete": q.AutoDelete, "arguments": arguments},
		send: func(api *rabbithole.Client) error {
			return sent(api.DeclareQueue(vhost, q.Name, rabbithole.QueueSettings{}))
		},
	})
}

// DeleteQueue deletes a queue with whatever is in it. With ifIdle the broker refuses if there are
// ready messages or consumers; only classic queues honour that. It tries once, since a check for
// emptiness would be stale by the next try: put the check and the delete in one [Retry].
func (w *Writer) DeleteQueue(ctx context.Context, vhost, name string, ifIdle bool) error {
	return unlessMissing(sent(w.client.once(ctx, &request{vhost: vhost, permission: configuring(name), send: func(api *rabbithole.Client) error {
		return sent(api.DeleteQueue(vhost, name, rabbithole.QueueDeleteOptions{IfEmpty: ifIdle, IfUnused: ifIdle}))
	}})))
}

func bindingRequest(vhost string, b *topology.Binding) (*request, rabbithole.BindingInfo) {
	return &request{vhost: vhost, permission: fmt.Sprintf("read permission on %q and write permission on %q", b.Source, b.Destination)},
		rabbithole.BindingInfo{Source: b.Source, Destination: b.Destination, DestinationType: string(b.DestinationKind)}
}

// Bind creates a binding.
func (w *Writer) Bind(ctx context.Context, vhost string, b *topology.Binding) error {
	r, ends := bindingRequest(vhost, b)
	r.body = fields{"routing_key": b.Key, "arguments": b.Arguments}
	r.send = func(api *rabbithole.Client) error { return sent(api.DeclareBinding(vhost, ends)) }
	return w.write(ctx, r)
}

// Unbind deletes a binding. Without its [State.PropertiesKeys] it asks the broker for them.
func (w *Writer) Unbind(ctx context.Context, vhost string, b *topology.Binding, propertiesKeys ...string) (err error) {
	w.tryUnbindOverAMQP(ctx, vhost, b)
	if len(propertiesKeys) == 0 {
		if propertiesKeys, err = w.findPropertiesKeys(ctx, vhost, b); err != nil {
			return unlessMissing(err)
		}
	}
	r, ends := bindingRequest(vhost, b)
	for _, key := range propertiesKeys {
		ends.PropertiesKey = unambiguous(key)
		r.send = func(api *rabbithole.Client) error { return sent(api.DeleteBinding(vhost, ends)) }
		err := unlessMissing(w.write(ctx, r))
		// For a binding with arguments, "missing" comes as a 400.
		if status, _ := errors.AsType[*StatusError](err); err != nil && (status == nil || status.Reason != "binding not found") {
			return err
		}
	}
	return nil
}

// unambiguous encodes one more character of the routing keys that the broker takes for something else.
func unambiguous(propertiesKey string) string {
	switch key, _, _ := strings.Cut(propertiesKey, "~"); key {
	case "null", "undefined", ".", "..":
		return fmt.Sprintf("%%%02X%s", propertiesKey[0], propertiesKey[1:])
	}
	return propertiesKey
}

func (w *Writer) findPropertiesKeys(ctx context.Context, vhost string, b *topology.Binding) (keys []string, err error) {
	between, err := w.listBindings(ctx, vhost, func(api *rabbithole.Client) error {
		if b.DestinationKind == topology.KindQueue {
			return sent(api.ListQueueBindingsBetween(vhost, b.Source, b.Destination))
		}
		return sent(api.ListExchangeBindingsBetween(vhost, b.Source, b.Destination))
	})
	for _, listed := range between {
		if *listed.RoutingKey == b.Key && listed.Arguments.table.Equal(b.Arguments) {
			keys = append(keys, listed.propertiesKey())
		}
	}
	return keys, err
}

// PutPolicy creates or overwrites a policy of [topology.KindPolicy] or [topology.KindOperatorPolicy].
func (w *Writer) PutPolicy(ctx context.Context, vhost string, kind topology.Kind, p *topology.Policy) error {
	body := fields{"pattern": p.Pattern, "priority": p.Priority, "definition": p.Definition}
	if p.ApplyTo != "" {
		body["apply-to"] = p.ApplyTo
	}
	return w.write(ctx, &request{vhost: vhost, tag: PolicyTag(kind), body: body, send: func(api *rabbithole.Client) error {
		if kind == topology.KindOperatorPolicy {
			return sent(api.PutOperatorPolicy(vhost, p.Name, rabbithole.OperatorPolicy{}))
		}
		return sent(api.PutPolicy(vhost, p.Name, rabbithole.Policy{}))
	}})
}

// DeletePolicy deletes a policy of either kind.
func (w *Writer) DeletePolicy(ctx context.Context, vhost string, kind topology.Kind, name string) error {
	return unlessMissing(w.write(ctx, &request{vhost: vhost, tag: PolicyTag(kind), send: func(api *rabbithole.Client) error {
		if kind == topology.KindOperatorPolicy {
			return sent(api.DeleteOperatorPolicy(vhost, name))
		}
		return sent(api.DeletePolicy(vhost, name))
	}}))
}

// PolicyTag is the user tag that it takes to write a policy of that kind.
func PolicyTag(kind topology.Kind) string {
	if kind == topology.KindOperatorPolicy {
		return facts.Administrator
	}
	return facts.Policymaker
}
