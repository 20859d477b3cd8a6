package dlq

import (
	"encoding/base64"
	"fmt"
	"maps"
	"math"
	"time"
	"unicode/utf8"

	amqp "github.com/rabbitmq/amqp091-go"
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
}

func newArchive(d *amqp.Delivery) *Archive {
	properties := amqp.Table{
		"content_type": d.ContentType, "content_encoding": d.ContentEncoding, "delivery_mode": d.DeliveryMode,
		"priority": d.Priority, "correlation_id": d.CorrelationId, "reply_to": d.ReplyTo, "expiration": d.Expiration,
		"message_id": d.MessageId, "type": d.Type, "user_id": d.UserId, "app_id": d.AppId,
	}
	maps.DeleteFunc(properties, func(_ string, value any) bool { return value == "" || value == uint8(0) })
	if !d.Timestamp.IsZero() {
		properties["timestamp"] = d.Timestamp
	}
	properties["headers"] = d.Headers

	archive := &Archive{Exchange: firstExchange(d.Exchange, d.Headers), Key: d.RoutingKey, Body: string(d.Body), BodyEncoding: "utf-8"}
	archive.Properties, archive.PropertyTypes = archiveValue(properties)
	if !utf8.Valid(d.Body) {
		archive.Body, archive.BodyEncoding = base64.StdEncoding.EncodeToString(d.Body), "base64"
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
		return fmt.Sprintf("%de-%d", value.Value, value.Scale), "decimal"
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

func finite(value float64) bool { return !math.IsNaN(value) && !math.IsInf(value, 0) }
