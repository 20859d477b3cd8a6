package dlq

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/broker/mover"
	"github.com/rmqtopo/rmqtopo/internal/broker/verbatim"
	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
)

// message undoes newArchive. The archive must have been decoded with numbers as [json.Number].
// Without overAMQP10, a message from that protocol is what the other fields show of it.
func (a *Archive) message(overAMQP10 bool) (*mover.Message, error) {
	m := &mover.Message{}
	if a.AMQP10 != nil && overAMQP10 {
		m = mover.FromAMQP10(a.AMQP10)
	} else if err := a.fill(&m.Publishing); err != nil {
		return nil, err
	}
	m.Exchange, m.Key = a.Exchange, a.Key
	if a.RawKey != nil {
		m.Key = string(a.RawKey)
	}
	if len(m.Key) > facts.MaxNameBytes {
		return nil, fmt.Errorf("routing_key is over %d bytes", facts.MaxNameBytes)
	}
	return m, nil
}

func (a *Archive) fill(m *amqp.Publishing) (err error) {
	switch a.BodyEncoding {
	case textEncoding:
		m.Body = []byte(a.Body)
	case base64Encoding:
		if m.Body, err = base64.StdEncoding.DecodeString(a.Body); err != nil {
			return fmt.Errorf("body: %w", err)
		}
	default:
		return fmt.Errorf("body_encoding must be %s or %s", textEncoding, base64Encoding)
	}
	value, err := restoreValue(a.Properties, a.PropertyTypes)
	properties, isTable := value.(amqp.Table)
	if err != nil || !isTable {
		return fmt.Errorf("properties: %w", cmp.Or(err, errMismatch))
	}
	for name, property := range properties {
		if !setProperty(m, name, property) {
			return fmt.Errorf("properties: a message has no %s with that type and size", display.Name(name))
		}
	}
	if m.Expiration != "" && expirationMillis(m.Expiration) == nil {
		return errors.New("properties: the broker takes only a number of milliseconds as expiration")
	}
	if a.Withheld != nil && !verbatim.Wrap(m, a.Withheld) {
		return errors.New("encoded_properties is damaged")
	}
	return nil
}

func setProperty(m *amqp.Publishing, name string, value any) (fits bool) {
	texts := map[string]*string{
		"content_type": &m.ContentType, "content_encoding": &m.ContentEncoding, "correlation_id": &m.CorrelationId, "reply_to": &m.ReplyTo,
		"expiration": &m.Expiration, "message_id": &m.MessageId, "type": &m.Type, "user_id": &m.UserId, "app_id": &m.AppId,
	}
	switch name {
	case "headers":
		m.Headers, fits = value.(amqp.Table)
	case "delivery_mode":
		m.DeliveryMode, fits = value.(uint8)
	case "priority":
		m.Priority, fits = value.(uint8)
	case "timestamp":
		m.Timestamp, fits = value.(time.Time)
	default:
		text, isText := value.(string)
		fits = isText && texts[name] != nil && len(text) <= facts.MaxNameBytes
		if fits {
			*texts[name] = text
		}
	}
	return fits
}

var errMismatch = errors.New("the value does not fit its entry in property_types")

// restoreValue undoes archiveValue.
func restoreValue(plain, kind any) (any, error) {
	switch kind := kind.(type) {
	case map[string]any:
		return restoreTable(plain, kind)
	case []any:
		items, isList := plain.([]any)
		if !isList || len(items) != len(kind) {
			return nil, errMismatch
		}
		values := make([]any, len(items))
		for i, item := range items {
			var err error
			if values[i], err = restoreValue(item, kind[i]); err != nil {
				return nil, err
			}
		}
		return values, nil
	case string:
		return restoreScalar(plain, kind)
	}
	return nil, errMismatch
}

func restoreTable(plain any, kinds map[string]any) (amqp.Table, error) {
	fields, isTable := plain.(map[string]any)
	if !isTable {
		return nil, errMismatch
	}
	table := make(amqp.Table, len(fields))
	for name, field := range fields {
		value, err := restoreValue(field, kinds[name])
		if err != nil {
			return nil, fmt.Errorf("%s: %w", display.Name(name), err)
		}
		table[name] = value
	}
	return table, nil
}

// scalarReaders are by the name of a type.
var scalarReaders = map[string]func(text string) (any, error){
	"string":       func(text string) (any, error) { return text, nil },
	"bool":         func(text string) (any, error) { return strconv.ParseBool(text) },
	"bytes_base64": func(text string) (any, error) { return base64.StdEncoding.DecodeString(text) },
	"float64":      func(text string) (any, error) { return strconv.ParseFloat(text, 64) },
	"int8":         readInteger[int8],
	"uint8":        readInteger[uint8],
	"int16":        readInteger[int16],
	"uint16":       readInteger[uint16],
	"int32":        readInteger[int32],
	"uint32":       readInteger[uint32],
	"int64":        readInteger[int64],
	"string_base64": func(text string) (any, error) {
		raw, err := base64.StdEncoding.DecodeString(text)
		return string(raw), err
	},
	"float32": func(text string) (any, error) {
		number, err := strconv.ParseFloat(text, 32)
		return float32(number), err
	},
	"timestamp": func(text string) (any, error) {
		seconds, err := strconv.ParseInt(text, 10, 64)
		return time.Unix(seconds, 0), err
	},
	"decimal": func(text string) (any, error) {
		var decimal amqp.Decimal
		_, err := fmt.Sscanf(text, decimalForm, &decimal.Value, &decimal.Scale)
		return decimal, err
	},
}

func readInteger[T int8 | uint8 | int16 | uint16 | int32 | uint32 | int64](text string) (any, error) {
	number, err := strconv.ParseInt(text, 10, 64)
	if err == nil && int64(T(number)) != number {
		err = errMismatch
	}
	return T(number), err
}

func restoreScalar(plain any, kind string) (any, error) {
	switch plain.(type) {
	case nil:
		if kind == "void" {
			return nil, nil
		}
	case string, bool, json.Number:
		if read := scalarReaders[kind]; read != nil {
			if value, err := read(fmt.Sprint(plain)); err == nil {
				return value, nil
			}
		}
	}
	return nil, errMismatch
}
