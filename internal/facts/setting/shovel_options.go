package setting

import (
	"maps"
	"reflect"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/facts"
)

const sourceConsumerArguments = "src-consumer-args"

// ShovelOptions gives the keys that the release takes in a shovel with that value's protocols,
// other than those that say where its ends are. A check is nil where any value may do.
func ShovelOptions(value map[string]any, release facts.Release) map[string]Check {
	protocols := []string{AMQP091, AMQP10}
	if facts.LocalShovels.In(release) {
		protocols = append(protocols, Local)
	}
	options := map[string]Check{
		AckMode: isAckMode, ReconnectDelay: isNumber, Source.Key(DeleteAfter): isDeleteAfter,
		"dest-add-forward-headers": isBoolean, "dest-add-timestamp-header": isBoolean,
	}
	for _, side := range []ShovelSide{Source, Destination} {
		options[side.Key(EndProtocol)] = OneOf(protocols...)
		protocol := side.ProtocolIn(value)
		maps.Copy(options, optionsByProtocol[side][protocol])
		if protocol != AMQP10 {
			options[side.Key(EndQueueArgs)] = queueArgumentNames(release)
		}
		if facts.PredeclaredShovelEnds.In(release) && (protocol != AMQP10 || facts.ShovelConsumerName.In(release)) {
			options[side.Key(EndPredeclared)] = isBoolean
		}
	}
	addLaterShovelOptions(options, Source.ProtocolIn(value) == AMQP10, release)
	return options
}

func addLaterShovelOptions(options map[string]Check, fromAMQP10 bool, release facts.Release) {
	if facts.InternalShovels.In(release) {
		options["internal"] = isBoolean
		options["internal_owner"] = nil
	}
	if facts.ShovelConsumerName.In(release) {
		options["src-consumer-name"] = IsText
	}
	if facts.ShovelLifetime.In(release) {
		options["src-delete-after-duration"] = integerIn(1, facts.MaxTTLMillis/1000)
	}
	if fromAMQP10 && facts.AMQP10ShovelConsumerArguments.In(release) {
		options[sourceConsumerArguments] = nil
	}
}

var optionsByProtocol = map[ShovelSide]map[string]map[string]Check{
	Source: {
		AMQP091: {sourceConsumerArguments: nil, "src-prefetch-count": isNumber, "prefetch-count": isNumber, DeleteAfter: isDeleteAfter},
		AMQP10:  {"src-address": IsText, "src-prefetch-count": isNumber},
		Local:   {sourceConsumerArguments: nil},
	},
	Destination: {
		AMQP091: {"add-forward-headers": isBoolean, "add-timestamp-header": isBoolean, "dest-publish-properties": areProperties, PublishProperties: areProperties},
		AMQP10:  {"dest-address": IsText, "dest-application-properties": nil, "dest-message-annotations": nil, "dest-properties": nil},
	},
}

func isDeleteAfter(value any) (wanted, fix string) {
	wanted, fix = notNegative(value)
	if wanted == "" || value == "never" || value == "queue-length" {
		return "", ""
	}
	return "never, queue-length or a whole number from 0", fix
}

var areProperties = eachEntry(func(name string) Check {
	switch name {
	case "delivery_mode", "priority", "timestamp":
		return isNumber
	case "content_type", "content_encoding", "correlation_id", "reply_to", "expiration", "message_id", "type", "user_id", "app_id", "cluster_id":
		return IsText
	}
	return isAbsent("remove it: a shovel can set only a message's basic properties, such as delivery_mode")
})

// ShovelArgumentValues gives the options that hold arguments, each with the check of their values.
func ShovelArgumentValues(release facts.Release) map[string]Check {
	rows := In(release)
	ofQueue := eachEntry(func(name string) Check {
		if key := KeyOf(name); key != name && isCheckedInDeclaration(rows.Get(key)) {
			return rows.Get(key).Range
		}
		return nil
	})
	ofConsumer := eachEntry(func(name string) Check { return map[string]Check{"x-priority": anyInteger}[name] })
	return map[string]Check{Source.Key(EndQueueArgs): ofQueue, Destination.Key(EndQueueArgs): ofQueue, sourceConsumerArguments: ofConsumer}
}

func isCheckedInDeclaration(row *Setting) bool {
	return row.AsArgument|row.UncheckedArgument != 0 && row.Range != nil && row.Key != masterLocator
}

// queueArgumentNames is nil for a release that takes any. Earlier ones refuse what a declaration
// does not check, and their check of two more arguments crashes.
func queueArgumentNames(release facts.Release) Check {
	if facts.ShovelArgumentsChecked.In(release) {
		return nil
	}
	rows := In(release)
	return eachEntry(func(name string) Check {
		key := KeyOf(name)
		if name == facts.QueueTypeArgument || key != name && isCheckedInDeclaration(rows.Get(key)) && key != DeadLetterRoutingKey && key != MaxAge {
			return nil
		}
		return isAbsent("declare the queue in the file, or give it that by a policy")
	})
}

func isAbsent(fix string) Check {
	return func(any) (string, string) { return "left out", fix }
}

// eachEntry checks the entries of a table, each with what checkOf gives for its name.
func eachEntry(checkOf func(name string) Check) Check {
	return func(value any) (wanted, fix string) {
		entries := entriesOf(value)
		for _, name := range slices.Sorted(maps.Keys(entries)) {
			check := checkOf(name)
			if check == nil {
				continue
			}
			if wanted, fix := check(entries[name]); wanted != "" {
				return "a table in which " + name + " is " + wanted, fix
			}
		}
		return "", ""
	}
}

// entriesOf is nil for a value that is no table. The type of a table is in a package that imports this one.
func entriesOf(value any) map[string]any {
	plain := reflect.TypeFor[map[string]any]()
	if value == nil || !reflect.TypeOf(value).ConvertibleTo(plain) {
		return nil
	}
	entries, _ := reflect.TypeAssert[map[string]any](reflect.ValueOf(value).Convert(plain))
	return entries
}
