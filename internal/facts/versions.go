package facts

import "fmt"

// Release is a version of RabbitMQ.
type Release interface {
	AtLeast(major, minor int) bool
	Patch() (number int, known bool)
}

// Series is all the releases with one major and minor number.
type Series struct{ Major, Minor int }

func (s Series) String() string { return fmt.Sprintf("%d.%d", s.Major, s.Minor) }

// supported are the series whose rules are known, oldest first.
var supported = []Series{{3, 13}, {4, 0}, {4, 1}, {4, 2}, {4, 3}}

// SupportedSeries names the series whose rules are known, oldest first.
func SupportedSeries() []string {
	names := make([]string, len(supported))
	for i, series := range supported {
		names[i] = series.String()
	}
	return names
}

// SupportedRange reads "3.13 to 4.3".
func SupportedRange() string {
	return fmt.Sprintf("%s to %s", supported[0], supported[len(supported)-1])
}

// IsSupported reports whether the rules of the release are known.
func IsSupported(release Release) bool {
	return release.AtLeast(supported[0].Major, supported[0].Minor) && !IsNewerThanKnown(release)
}

// IsNewerThanKnown reports whether the release came after the last series whose rules are known. It is held to those.
func IsNewerThanKnown(release Release) bool {
	newest := supported[len(supported)-1]
	return release.AtLeast(newest.Major, newest.Minor+1)
}

// A Feature is a way in which the broker behaves from some series on.
// What a version does with a setting is in that setting's row of the table instead.
type Feature Series

// In reports whether the release behaves so.
func (f Feature) In(release Release) bool { return release.AtLeast(f.Major, f.Minor) }

// String names the first series that has the feature.
func (f Feature) String() string { return Series(f).String() }

var (
	// NativeAMQP10 is that the broker speaks AMQP 1.0 itself, and stores such messages in their own form.
	NativeAMQP10 = Feature{4, 0}
	// MirroringRemoved is that a policy with an ha-* key is refused.
	MirroringRemoved = Feature{4, 0}
	// DeliveryLimitByDefault is that a quorum queue has [DefaultDeliveryLimit] unless it states another.
	DeliveryLimitByDefault = Feature{4, 0}
	// NegativeLimitIsUnlimited is that a negative delivery limit means no limit.
	NegativeLimitIsUnlimited = Feature{4, 0}
	// QuorumPriorities is that a quorum queue reads a message's priority.
	QuorumPriorities = Feature{4, 0}
	// PublishedDeathsIgnored is that an x-death header which comes with a publish is not counted on from.
	PublishedDeathsIgnored = Feature{4, 0}
	// DeletionAlwaysCancels is that a consumer of a deleted quorum queue is cancelled at once. Before, the broker looks
	// again 30 ms later, and subscribes it to any quorum queue that has the name by then. It is sent nothing from there.
	DeletionAlwaysCancels = Feature{4, 0}
	// PredeclaredShovelEnds is that a shovel can be told not to declare its queues.
	PredeclaredShovelEnds = Feature{4, 0}

	// StrictTopicPermissions is that they cover CC and BCC keys.
	StrictTopicPermissions = Feature{4, 2}
	// LocalShovels is that a shovel can move messages inside the broker, by the protocol local.
	LocalShovels = Feature{4, 2}
	// InternalShovels is that a shovel can be marked as another object's own.
	InternalShovels = Feature{4, 2}
	// KhepriByDefault is that a new broker keeps its topology in Khepri, where a binding is written whole or not at all.
	KhepriByDefault = Feature{4, 2}

	// DelayedRetry is that a quorum queue can hold back a message that was requeued.
	DelayedRetry = Feature{4, 3}
	// NackIsNoDelivery is that basic.nack with requeue does not count towards a delivery limit.
	NackIsNoDelivery = Feature{4, 3}
	// ExpiryByPriority is that a quorum queue expires messages at the head of each priority.
	ExpiryByPriority = Feature{4, 3}
	// HeadersCountAsBytes is that a quorum queue's limit in bytes covers more than the bodies.
	HeadersCountAsBytes = Feature{4, 3}
	// DelayedPluginRemoved is that the delayed-message plugin has no storage to run on.
	DelayedPluginRemoved = Feature{4, 3}
	// ShovelConsumerName is that a shovel can name its consumer, and be told not to declare an AMQP 1.0 end.
	ShovelConsumerName = Feature{4, 3}
	// TransientQueuesRefused is that a queue must be durable or exclusive, unless the broker is configured otherwise.
	TransientQueuesRefused = Feature{4, 3}
)

// The lines of rabbitmq.conf that permit what a release denies by default.
const (
	PermitTransientQueues = "deprecated_features.permit.transient_nonexcl_queues = true"
	PermitMasterLocator   = "deprecated_features.permit.queue_master_locator = true"
)
