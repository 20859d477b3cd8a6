package upgrade

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/access"
	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
	"github.com/rmqtopo/rmqtopo/internal/facts/setting"
	"github.com/rmqtopo/rmqtopo/internal/fault"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/topology"
	"github.com/rmqtopo/rmqtopo/validate"
)

// behaviour is something that the broker does in another way to a queue whose settings stay the same.
type behaviour struct {
	// replacedBy is a later feature that has a row of its own. The zero Feature is never gained.
	feature, replacedBy facts.Feature
	severity            validate.Severity
	// key is the setting that it is about, if any.
	key string
	// touches is asked about the queue as it is today.
	touches      func(*topology.QueueSettings) bool
	message, fix string
}

const withoutPriority = "where order matters, publish without a priority"

func (p *pass) behaviours() []behaviour {
	return []behaviour{
		{
			feature: facts.StrictQuorumPriorities, severity: validate.Info, touches: isConsumedQuorum,
			message: "if publishers set a priority, the highest is always delivered first, so a low one can wait for ever",
			fix:     withoutPriority,
		},
		{
			feature: facts.QuorumPriorities, replacedBy: facts.StrictQuorumPriorities, severity: validate.Info, touches: isConsumedQuorum,
			message: "if publishers set a priority, which is ignored today, a high one overtakes the others",
			fix:     withoutPriority,
		},
		{
			feature: facts.PublishedDeathsIgnored, severity: validate.Info,
			touches: p.retriesByPublishing(),
			message: "if a consumer retries by publishing a message there again, its x-death count starts anew each time, and never reaches a maximum",
			fix:     "count attempts in a header of your own, or retry by rejecting",
		},
		{
			feature: facts.ClassicStorageConverted, severity: validate.Info, key: facts.StorageVersionKey,
			touches: func(q *topology.QueueSettings) bool {
				version := given(q, facts.StorageVersionKey)
				return q.Type == topology.Classic && version.Set && version.Value != facts.StorageVersion
			},
			message: "storage version 1 is gone, and the node rewrites the messages before it serves again",
			fix:     "keep the backlog short for the upgrade, or ask for version 2 before it",
		},
		{
			feature: facts.NackIsNoDelivery, severity: validate.Warning, key: setting.DeliveryLimit,
			touches: func(q *topology.QueueSettings) bool {
				return isLimited(q) && q.DeliveryLimit.From.Kind != topology.FromDefault
			},
			message: "basic.nack with requeue no longer counts towards the delivery limit, so a consumer that nacks a failing message gets it for ever",
			fix:     "have consumers requeue with basic.reject, which counts on both versions",
		},
		{
			feature: facts.NackIsNoDelivery, severity: validate.Info,
			touches: func(q *topology.QueueSettings) bool {
				return isLimited(q) && q.DeliveryLimit.From.Kind == topology.FromDefault
			},
			message: "basic.nack with requeue no longer counts towards the default delivery limit, so a consumer that nacks a failing message gets it for ever",
			fix:     "have consumers requeue with basic.reject, which counts on both versions",
		},
		{
			feature: facts.HeadersCountAsBytes, severity: validate.Warning, key: setting.MaxLengthBytes,
			touches: func(q *topology.QueueSettings) bool { return q.Type == topology.Quorum && q.MaxLengthBytes.Set },
			message: "the size limit counts more than the bodies, so it is reached with fewer messages",
			fix:     "raise the limit by what the properties and headers of a full queue take",
		},
		{
			feature: facts.OnlyQuorumConsumersTimeOut, severity: validate.Warning, key: facts.ConsumerTimeoutKey,
			touches: func(q *topology.QueueSettings) bool {
				return q.Type != topology.Quorum && given(q, facts.ConsumerTimeoutKey).Set
			},
			message: "the consumer timeout has no effect, so a consumer that hangs keeps its messages",
			fix:     "use a quorum queue, or give the consumer a time limit of its own",
		},
	}
}

