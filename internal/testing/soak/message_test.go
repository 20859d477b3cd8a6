package soak

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	amqp10 "github.com/Azure/go-amqp"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/topology"
)

type messageKind string

const (
	plain        messageKind = "plain"
	large        messageKind = "large"
	expiresSoon  messageKind = "soon-expiring"
	expiresLate  messageKind = "late-expiring"
	priorityZero messageKind = "priority-0"
	longArray    messageKind = "long-array"
	deepTables   messageKind = "deep-table"
	wideHeader   messageKind = "wide-header"
	withSubject  messageKind = "AMQP 1.0 subject"
	withUUID     messageKind = "AMQP 1.0 UUID"
)

const (
	idHeader    = "id"
	topicHeader = "topic"
	frameMax    = 131_072
)

func (k messageKind) isAMQP10() bool { return k == withSubject || k == withUUID }

// needsHTTP reports whether the AMQP 0-9-1 client cannot send such a message.
func (k messageKind) needsHTTP() bool {
	return k == priorityZero || k == longArray || k == deepTables || k == wideHeader
}

// breaksConsumers reports whether a delivery ends the connection of the AMQP 0-9-1 client.
func (k messageKind) breaksConsumers() bool {
	return k == longArray || k == deepTables || k == wideHeader || k == withUUID
}

func speaksAMQP10(version topology.Version) bool { return !strings.HasPrefix(version.String(), "3.") }

// message is made afresh from its stream and id, so that the ledger need not keep its content.
type message struct {
	*stream
	id string
}

func (m message) body() []byte {
	size := 16
	if m.kind == large {
		size = m.padding
	}
	return append([]byte(m.id+"|"), bytes.Repeat([]byte{0, 0xff, 'r', 'q'}, size/4)...)
}

func idOf(body []byte) string {
	id, _, _ := bytes.Cut(body, []byte("|"))
	return string(id)
}

// properties are those of AMQP 0-9-1, as the management API spells them.
type properties struct {
	MessageID     string     `json:"message_id,omitempty"`
	CorrelationID string     `json:"correlation_id,omitempty"`
	ContentType   string     `json:"content_type,omitempty"`
	ReplyTo       string     `json:"reply_to,omitempty"`
	Type          string     `json:"type,omitempty"`
	AppID         string     `json:"app_id,omitempty"`
	Expiration    string     `json:"expiration,omitempty"`
	Timestamp     int64      `json:"timestamp,omitempty"`
	DeliveryMode  uint8      `json:"delivery_mode,omitempty"`
	Priority      *uint8     `json:"priority,omitempty"`
	Headers       amqp.Table `json:"headers,omitempty"`
}

func (m message) properties() properties {
	p := properties{
		MessageID: m.id, CorrelationID: "re " + m.id, ContentType: "application/octet-stream", ReplyTo: "replies",
		Type: "trial", AppID: "soak", Timestamp: 1_700_000_000, DeliveryMode: amqp.Persistent,
		Headers: amqp.Table{idHeader: m.id, topicHeader: m.to.key, "count": int64(7)},
	}
	switch m.kind {
	case expiresSoon:
		p.Expiration = "4000"
	case expiresLate:
		p.Expiration = strconv.Itoa(longTTL)
		p.Priority = new(uint8(2))
	case priorityZero:
		p.Priority = new(uint8(0))
	case longArray:
		numbers := make([]int, 10_000)
		for i := range numbers {
			numbers[i] = i
		}
		p.Headers["numbers"] = numbers
	case deepTables:
		nested := amqp.Table{"depth": 0}
		for range 40 {
			nested = amqp.Table{"inner": nested}
		}
		p.Headers["nested"] = nested
	case wideHeader:
		p.Headers["padding"] = strings.Repeat("w", m.padding)
	}
	return p
}

func (m message) publishing() amqp.Publishing {
	p := m.properties()
	publishing := amqp.Publishing{
		MessageId: p.MessageID, CorrelationId: p.CorrelationID, ContentType: p.ContentType, ReplyTo: p.ReplyTo,
		Type: p.Type, AppId: p.AppID, Expiration: p.Expiration, Timestamp: time.Unix(p.Timestamp, 0),
		DeliveryMode: p.DeliveryMode, Headers: p.Headers, Body: m.body(),
	}
	if p.Priority != nil {
		publishing.Priority = *p.Priority
	}
	return publishing
}

const traceAnnotation = "x-trace"

func (m message) asAMQP10() *amqp10.Message {
	sum := sha256.Sum256([]byte(m.id))
	uuid := amqp10.UUID(sum[:16])
	sent := amqp10.NewMessage(m.body())
	sent.Header = &amqp10.MessageHeader{Durable: true, Priority: 4}
	sent.Annotations = amqp10.Annotations{traceAnnotation: m.id}
	sent.Properties = &amqp10.MessageProperties{
		MessageID: uuid, CorrelationID: uint64(7), Subject: new("about " + m.id), GroupID: new("group"), GroupSequence: new(uint32(3)),
	}
	sent.ApplicationProperties = amqp.Table{idHeader: m.id, topicHeader: m.to.key}
	if m.kind == withUUID {
		sent.ApplicationProperties["order"] = uuid
	}
	return sent
}

