package dlq

import (
	"fmt"
	"regexp"

	"al.essio.dev/pkg/shellescape"

	"github.com/rmqtopo/rmqtopo/topology"
)

const (
	deliveryLimitArgument = "x-delivery-limit"
	replaceQueueFix       = "write `delivery_limit: unlimited` on the queue and run `rmqtopo apply --migrate`, since no policy can raise an argument"
)

// checkDeliveryLimit refuses a queue in which putting a message back may destroy it.
// How close a message is to the limit shows only once it has been taken.
func checkDeliveryLimit(live *topology.Resolved, q *topology.QueueSettings) error {
	if q.Type != topology.Quorum {
		return nil
	}
	// The broker takes any type here, and would count against a float.
	if value, given := q.Arguments[deliveryLimitArgument]; given {
		if _, whole := value.(int64); !whole {
			return refusal(q, topology.FormatValue(value)+" (argument)", replaceQueueFix)
		}
	}
	possible := possibleSettings(live, q)
	for _, settings := range possible {
		limit := settings.DeliveryLimit
		if !limit.Set {
			continue
		}
		origin := limit.From.String()
		if len(possible) > 1 && limit.From.Kind != topology.FromArgument {
			origin += "; several policies may apply, and the broker is free to choose"
		}
		return refusal(q, fmt.Sprintf("%d (%s)", limit.Value, origin), unlimitedFix(live, settings))
	}
	return nil
}

func refusal(q *topology.QueueSettings, limit, fix string) error {
	return fmt.Errorf("quorum queue %q has a delivery limit of %s, so no message was touched\n"+
		"Each message that is taken and put back counts as a delivery, and one too many removes it.\n"+
		"Make the limit unlimited, and leave it so: %s", q.Name, limit, fix)
}

func unlimitedFix(live *topology.Resolved, q *topology.QueueSettings) string {
	unlimited := (&topology.Queue{Type: topology.Quorum, UnlimitedDeliveries: true}).BrokerArguments(live.Version)[deliveryLimitArgument]
	from := q.DeliveryLimit.From
	switch {
	case from.Kind == topology.FromArgument:
		return replaceQueueFix
	case from.Policy != nil:
		return fmt.Sprintf("set delivery-limit to %d in %s, or have that policy pass over this queue", unlimited, from)
	case q.Policy.Winner != nil:
		return fmt.Sprintf("add `delivery-limit: %d` to policy %q, since only one policy applies to a queue", unlimited, q.Policy.Winner.Name)
	}
	command := shellescape.QuoteCommand([]string{
		"rabbitmqctl", "set_policy", "-p", live.Vhost.Name, "--apply-to", "quorum_queues", "unlimited-" + q.Name,
		"^" + regexp.QuoteMeta(q.Name) + "$", fmt.Sprintf(`{"delivery-limit":%d}`, unlimited),
	})
	return "write `delivery_limit: unlimited` on the queue and run `rmqtopo apply --migrate`, or add a policy:\n  " + command
}
