package topology

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/rmqtopo/rmqtopo/internal/text/suggest"
	"github.com/rmqtopo/rmqtopo/internal/text/units"
)

// typeSet is a set of queue types.
type typeSet uint8

const (
	onClassic typeSet = 1 << iota
	onQuorum
	onStream
	onAll = onClassic | onQuorum | onStream
)

var typeBits = map[QueueType]typeSet{Classic: onClassic, Quorum: onQuorum, Stream: onStream}

func (s typeSet) has(queueType QueueType) bool { return s&typeBits[queueType] != 0 }

func (s typeSet) String() string {
	var names []string
	for _, name := range queueTypes {
		if s.has(QueueType(name)) {
			names = append(names, name)
		}
	}
	return strings.Join(names, " or ")
}

// A valueCheck says what the broker wants if it refuses the value, and else returns "".
type valueCheck func(value any) (wanted, fix string)

// brokerKey is what one version does with a setting, which is named as in a policy.
// As a queue argument the name has x- before it.
type brokerKey struct {
	// argument are the types that take it as an argument. If any does, the others refuse it.
	argument typeSet
	// policy are the types that a policy with it can match. If none, it is not a policy key.
	policy typeSet
	// operator says that an operator policy may have it.
	operator bool
	check    valueCheck
	// policyCheck replaces check in a policy.
	policyCheck valueCheck
}

const tenYearsMillis = 315_360_000_000

var catalogs sync.Map // Version to its catalog

// catalog lists the settings of a version, with those of well-known plugins. It must not be changed.
func catalog(v Version) map[string]brokerKey {
	kept, found := catalogs.Load(v)
	if !found {
		kept, _ = catalogs.LoadOrStore(v, newCatalog(v))
	}
	keys, _ := kept.(map[string]brokerKey)
	return keys
}

func newCatalog(v Version) map[string]brokerKey {
	const notStream = onClassic | onQuorum
	count, positive := integerIn(0, math.MaxInt64), integerIn(1, math.MaxInt64)
	keys := map[string]brokerKey{
		"message-ttl":             {notStream, notStream, true, integerIn(0, tenYearsMillis), count},
		"expires":                 {notStream, notStream, true, integerIn(1, tenYearsMillis), positive},
		"max-length":              {notStream, notStream, true, count, nil},
		"max-length-bytes":        {onAll, onAll, true, count, nil},
		"overflow":                {notStream, notStream, true, oneOf(overflowModes...), nil},
		"dead-letter-exchange":    {notStream, notStream, false, isText, nil},
		"dead-letter-routing-key": {notStream, notStream, false, isText, nil},
		"dead-letter-strategy":    {onQuorum, onQuorum, false, oneOf(deadLetterStrategies...), nil},
		"delivery-limit":          {onQuorum, onQuorum, true, nil, integerIn(math.MinInt64, math.MaxInt64)},
		"single-active-consumer":  {notStream, 0, false, isBoolean, nil},
		"max-priority":            {onClassic, 0, false, integerIn(0, math.MaxUint8), nil},
		"consumer-timeout":        {0, onAll, false, count, nil},
		"alternate-exchange":      {0, onAll, false, isText, nil},

		"queue-mode":                {onClassic, onClassic, false, oneOf("default", "lazy"), nil},
		"queue-version":             {onClassic, onAll, true, integerIn(1, 2), nil},
		"queue-master-locator":      {onClassic, onClassic, true, nil, oneOf("min-masters", "client-local", "random", "balanced", "least-leaders")},
		"queue-leader-locator":      {onAll, onAll, false, oneOf("client-local", "balanced", "random", "least-leaders"), nil},
		"max-in-memory-length":      {onQuorum, onQuorum, true, count, nil},
		"max-in-memory-bytes":       {onQuorum, onQuorum, true, count, nil},
		"quorum-initial-group-size": {onQuorum, 0, false, positive, nil},
		"target-group-size":         {0, onQuorum, true, positive, nil},

		"max-age":                       {onStream, onStream, false, isMaxAge, nil},
		"initial-cluster-size":          {onStream, onStream, false, positive, count},
		"stream-max-segment-size-bytes": {onStream, onStream, false, integerIn(0, 3_000_000_000), nil},
		"stream-filter-size-bytes":      {0, onAll, false, integerIn(16, math.MaxUint8), nil},
	}
	for _, name := range pluginPolicyKeys {
		keys[name] = brokerKey{policy: onAll}
	}
	edit := func(name string, change func(*brokerKey)) {
		key := keys[name]
		change(&key)
		keys[name] = key
	}
	// Mirroring is gone from 4.0, but a policy that still has its keys was meant for classic queues.
	for _, name := range mirroringKeys {
		keys[name] = brokerKey{policy: onClassic, operator: slices.Contains(mirroringKeys[:3], name)}
	}
	if !v.AtLeast(4, 0) {
		edit("ha-mode", func(k *brokerKey) { k.check = oneOf("all", "exactly", "nodes") })
		edit("ha-sync-mode", func(k *brokerKey) { k.check = oneOf("manual", "automatic") })
		edit("delivery-limit", func(k *brokerKey) { k.policyCheck = count })
		edit("queue-leader-locator", func(k *brokerKey) { k.argument, k.policy = onQuorum|onStream, onQuorum|onStream })
		edit("queue-master-locator", func(k *brokerKey) {
			k.operator, k.check, k.policyCheck = false, oneOf("min-masters", "client-local", "random"), nil
		})
	}
	if v.AtLeast(4, 3) {
		edit("queue-version", func(k *brokerKey) { k.check, k.policyCheck = integerIn(2, 2), k.check })
		edit("consumer-timeout", func(k *brokerKey) { k.argument = onQuorum })
		edit("stream-filter-size-bytes", func(k *brokerKey) { k.argument = onStream })
		keys["consumer-disconnected-timeout"] = brokerKey{onQuorum, onAll, false, count, nil}
		for _, name := range []string{"delayed-retry-type", "delayed-retry-min", "delayed-retry-max"} {
			keys[name] = brokerKey{argument: onQuorum, policy: onAll, operator: true}
		}
	}
	return keys
}

