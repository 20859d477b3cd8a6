package mover

import (
	"bytes"
	"maps"
	"math"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/broker/spool"
	"github.com/rmqtopo/rmqtopo/internal/broker/verbatim"
	"github.com/rmqtopo/rmqtopo/internal/facts"
)

// UserIDHeader takes the user_id of a message that the account may not publish with it.
const UserIDHeader = facts.OwnHeaderPrefix + "user-id"

// Message is one message on its way.
type Message struct {
	amqp.Publishing
	// Exchange and Key are those that it was delivered with, and that it is published with.
	Exchange, Key string
	// Queue, once set, replaces Exchange: the message goes to that queue alone, through a
	// private fanout exchange, which keeps its key and makes a CC header inert.
	Queue string
	// ByName has it go to Queue through the default exchange, and so with that name as its key. That is
	// passed over if it has a CC header or travels over AMQP 1.0, or if the account may not write there.
	ByName bool
	// Drop, once set, has the message acknowledged and not sent. It must be safe elsewhere, or named for deletion.
	Drop bool

	Redelivered bool
	// Returns is how often a quorum queue has had it back, and huge if that is not known.
	Returns int64
	// ForeignUser is true if its user_id is another user's, and this account lacks the
	// impersonator tag. Sending it then moves the user_id to [UserIDHeader].
	ForeignUser bool
	// Trimmed is set when it is sent without headers that the broker or a move had added,
	// as it did not fit with them.
	Trimmed bool
	// Converted is set on a message from AMQP 0-9-1 that goes over AMQP 1.0, as it had no delivery
	// left to be taken again. That drops its headers that are tables or arrays.
	Converted bool

	frameSize int
	// native is set for a message that travels over AMQP 1.0. Publishing then shows only part of it.
	native *verbatim.Message10
	// stored is set for a body that is in memory only while it is routed or published.
	stored *spool.Body
}

// FromAMQP10 reads what [Message.AMQP10] gave.
func FromAMQP10(encoded []byte) *Message {
	native := verbatim.ParseMessage10([][]byte{encoded})
	m := FromDelivery(native.Delivery())
	m.native = native
	return m
}

// AMQP10 is the whole message in that protocol's encoding. It is nil unless the message travels over it.
func (m *Message) AMQP10() []byte {
	if m.native == nil {
		return nil
	}
	return m.native.Encode(&m.Publishing)
}

// Content is the body as its publisher gave it.
func (m *Message) Content() []byte {
	if m.native == nil {
		return m.Body
	}
	return m.native.Content()
}

func (m *Message) withBody(use func() error) (err error) {
	if m.stored == nil || m.Body != nil {
		return use()
	}
	if m.Body, err = m.stored.Load(); err != nil {
		return err
	}
	defer func() { m.Body = nil }()
	return use()
}

func (m *Message) bodySize() int {
	if m.stored != nil {
		return m.stored.Size
	}
	return len(m.Body)
}

// returnCountHeaders are added by a quorum queue to a message that it has had back. They are not the publisher's.
var returnCountHeaders = []string{"x-delivery-count", "x-acquired-count"}

func (r *run) newMessage(d *amqp.Delivery) *Message {
	m := FromDelivery(d)
	m.frameSize = r.connection.Config.FrameSize
	return m
}

// FromDelivery takes over the delivery's headers.
func FromDelivery(d *amqp.Delivery) *Message {
	m := &Message{
		Exchange: d.Exchange, Key: d.RoutingKey, Redelivered: d.Redelivered,
		Publishing: amqp.Publishing{
			Headers: d.Headers, ContentType: d.ContentType, ContentEncoding: d.ContentEncoding,
			DeliveryMode: d.DeliveryMode, Priority: d.Priority, CorrelationId: d.CorrelationId,
			ReplyTo: d.ReplyTo, Expiration: d.Expiration, MessageId: d.MessageId, Timestamp: d.Timestamp,
			Type: d.Type, UserId: d.UserId, AppId: d.AppId, Body: d.Body,
		},
	}
	for _, header := range returnCountHeaders {
		count, _ := m.Headers[header].(int64)
		m.Returns = max(m.Returns, count)
		delete(m.Headers, header)
	}
	if m.Redelivered && m.Returns == 0 {
		m.Returns = math.MaxInt32
	}
	return m
}

// SetHeader sets a header, also on a message that has none. One that travels over AMQP 1.0
// takes only text and int64, under a name that starts with x-.
func (m *Message) SetHeader(name string, value any) {
	if m.Headers == nil {
		m.Headers = amqp.Table{}
	}
	m.Headers[name] = value
}

func (m *Message) clone() *Message {
	clone := *m
	clone.Headers = maps.Clone(m.Headers)
	return &clone
}

// Fits reports whether the broker takes the message's headers. AMQP 0-9-1 has one frame for them,
// and the broker delivers what it has added to them whether or not that fits.
func (m *Message) Fits() bool {
	return m.native != nil || verbatim.PropertiesSize(&m.Publishing) <= m.frameSize
}

// dispensable are the starts of the names of headers that no publisher wrote, least useful first.
var dispensable = []string{string(facts.LastDeath), string(facts.FirstDeath), facts.OwnHeaderPrefix, facts.DeathsHeader}

// makeSendable changes what the broker would refuse. It is false if that is not enough.
func (m *Message) makeSendable() bool {
	if m.ForeignUser && m.UserId != "" {
		m.SetHeader(UserIDHeader, m.UserId)
		m.UserId = ""
	}
	for _, prefix := range dispensable {
		if m.Fits() {
			return true
		}
		m.Trimmed = true
		maps.DeleteFunc(m.Headers, func(name string, _ any) bool { return strings.HasPrefix(name, prefix) && name != UserIDHeader })
	}
	return m.Fits()
}

func (m *Message) mayHaveBody(body []byte) bool {
	return m.bodySize() == len(body) && (m.stored != nil || bytes.Equal(m.Body, body))
}