// retriesByPublishing leaves out a wait queue that messages come to by rejection, which the broker goes on counting.
func (p *pass) retriesByPublishing() func(*topology.QueueSettings) bool {
	inRejectionLoop := sync.OnceValue(func() map[string]bool {
		queues := map[string]bool{}
		for _, f := range p.survey().Faults {
			for _, leg := range f.Path {
				queues[leg.Queue.Name] = queues[leg.Queue.Name] || f.Kind == fault.RejectionsRetry
			}
		}
		return queues
	})
	return func(q *topology.QueueSettings) bool {
		return isDelayQueue(q) && onlyWaits(q) && !inRejectionLoop()[q.Name]
	}
}

func isConsumedQuorum(q *topology.QueueSettings) bool {
	return q.Type == topology.Quorum && !onlyWaits(q)
}

func isLimited(q *topology.QueueSettings) bool { return q.DeliveryLimit.Set && !onlyWaits(q) }

// given is the value in effect or, for a setting that is not resolved, the queue's argument before its policies'.
func given(q *topology.QueueSettings, key string) effective.Value {
	if value, found := effective.WithPolicyKeysOfQueue(q)[key]; found {
		return value
	}
	value, found := q.Arguments[setting.Argument(key)]
	return effective.Value{Value: value, Set: found, From: topology.Origin{Pos: q.At("arguments", setting.Argument(key))}}
}

func (p *pass) checkBehaviour() {
	for _, b := range p.behaviours() {
		if p.gains(b.feature) && !p.gains(b.replacedBy) {
			p.checkOneBehaviour(b)
		}
	}
	p.checkTopicPermissions()
}

func (p *pass) checkOneBehaviour(b behaviour) {
	var queues []*topology.QueueSettings
	for _, q := range p.before.Queues {
		if q.External || !b.touches(q) || p.silencedFor(behaviourRule, q) {
			continue
		}
		// An argument that is also refused is one cause, so its refusal tells both.
		i := slices.IndexFunc(p.lint, func(f newFinding) bool { return b.key != "" && f.refuses(object{topology.KindQueue, q.Name}, b.key) })
		if i < 0 {
			queues = append(queues, q)
		} else if !strings.HasSuffix(p.lint[i].Message, b.message) {
			p.lint[i].Message += "; and " + b.message
		}
	}
	if len(queues) == 0 {
		return
	}
	finding := validate.Finding{Severity: b.severity, Fix: b.fix, Message: fmt.Sprintf("%s: on RabbitMQ %s, %s", named(queues), p.To, b.message)}
	if b.key != "" {
		from := given(queues[0], b.key).From
		finding.Pos = from.Pos
		if from.Policy != nil {
			finding.Pos = cmp.Or(from.Pos, from.Policy.At("definition", b.key))
		}
	}
	p.reportQueues(behaviourRule, queues, finding)
}

// checkTopicPermissions finds those that read a name as a pattern today.
func (p *pass) checkTopicPermissions() {
	for _, topic := range p.after.Vhost.TopicPermissions {
		differs := func(pattern string) bool {
			return access.Expanded(pattern, topic.User, p.before) != access.Expanded(pattern, topic.User, p.after)
		}
		if !differs(topic.Write) && !differs(topic.Read) || p.silenced(behaviourRule, &topic.Declaration) {
			continue
		}
		p.report(behaviourRule, validate.Finding{
			Kind: topology.KindTopicPermission, Name: topic.ID(), Pos: topic.Pos, Severity: validate.Info, Unasked: topic.Unasked,
			Message: fmt.Sprintf("%s: on RabbitMQ %s, the name that a variable stands for is plain text, and no longer a pattern that other keys match too",
				display.Object(topology.KindTopicPermission, topic.ID()), p.To),
			Fix: "if the user needs those other keys, write them into the permission",
		})
	}
}
