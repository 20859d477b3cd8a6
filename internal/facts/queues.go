package facts

import "math"

const (
	// MaxTTLMillis is ten years, the most that the broker accepts as a TTL, an expiry or a message's expiration.
	MaxTTLMillis = 315_360_000_000
	// MaxPriority is the highest priority of a message, and the most levels that a queue can have.
	MaxPriority = math.MaxUint8

	// DefaultDeliveryLimit is that of a quorum queue that states none; see [DeliveryLimitByDefault].
	DefaultDeliveryLimit = 20
	// HugeDeliveryLimit stands for "unlimited" where a negative limit kills a message at its first requeue.
	HugeDeliveryLimit = int64(math.MaxInt32)

	// QueueTypeArgument is the argument that states a queue's type.
	QueueTypeArgument = "x-queue-type"
)

// The queue types.
const (
	Classic = "classic"
	Quorum  = "quorum"
	Stream  = "stream"

	// DefaultQueueType is that of a vhost that states none.
	DefaultQueueType = Classic
)

// TakesDefaultQueueType reports whether a queue that is declared without a type gets its vhost's default.
// The others are classic, as no other type can serve them.
func TakesDefaultQueueType(durable, autoDelete bool) bool { return durable && !autoDelete }

// UnlimitedDeliveries is the delivery limit that means no limit in that release.
func UnlimitedDeliveries(release Release) int64 {
	if NegativeLimitIsUnlimited.In(release) {
		return -1
	}
	return HugeDeliveryLimit
}
