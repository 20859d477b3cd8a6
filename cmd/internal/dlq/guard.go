package dlq

import (
	"fmt"
	"strings"

	"github.com/rmqtopo/rmqtopo/cmd/internal/paste"
	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
	"github.com/rmqtopo/rmqtopo/internal/facts/setting"
	"github.com/rmqtopo/rmqtopo/topology"
)

const replaceQueueFix = "write `delivery_limit: unlimited` on the queue and run `rmqtopo apply --migrate`, since no policy can raise an argument"

// deliveryLimit makes it unsafe to put a message back: how close that is to the limit shows
// only once it has been taken.
type deliveryLimit struct {
	queue string
	// requeues is how many a new message survives.
	requeues int64
	// text has the value and its origin, and fix says how to lift it.
	text, fix string
}

// findDeliveryLimit gives the lowest limit that the queue may have, or nil.
func findDeliveryLimit(live *topology.Resolved, q *topology.QueueSettings) *deliveryLimit {
	if q.Type != topology.Quorum {
		return nil
	}
	// The broker takes any type here, and would count against a float.
	if value, given := q.Arguments[setting.Argument(setting.DeliveryLimit)]; given {
		if _, whole := value.(int64); !whole {
			return &deliveryLimit{q.Name, 0, topology.FormatValue(value) + " (argument)", replaceQueueFix}
		}
	}
	limits := effective.LimitsOf(q, live.Version)
	limit := limits.DeliveryLimit
	if !limit.Set {
		return nil
	}
	origin := limit.From.String()
	if limits.Uncertain && limit.From.Kind != topology.FromArgument {
		origin += "; " + effective.TieNote
	}
	return &deliveryLimit{q.Name, limit.Value, fmt.Sprintf("%d (%s)", limit.Value, origin), unlimitedFix(live, q, limit.From)}
}

// refuse says in harm what the command would have done.
func (l *deliveryLimit) refuse(harm string) error {
	return fmt.Errorf("quorum queue %q has a delivery limit of %s, so no message was touched\n%s\n%s", l.queue, l.text, harm, l.advice())
}

// refusePutBack is for what takes messages only to put them back.
func (l *deliveryLimit) refusePutBack(what string) error {
	harm := what + " puts messages back. Each time counts as a delivery, and one too many removes the message."
	if l.requeues > 0 {
		harm += "\nA replay without --dry-run, --reason and --from puts none back, and is allowed."
	}
	return l.refuse(harm)
}

func (l *deliveryLimit) advice() string { return "Make the limit unlimited, and leave it so: " + l.fix }

// checkReplay allows a replay that takes messages only to send them.
func (l *deliveryLimit) checkReplay(options ReplayOptions) error {
	switch {
	case l == nil:
		return nil
	case options.DryRun:
		return l.refusePutBack("A dry run")
	case len(options.Reasons)+len(options.From) > 0:
		return l.refusePutBack("A filter")
	case l.requeues < 1:
		return l.refuse("A crash or a lost connection would remove the messages that the replay has in hand.")
	}
	return nil
}

func unlimitedFix(live *topology.Resolved, q *topology.QueueSettings, from topology.Origin) string {
	unlimited := facts.UnlimitedDeliveries(live.Version)
	switch from.Kind {
	case topology.FromArgument:
		return replaceQueueFix
	case topology.FromOperatorPolicy:
		return fmt.Sprintf("have %s pass over this queue, since no policy can raise an operator's limit", from)
	}
	policy := effective.DedicatedPolicy(topology.KindQueue, q.Name, q.Policy, topology.Table{setting.DeliveryLimit: unlimited}, live.Vhost.Policies)
	if policy == nil {
		return fmt.Sprintf("give the queue a policy of its own with delivery-limit %d, above those that are tied for it, and with the keys that it is meant to have", unlimited)
	}
	return "this policy is for that queue alone, and keeps its other settings. Add it to the file:\n  " +
		strings.Join(paste.PolicyYAML(policy), "\n  ") + "\nor set it on the broker:\n  " + paste.PolicyCommand(live.Vhost.Name, policy)
}