// arrival is a message as one of the three readers got it.
type arrival struct {
	body []byte
	key  string
	// diedIn is the queue that first dead-lettered it, if one did.
	diedIn string
	// Exactly one of these is set.
	properties *properties
	asAMQP10   *amqp10.Message
	// hidesZero marks the reader that cannot tell priority 0 from none.
	hidesZero bool
}

const firstDeathHeader = "x-first-death-queue"

func arrivalWith(body []byte, key string, p properties) arrival {
	diedIn, _ := p.Headers[firstDeathHeader].(string)
	return arrival{body: body, key: key, diedIn: diedIn, properties: &p}
}

func arrivalOfDelivery(d amqp.Delivery) arrival {
	p := properties{
		MessageID: d.MessageId, CorrelationID: d.CorrelationId, ContentType: d.ContentType, ReplyTo: d.ReplyTo,
		Type: d.Type, AppID: d.AppId, Expiration: d.Expiration, Timestamp: d.Timestamp.Unix(),
		DeliveryMode: d.DeliveryMode, Headers: d.Headers,
	}
	if d.Priority > 0 {
		p.Priority = &d.Priority
	}
	a := arrivalWith(d.Body, d.RoutingKey, p)
	a.hidesZero = true
	return a
}

func arrivalOfAMQP10(m *amqp10.Message) arrival {
	key, _ := m.Annotations["x-routing-key"].(string)
	diedIn, _ := m.Annotations[firstDeathHeader].(string)
	return arrival{body: m.GetData(), key: key, diedIn: diedIn, asAMQP10: m}
}

// changes names what differs between the message and what arrived in the queue, as far as the
// reader's protocol shows it.
func (m message) changes(got arrival, queue string) []string {
	want, have := fields{}, fields{}
	switch {
	case got.asAMQP10 != nil && m.kind.isAMQP10():
		want, have = fieldsOfAMQP10(m.asAMQP10()), fieldsOfAMQP10(got.asAMQP10)
	case got.asAMQP10 != nil:
		want.addHeaders(m.properties().Headers)
		have.addHeaders(got.asAMQP10.ApplicationProperties)
	case !m.kind.isAMQP10():
		sent := m.properties()
		if got.hidesZero && m.kind == priorityZero {
			sent.Priority = nil
		}
		if queue == deadQueue && got.diedIn != "" {
			sent.Expiration = ""
		}
		want, have = fieldsOf(sent), fieldsOf(*got.properties)
	}
	// A link or a dead-letter route may give a message another key.
	deadLettered := got.diedIn != "" && (queue == deadQueue || m.to.exchange == jobExchange || inLoop(m.to.key))
	if !m.to.far && queue != farQueue && !deadLettered && !isTemporary(queue) {
		want["key"], have["key"] = m.to.key, got.key
		if m.to.exchange == "" && got.key == renamedForm(m.to.key) {
			want["key"] = got.key
		}
	}
	var changed []string
	if !bytes.Equal(got.body, m.body()) {
		changed = append(changed, "the body differs")
	}
	names := maps.Clone(want)
	maps.Copy(names, have)
	for _, name := range sortedNames(names) {
		if want[name] != have[name] {
			changed = append(changed, fmt.Sprintf("%s was %.40q and is %.40q", name, want[name], have[name]))
		}
	}
	return changed
}

// fields are the parts of a message, as text by name.
type fields map[string]string

// brokerHeaders begin the names of the headers that the broker writes by itself.
var brokerHeaders = []string{"x-death", "x-first-death-", "x-last-death-", "x-delivery-count", "x-acquired-count", "x-received-from"}

func (f fields) addHeaders(headers amqp.Table) {
	for name, value := range headers {
		if !slices.ContainsFunc(brokerHeaders, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
			f["header "+name] = string(must(json.Marshal(value)))
		}
	}
}

// addStruct adds the members of a struct that are set.
func addStruct[T any](f fields, value T) {
	var members map[string]json.RawMessage
	if err := json.Unmarshal(must(json.Marshal(value)), &members); err != nil {
		panic(err)
	}
	for name, member := range members {
		if string(member) != "null" {
			f[name] = string(member)
		}
	}
}

func fieldsOf(p properties) fields {
	f := fields{}
	f.addHeaders(p.Headers)
	p.Headers = nil
	addStruct(f, p)
	return f
}

func fieldsOfAMQP10(m *amqp10.Message) fields {
	f := fields{traceAnnotation: fmt.Sprint(m.Annotations[traceAnnotation])}
	f.addHeaders(m.ApplicationProperties)
	addStruct(f, m.Properties)
	if m.Header != nil {
		f["header"] = fmt.Sprintf("durable %t, priority %d", m.Header.Durable, m.Header.Priority)
	}
	return f
}

// isTemporary reports whether the object is one of the tool's own.
func isTemporary(name string) bool { return strings.HasPrefix(name, "rmqtopo.") }
