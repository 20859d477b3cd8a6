package facts

import (
	"math"
	"strings"
)

// The headers that hold further routing keys. The broker removes BCC before it delivers the message.
const (
	CC  = "CC"
	BCC = "BCC"
)

// KeyHeaders lists them in the order in which the broker reads them.
func KeyHeaders() []string { return []string{CC, BCC} }

// KeysIn returns the routing keys in one of [KeyHeaders]. The broker skips entries that are not
// strings, and refuses a publish in which the header is not valid, that is, not an array.
func KeysIn(headers map[string]any, name string) (keys []string, valid bool) {
	value, present := headers[name]
	entries, isArray := value.([]any)
	for _, entry := range entries {
		if key, isText := entry.(string); isText {
			keys = append(keys, key)
		}
	}
	return keys, isArray || !present
}

// ExtraKeys returns the routing keys that a message has besides its own.
func ExtraKeys(headers map[string]any) []string {
	cc, _ := KeysIn(headers, CC)
	bcc, _ := KeysIn(headers, BCC)
	return append(cc, bcc...)
}

// DeathsHeader lists a message's deaths, newest first.
const DeathsHeader = "x-death"

// The reasons for which the broker dead-letters a message.
const (
	Rejected      = "rejected"
	Expired       = "expired"
	MaxLength     = "maxlen"
	DeliveryLimit = "delivery_limit"
)

// A DeathMark is a set of three headers that describe one death. Unlike [DeathsHeader], they hold
// plain text, so a headers exchange can route on them.
type DeathMark string

// The marks, as the prefixes of their headers.
const (
	FirstDeath DeathMark = "x-first-death-"
	LastDeath  DeathMark = "x-last-death-"
)

func (m DeathMark) headers() (queue, reason, exchange string) {
	return string(m) + "queue", string(m) + "reason", string(m) + "exchange"
}

// Write sets the mark's headers. The exchange is the one through which the message had reached the queue.
func (m DeathMark) Write(headers map[string]any, queue, reason, exchange string) {
	queueHeader, reasonHeader, exchangeHeader := m.headers()
	headers[queueHeader] = queue
	headers[reasonHeader] = reason
	headers[exchangeHeader] = exchange
}

// Read gives "" for a header that is missing.
func (m DeathMark) Read(headers map[string]any) (queue, reason, exchange string) {
	queueHeader, reasonHeader, exchangeHeader := m.headers()
	queue, _ = headers[queueHeader].(string)
	reason, _ = headers[reasonHeader].(string)
	exchange, _ = headers[exchangeHeader].(string)
	return queue, reason, exchange
}

// Remove deletes the mark's headers.
func (m DeathMark) Remove(headers map[string]any) {
	queueHeader, reasonHeader, exchangeHeader := m.headers()
	delete(headers, queueHeader)
	delete(headers, reasonHeader)
	delete(headers, exchangeHeader)
}

// IsDeathMark reports whether a header is part of either mark.
func IsDeathMark(name string) bool {
	return strings.HasPrefix(name, string(FirstDeath)) || strings.HasPrefix(name, string(LastDeath))
}

// IsDeathHeader reports whether a header is one that the broker writes when it dead-letters a message.
func IsDeathHeader(name string) bool { return name == DeathsHeader || IsDeathMark(name) }

// IsPublishStamp reports whether the broker's message interceptors may write a header anew at each publish.
func IsPublishStamp(name string) bool {
	return name == "timestamp_in_ms" || name == "x-routed-by" || name == "x-opt-rabbitmq-received-time"
}

const (
	// DelayHeader holds the milliseconds for which a delayed exchange keeps a message back.
	DelayHeader = "x-delay"
	// MaxDelayMillis is the longest that the plugin's timer can run. It ignores a longer delay.
	MaxDelayMillis = math.MaxUint32
)
