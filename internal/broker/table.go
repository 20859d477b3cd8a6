package broker

import (
	"fmt"
	"math"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/topology"
)

// ToAMQP converts a table for sending. Integers stay 64 bits wide, as over HTTP.
func ToAMQP(table topology.Table) amqp.Table {
	if table == nil {
		return nil
	}
	converted := make(amqp.Table, len(table))
	for name, value := range table {
		converted[name] = toAMQPValue(value)
	}
	return converted
}

func toAMQPValue(value any) any {
	switch value := value.(type) {
	case topology.Table:
		return ToAMQP(value)
	case []any:
		return models(value, toAMQPValue)
	case int:
		return int64(value) // the library would cut it to 32 bits
	}
	return value
}

// FromAMQP converts a received table. It loses what a [topology.Table] cannot hold: integer
// widths, bytes (to text), timestamps (to seconds) and decimals (to floats). So a message
// that is passed on must keep its own table.
func FromAMQP(table amqp.Table) topology.Table {
	if table == nil {
		return nil
	}
	converted := make(topology.Table, len(table))
	for name, value := range table {
		converted[name] = fromAMQPValue(value)
	}
	return converted
}

func fromAMQPValue(value any) any {
	switch value := value.(type) {
	case nil, string, bool, int64, float64:
		return value
	case amqp.Table:
		return FromAMQP(value)
	case []any:
		return models(value, fromAMQPValue)
	case []byte:
		return string(value)
	case int:
		return int64(value)
	case int8:
		return int64(value)
	case int16:
		return int64(value)
	case int32:
		return int64(value)
	case uint8:
		return int64(value)
	case uint16:
		return int64(value)
	case uint32:
		return int64(value)
	case float32:
		return float64(value)
	case time.Time:
		return value.Unix()
	case amqp.Decimal:
		return float64(value.Value) / math.Pow10(int(value.Scale))
	}
	return fmt.Sprint(value)
}