// ComparesArgument reports whether the broker refuses to declare the queue again with another
// value for the argument, or without it. Other arguments are stored and then ignored.
func (q *Queue) ComparesArgument(name string, version Version) bool {
	key, prefixed := strings.CutPrefix(name, "x-")
	return prefixed && catalog(version)[key].argument.has(q.Type)
}

var (
	// mirroringKeys starts with the three that an operator policy may have.
	mirroringKeys    = []string{"ha-mode", "ha-params", "ha-sync-mode", "ha-sync-batch-size", "ha-promote-on-shutdown", "ha-promote-on-failure"}
	pluginPolicyKeys = []string{
		"federation-upstream", "federation-upstream-set", "federation-upstream-pattern", "shards-per-node", "routing-key",
		"x-message-deduplication", "x-cache-size", "x-cache-ttl", "x-cache-persistence", "remote-dc-replicate",
	}
)

func integerIn(lowest, highest int64) valueCheck {
	return func(value any) (wanted, fix string) {
		number, isInteger := value.(int64)
		switch {
		case !isInteger:
			return "a whole number", integerFix(value)
		case number < lowest:
			return fmt.Sprintf("at least %d", lowest), "raise it, or leave the setting out"
		case number > highest:
			return fmt.Sprintf("at most %d", highest), "lower it, or leave the setting out"
		}
		return "", ""
	}
}

func integerFix(value any) string {
	if text, isText := value.(string); isText {
		if _, err := units.ParseInteger(text); err == nil {
			return "remove the quotes"
		}
		if millis, err := units.ParseDuration(text); err == nil {
			return fmt.Sprintf("the broker's own keys take no units: write %d", millis)
		}
		if bytes, err := units.ParseSize(text); err == nil {
			return fmt.Sprintf("the broker's own keys take no units: write %d", bytes)
		}
	}
	return "write plain digits"
}

func oneOf(choices ...string) valueCheck {
	return func(value any) (wanted, fix string) {
		if text, _ := value.(string); !slices.Contains(choices, text) {
			return "one of " + strings.Join(choices, ", "), suggest.OrList(text, choices)
		}
		return "", ""
	}
}

func isText(value any) (wanted, fix string) {
	if _, ok := value.(string); !ok {
		return "text", "put it in quotes"
	}
	return "", ""
}

func isBoolean(value any) (wanted, fix string) {
	if _, ok := value.(bool); !ok {
		return "true or false", "write true or false, without quotes"
	}
	return "", ""
}

func isMaxAge(value any) (wanted, fix string) {
	text, _ := value.(string)
	if _, ok := units.ParseMaxAge(text); !ok {
		return "a positive number and one of Y, M, D, h, m, s", "write it as in 7D or 12h; letter case matters"
	}
	return "", ""
}
