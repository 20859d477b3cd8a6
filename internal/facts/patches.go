package facts

import (
	"fmt"
	"strings"
)

// Patch is one release of a series.
type Patch struct{ Major, Minor, Number int }

// A PatchFeature is a way in which the broker behaves since a patch release. It has the first such
// release of each series, oldest first. Every series after the last has it throughout.
type PatchFeature []Patch

// In reports whether the release behaves so. A series without a patch number stands for its newest release.
func (f PatchFeature) In(release Release) bool {
	first, listed := f.firstIn(release)
	if !listed {
		last := f[len(f)-1]
		return release.AtLeast(last.Major, last.Minor)
	}
	number, known := release.Patch()
	return !known || number >= first.Number
}

// DependsOnPatch reports whether the release has no patch number, and only some of its series behave so.
func (f PatchFeature) DependsOnPatch(release Release) bool {
	first, listed := f.firstIn(release)
	_, known := release.Patch()
	return listed && !known && first.Number > 0
}

func (f PatchFeature) firstIn(release Release) (first Patch, listed bool) {
	for _, patch := range f {
		if release.AtLeast(patch.Major, patch.Minor) && !release.AtLeast(patch.Major, patch.Minor+1) {
			return patch, true
		}
	}
	return Patch{}, false
}

// String reads "4.2.8 and 4.3.2".
func (f PatchFeature) String() string {
	names := make([]string, len(f))
	for i, patch := range f {
		names[i] = fmt.Sprintf("%d.%d.%d", patch.Major, patch.Minor, patch.Number)
	}
	return strings.Join(names, " and ")
}

// The limits that patch releases brought.
const (
	// MaxHashWeight is the highest key of a binding on a consistent-hash exchange; see [HashWeightLimited].
	MaxHashWeight = 10_000
	// MaxPatternBytes is the longest pattern of a policy or a permission; see [PatternLengthLimited].
	MaxPatternBytes = 1024
	// MaxHashWords is the most # words in a topic binding; see [HashWordsLimited].
	MaxHashWords = 2
)

var (
	// HashWeightLimited is that a weight over [MaxHashWeight] is refused.
	HashWeightLimited = PatchFeature{{4, 2, 6}}
	// PatternLengthLimited is that a pattern over [MaxPatternBytes] is refused.
	PatternLengthLimited = PatchFeature{{4, 2, 8}, {4, 3, 2}}
	// HashWordsLimited is that a topic binding with more than [MaxHashWords] is refused.
	HashWordsLimited = PatchFeature{{4, 3, 5}}

	// DeliveryLimitMustBeInteger is that any other value gives the default limit. Before, it is compared with
	// the count as it is, so a fraction works and no count ever exceeds a text.
	DeliveryLimitMustBeInteger = PatchFeature{{4, 2, 5}}
	// FilterSizeOnlyOnStreams is that other queues refuse x-stream-filter-size-bytes.
	FilterSizeOnlyOnStreams = PatchFeature{{4, 2, 7}, {4, 3, 1}}
	// DelayedRetryInPolicies is that a policy may have the keys of [DelayedRetry].
	DelayedRetryInPolicies = PatchFeature{{4, 3, 1}}
	// ConsumerTimeoutsChecked is that a declaration checks the two consumer timeouts, and only a quorum queue takes them.
	ConsumerTimeoutsChecked = PatchFeature{{4, 3, 2}}

	// ShovelArgumentsChecked is that a shovel's queue and consumer arguments are checked by value. Before, they are
	// checked by name, and a bad value shows only when the shovel uses it.
	ShovelArgumentsChecked = PatchFeature{{4, 2, 5}}
	// AMQP10ShovelConsumerArguments is that a shovel takes src-consumer-args over AMQP 1.0 too.
	AMQP10ShovelConsumerArguments = PatchFeature{{4, 3, 3}}
	// ShovelLifetime is that a shovel can be told to delete itself after some time.
	ShovelLifetime = PatchFeature{{4, 3, 5}}
	// TopicVariablesQuoted is that a topic permission reads the value of {username} and {vhost} as plain text.
	TopicVariablesQuoted = PatchFeature{{4, 2, 4}}
)
