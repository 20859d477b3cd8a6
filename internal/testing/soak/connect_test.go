package soak

import (
	"context"
	"errors"
	"fmt"
	"time"

	amqp10 "github.com/Azure/go-amqp"
	amqp "github.com/rabbitmq/amqp091-go"
)

func (p *play) dial(vhost string) (*amqp.Connection, error) {
	return amqp.DialConfig(p.broker.AMQPURL, amqp.Config{Vhost: vhost, Heartbeat: time.Minute})
}

// hangUp has a deadline, since a broker with an alarm does not read what a publisher sends.
func hangUp(connection *amqp.Connection) {
	_ = connection.CloseDeadline(time.Now().Add(10 * time.Second))
}

func startConsuming(connection *amqp.Connection, queue string, prefetch int) (<-chan amqp.Delivery, error) {
	channel, err := connection.Channel()
	if err != nil {
		return nil, err
	}
	if err := channel.Qos(prefetch, 0, false); err != nil {
		return nil, err
	}
	return channel.Consume(queue, "", false, false, false, false, nil)
}

func (p *play) dialAMQP10(ctx context.Context) (*amqp10.Conn, *amqp10.Session, error) {
	connection, err := amqp10.Dial(ctx, p.broker.AMQPURL, &amqp10.ConnOptions{HostName: "vhost:" + p.vhost})
	if err != nil {
		return nil, nil, err
	}
	session, err := connection.NewSession(ctx, nil)
	if err != nil {
		return nil, nil, errors.Join(err, connection.Close())
	}
	return connection, session, nil
}

// sleep reports whether the whole time passed before the context ended.
func sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-time.After(duration):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

// await polls seldom, as many rounds wait at once.
func await(ctx context.Context, what string, patience time.Duration, condition func() bool) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for !condition() {
		if !sleep(ctx, 500*time.Millisecond) {
			return fmt.Errorf("gave up waiting until %s", what)
		}
	}
	return nil
}
