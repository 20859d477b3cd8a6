package mover

import (
	"cmp"
	"context"
	"slices"

	amqp10 "github.com/Azure/go-amqp"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/broker"
)

// Sender publishes messages that come from somewhere other than a queue.
type Sender struct{ *run }

// WithSender connects for the length of the work. See [InletName] for the prefix.
func WithSender(ctx context.Context, w *broker.Writer, vhost, inletPrefix string, work func(Sender) error) error {
	r := &run{w: w, vhost: vhost, Job: Job{InletPrefix: inletPrefix, Route: func(*Message) (bool, error) { return true, nil }}}
	defer r.natives.close()
	return r.withConnection(ctx, func() (err error) {
		if r.out, err = newPublisher(r.connection, inletPrefix); err != nil {
			return err
		}
		defer r.out.close()
		r.watchdog.Stop()
		return work(Sender{r})
	})
}

// Send publishes at most [MaxBatch] messages in order, and waits for the broker. It gives the verdicts on the first of
// them, as [Job].Settled has those, and an error if there are fewer verdicts than messages.
func (s Sender) Send(ctx context.Context, messages []*Message) (verdicts []error, err error) {
	defer s.watchdog.Stop()
	for len(messages) > 0 && err == nil {
		isNative := messages[0].native != nil
		alike := slices.IndexFunc(messages, func(m *Message) bool { return (m.native != nil) != isNative })
		if alike < 0 {
			alike = len(messages)
		}
		send := s.sendPlain
		if isNative {
			send = s.sendNative
		}
		var more []error
		more, err = send(ctx, messages[:alike])
		verdicts, messages = append(verdicts, more...), messages[alike:]
	}
	return verdicts, err
}

func (s Sender) sendPlain(ctx context.Context, messages []*Message) (verdicts []error, err error) {
	b := &batch{run: s.run}
	for i := 0; i < len(messages) && err == nil; i++ {
		messages[i].frameSize = s.connection.Config.FrameSize
		err = b.forward(ctx, flight{Message: messages[i]})
	}
	broken := b.awaitVerdicts(b.out)
	if broker.IsAMQP(broken, amqp.PreconditionFailed) {
		broken = b.resendSingly()
	}
	for _, f := range b.sent {
		if f.verdict() != nil && broken != nil {
			break
		}
		verdicts = append(verdicts, f.verdict())
	}
	return verdicts, cmp.Or(broken, err)
}

func (s Sender) sendNative(ctx context.Context, messages []*Message) (verdicts []error, err error) {
	if s.natives.session == nil {
		if s.natives.session, err = s.w.DialAMQP10(ctx, s.vhost, "rmqtopo mover"); err != nil {
			return nil, err
		}
	}
	ctx, cancel := context.WithTimeoutCause(ctx, stallTimeout, ErrStalled)
	defer cancel()
	b := &nativeBatch{run: s.run, senders: map[string]*amqp10.Sender{}}
	for _, m := range messages {
		f := &nativeFlight{Message: m}
		if err := b.send(ctx, f); err != nil {
			return nil, err
		}
		b.flights = append(b.flights, f)
	}
	if err := b.closeSenders(ctx); err != nil {
		return nil, s.natives.session.Explain(ctx, err)
	}
	for _, f := range b.flights {
		verdicts = append(verdicts, f.verdict)
	}
	return verdicts, nil
}
