package dlq

import (
	"encoding/base64"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"
	"unicode/utf8"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/broker/mover"
	"github.com/rmqtopo/rmqtopo/internal/broker/verbatim"
)

// Archive is everything that is needed to publish a message again.
type Archive struct {
	// Exchange and Key are those with which it reached this queue.
	Exchange string `json:"exchange"`
	Key      string `json:"routing_key"`
	// Properties include the headers. PropertyTypes has the same shape, with the AMQP type
	// of each value, which JSON alone would lose.
	Properties    any `json:"properties"`
	PropertyTypes any `json:"property_types"`
	// Body is text, or base64 if it is not UTF-8, as BodyEncoding says.
	Body         string `json:"body"`
	BodyEncoding string `json:"body_encoding"`
	// RawKey is set only for a key that is not UTF-8.
	RawKey []byte `json:"routing_key_base64,omitempty"`
	// Withheld has, in their AMQP 0-9-1 encoding, the properties and headers that the fields above cannot hold exactly.
	Withheld []byte `json:"encoded_properties,omitempty"`
	// AMQP10 is the whole of a message from that protocol, of which the other fields then show only part.
	AMQP10 []byte `json:"amqp10,omitempty"`
}

func newArchive(m *mover.Message) *Archive {
	properties := amqp.Table{
		"content_type": m.ContentType, "content_encoding": m.ContentEncoding, "delivery_mode": m.DeliveryMode,
		"priority": m.Priority, "correlation_id": m.CorrelationId, "reply_to": m.ReplyTo, "expiration": m.Expiration,
		"message_id": m.MessageId, "type": m.Type, "user_id": m.UserId, "app_id": m.AppId,
	}
	maps.DeleteFunc(properties, func(_ string, value any) bool { return value == "" || value == uint8(0) })
	if !m.Timestamp.IsZero() {
		properties["timestamp"] = m.Timestamp
	}
	archive := &Archive{Exchange: m.Exchange, Key: m.Key, AMQP10: m.AMQP10()}
	properties["headers"], archive.Withheld = verbatim.Unwrap(m.Headers)
	archive.Properties, archive.PropertyTypes = archiveValue(properties)
	if body := m.Content(); utf8.Valid(body) {
		archive.Body, archive.BodyEncoding = string(body), textEncoding
	} else {
		archive.Body, archive.BodyEncoding = base64.StdEncoding.EncodeToString(body), base64Encoding
	}
	if !utf8.ValidString(m.Key) {
		archive.RawKey = []byte(m.Key)
	}
	return archive
}

// archiveValue gives an AMQP value in a form that JSON holds exactly, and its type.
func archiveValue(value any) (plain, kind any) {
	switch value := value.(type) {
	case amqp.Table:
		values, kinds := make(map[string]any, len(value)), make(map[string]any, len(value))
		for name, field := range value {
			values[name], kinds[name] = archiveValue(field)
		}
		return values, kinds
	case []any:
		values, kinds := make([]any, len(value)), make([]any, len(value))
		for i, item := range value {
			values[i], kinds[i] = archiveValue(item)
		}
		return values, kinds
	case nil:
		return nil, "void"
	case string:
		if !utf8.ValidString(value) {
			return []byte(value), "string_base64"
		}
	case []byte:
		return value, "bytes_base64"
	case time.Time:
		return value.Unix(), "timestamp"
	case amqp.Decimal:
		return decimalText(value), "decimal"
	case float32:
		if !finite(float64(value)) {
			return fmt.Sprint(value), "float32"
		}
	case float64:
		if !finite(value) {
			return fmt.Sprint(value), "float64"
		}
	}
	return value, fmt.Sprintf("%T", value)
}

const textEncoding, base64Encoding = "utf-8", "base64"

const decimalForm = "%de-%d"

func decimalText(value amqp.Decimal) string {
	return fmt.Sprintf(decimalForm, value.Value, value.Scale)
}

// hasOnlyTextNames is false if a table in the value has a name that JSON would change.
func hasOnlyTextNames(value any) bool {
	switch value := value.(type) {
	case amqp.Table:
		for name, field := range value {
			if !utf8.ValidString(name) || !hasOnlyTextNames(field) {
				return false
			}
		}
	case []any:
		return !slices.ContainsFunc(value, func(item any) bool { return !hasOnlyTextNames(item) })
	}
	return true
}

func finite(value float64) bool { return !math.IsNaN(value) && !math.IsInf(value, 0) }
