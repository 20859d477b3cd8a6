package topology

import (
	"maps"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/setting"
)

var deliveryLimitArgument = setting.Argument(setting.DeliveryLimit)

// BrokerArguments returns a new table of the arguments that declare the queue on that version.
func (q *Queue) BrokerArguments(version Version) Table {
	arguments := make(Table, len(q.Arguments)+2)
	maps.Copy(arguments, q.Arguments)
	arguments[facts.QueueTypeArgument] = string(q.Type)
	if q.UnlimitedDeliveries {
		arguments[deliveryLimitArgument] = facts.UnlimitedDeliveries(version)
	}
	return arguments
}

// MeansUnlimitedDeliveries reports whether a value of x-delivery-limit satisfies
// `delivery_limit: unlimited` on that version.
func MeansUnlimitedDeliveries(value any, version Version) bool {
	limit, isInteger := value.(int64)
	return isInteger && (limit == facts.HugeDeliveryLimit || limit < 0 && facts.NegativeLimitIsUnlimited.In(version))
}

// SameDeclaration reports whether both queues have the same type, flags and arguments on that version.
// Either spelling satisfies `delivery_limit: unlimited`, so that an upgrade of the broker replaces no queue.
func (q *Queue) SameDeclaration(other *Queue, version Version) bool {
	ours, theirs := q.BrokerArguments(version), other.BrokerArguments(version)
	bothUnlimited := MeansUnlimitedDeliveries(ours[deliveryLimitArgument], version) && MeansUnlimitedDeliveries(theirs[deliveryLimitArgument], version)
	if bothUnlimited && (q.UnlimitedDeliveries || other.UnlimitedDeliveries) {
		theirs[deliveryLimitArgument] = ours[deliveryLimitArgument]
	}
	return q.Durable == other.Durable && q.AutoDelete == other.AutoDelete && ours.Equal(theirs)
}

// ComparesArgument reports whether the broker refuses to declare the queue again with another
// value for the argument, or without it. Other arguments are stored and then ignored.
func (q *Queue) ComparesArgument(name string, version Version) bool {
	row := argumentRow(setting.In(version), name)
	if row.Stricter != nil && row.Stricter.Since.In(version) {
		return row.Stricter.AsArgument.Has(string(q.Type))
	}
	return row.AsArgument.Has(string(q.Type))
}

// argumentRow is empty for a queue argument that is no setting.
func argumentRow(rows setting.Rows, name string) *setting.Setting {
	if key := setting.KeyOf(name); key != name {
		return rows.Get(key)
	}
	return &setting.Setting{}
}
