package mover

import (
	"context"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/broker"
)

// isForeign reports whether the broker would refuse that user_id from us. It asks by publishing a
// message that goes nowhere, once, since AMQP may have an account whose tags cannot be read.
func (r *run) isForeign(ctx context.Context, userID string) (bool, error) {
	if userID == "" || userID == r.w.AMQPUsername() {
		return false, nil
	}
	if r.impersonator == nil {
		allowed, err := r.tryUserID(ctx, userID)
		if err != nil {
			return false, err
		}
		r.impersonator = &allowed
	}
	return !*r.impersonator, nil
}

func (r *run) tryUserID(ctx context.Context, userID string) (allowed bool, err error) {
	probe, err := newPublisher(r.connection, r.InletPrefix)
	if err != nil {
		return false, err
	}
	defer probe.channel.Close()
	exchange := ProbeName(r.InletPrefix)
	if err := declareInlet(probe.channel, exchange); err != nil {
		return false, err
	}
	defer deleteExchanges(r.connection, exchange)
	receipt, err := probe.channel.PublishWithDeferredConfirmWithContext(ctx, exchange, "", false, false, amqp.Publishing{UserId: userID})
	if err != nil {
		return false, err
	}
	if receipt.Wait() {
		return true, nil
	}
	_, err = probe.takeReturns()
	if broker.IsAMQP(err, amqp.PreconditionFailed) {
		return false, nil
	}
	return false, err
}
