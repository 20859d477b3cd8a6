package migrate

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
	"github.com/rmqtopo/rmqtopo/internal/hazard"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/internal/text/units"
	"github.com/rmqtopo/rmqtopo/topology"
)

// queueReplacement is a queue on either side of its migration.
type queueReplacement struct {
	*Checker
	before, after *topology.QueueSettings
	name          string
	// limits are those of the new form, and backlog counts the messages that must move.
	limits   effective.Limits
	backlog  int64
	override queueOverride
	hold     hold
}

// impossibleQueueChecks rule a migration out altogether, so nothing else is then worth saying.
var impossibleQueueChecks = []hazard.Check[queueReplacement]{
	{Type: hazard.Stream, Find: queueReplacement.findStream},
	{Type: hazard.AutoDelete, Find: queueReplacement.findAutoDelete},
}

var queueChecks = []hazard.Check[queueReplacement]{
	{Type: hazard.Alarm, Find: queueReplacement.findAlarm},
	{Type: hazard.Consumers, Find: queueReplacement.findConsumers},
	{Type: hazard.Uncounted, Find: queueReplacement.findMissingCount},
	{Type: hazard.BacklogOverLimit, Find: queueReplacement.findExcess},
	{Type: hazard.BacklogBytes, Find: queueReplacement.findByteLimit},
	{Type: hazard.BacklogExpires, Find: queueReplacement.findExpiry},
	{Type: hazard.DeadLettersStranded, Find: queueReplacement.findLostDeadLetterExchange},
	{Type: hazard.TTLRestarts, Find: queueReplacement.findTTL},
	{Type: hazard.DefaultExchangePublisher, Find: queueReplacement.findPublishersToHeld},
	{Type: hazard.HeldStill, Find: queueReplacement.findHeld},
	{Type: hazard.DefaultExchangeDeadLetters, Find: queueReplacement.findDeadLettersByName},
	{Type: hazard.OperatorPolicy, Find: queueReplacement.findOperatorLimits},
	{Type: hazard.PolicyTie, Find: queueReplacement.findTie},
	{Type: hazard.NeedsPolicymaker, Find: queueReplacement.findMissingTag},
	{Type: hazard.MessagesConverted, Find: queueReplacement.findOtherProtocols},
}

var keptNameChecks = []hazard.Check[queueReplacement]{
	{Type: hazard.DefaultExchangePublisher, Find: queueReplacement.findPublishersByName},
	{Type: hazard.UndeclaredPublishers, Find: queueReplacement.findUndeclaredPublishers},
}

var renameChecks = []hazard.Check[queueReplacement]{
	{Type: hazard.OldNameInUse, Find: queueReplacement.findUsesOfOldName},
}

// Queue returns the hazards of replacing a queue with its form in [Evidence.After], or of renaming it.
func (c *Checker) Queue(name string) []hazard.Hazard {
	if !c.replaces(name) {
		return nil // There is at most an unfinished migration to clear up, which nothing should stop.
	}
	q := c.replacement(c.live.Queue(name), c.successorOf(name))
	if found := hazard.Run(impossibleQueueChecks, q); len(found) > 0 {
		return found
	}
	q.hold = c.holdOf(c.feedersOf(name))
	renames, byName := c.Renames[name] != "", keptNameChecks
	if renames {
		byName = renameChecks
	}
	found := slices.Concat(hazard.Run(slices.Concat(queueChecks, byName), q), hazard.Run(bindingChecks, movedBindings{c.live, q.before.Bindings}))
	if renames && !c.Allowed.DisconnectClients { // the plan does not offer a fence, which would not save the old name
		return found
	}
	return append(found, hazard.Run(fenceChecks, c)...)
}

func (c *Checker) replacement(before, after *topology.QueueSettings) queueReplacement {
	version := c.live.Version
	return queueReplacement{
		Checker: c, before: before, after: after, name: before.Name,
		limits: effective.LimitsOf(after, version), backlog: c.Counts[before.Name].Messages, override: queueOverrideFor(before, version),
	}
}

func (c *Checker) successorOf(name string) *topology.QueueSettings {
	return c.After.Queue(cmp.Or(c.Renames[name], name))
}

// replaces reports whether the queue gets another form or another name.
func (c *Checker) replaces(name string) bool {
	before, after := c.live.Queue(name), c.successorOf(name)
	return before != nil && after != nil && (after.Name != name || !before.SameDeclaration(after.Queue, c.live.Version))
}

func (c *Checker) isResumed(queue string) bool {
	_, resumed := c.resumed[object{topology.KindQueue, queue}]
	return resumed
}

func (q queueReplacement) findStream(r *hazard.Report) {
	if q.before.Type == topology.Stream {
		r.Block("a stream cannot be migrated, as its offsets and history would not survive; declare a new one under another name")
	}
}

func (q queueReplacement) findAutoDelete(r *hazard.Report) {
	if q.before.AutoDelete {
		r.Block("an auto-delete queue cannot be migrated, as it goes with its messages when a consumer leaves; drain it and stop its consumers, so that the broker deletes it, then apply")
	}
}

// findAlarm lets an unfinished migration go on, which can at least put the routing back.
func (q queueReplacement) findAlarm(r *hazard.Report) {
	if q.Alarm != nil && !q.isResumed(q.name) {
		r.Block("%v, so the backlog could not be moved; clear the alarm first", q.Alarm)
	}
}

func (q queueReplacement) findConsumers(r *hazard.Report) {
	// After a kill the statistics still show our own consumer. The migration looks for itself.
	if q.isResumed(q.name) {
		return
	}
	consumers, counted := q.Consumers[q.name]
	switch unacked := q.Counts[q.name].Unacked; {
	case consumers > 0:
		r.Block("its %s will be cancelled, and must subscribe again", display.Count(consumers, "consumer"))
	case unacked > 0:
		r.Block("a client holds %s unacknowledged, which the migration would have to wait for", display.Count(unacked, "message"))
	case !counted:
		r.Warn("the broker lists no consumers without its metrics collector; apply counts them, and needs %s if there are any", hazard.CancelConsumersFlag)
	}
}

func (q queueReplacement) findMissingCount(r *hazard.Report) {
	if counts, asked := q.Counts[q.name]; asked && !counts.Known && !q.isResumed(q.name) {
		r.Block("the broker gives no message count for it, as when its node is down; bring that back, or try again")
	}
}

func (q queueReplacement) findExcess(r *hazard.Report) {
	if err := overLimit(q.limits, q.backlog, q.Bytes[q.name]); err != nil && q.backlog > 0 {
		r.Block("%v; let consumers drain it, or raise the limit", err)
	}
}

func (q queueReplacement) findByteLimit(r *hazard.Report) {
	if limit := q.limits.MaxBytes; limit.Set && q.backlog > 0 && overLimit(q.limits, q.backlog, q.Bytes[q.name]) == nil {
		r.Warn("the backlog is measured before it moves, and the migration is called off if it is over %s", units.FormatSize(limit.Value))
	}
}

// overLimit says how a backlog of that many messages and bytes is too much for the new queue, if it is.
func overLimit(limits effective.Limits, messages, bytes int64) error {
	const text = "its backlog of %s is over the new limit of %s%s"
	if limit := limits.MaxLength; limit.Set && messages > limit.Value {
		return fmt.Errorf(text, display.Count(messages, "message"), display.Number(limit.Value), limits.Caveat(limit))
	}
	if limit := limits.MaxBytes; limit.Set && bytes > limit.Value {
		return fmt.Errorf(text, display.Count(bytes, "byte"), units.FormatSize(limit.Value), limits.Caveat(limit))
	}
	return nil
}

func (q queueReplacement) discardsOnArrival() bool {
	return q.limits.MessageTTL.Set && q.limits.MessageTTL.Value == 0 && q.limits.LacksDeadLetterExchange
}

func (q queueReplacement) findExpiry(r *hazard.Report) {
	if q.backlog == 0 {
		return
	}
	messages, expires := display.Count(q.backlog, "message"), q.limits.Expires
	if slices.ContainsFunc(effective.Possible(q.before, q.live.Version), func(was *topology.QueueSettings) bool { return effective.Tightened(was.Expires, expires) }) {
		r.BlockLoss(q.name, "the new queue is deleted with its %s once it has been unused for %s%s", messages, units.FormatDuration(expires.Value), q.limits.Caveat(expires))
	}
	if q.discardsOnArrival() {
		r.BlockLoss(q.name, "the new TTL of 0%s would discard its %s", q.limits.Caveat(q.limits.MessageTTL), messages)
	}
}

func (q queueReplacement) findTTL(r *hazard.Report) {
	if ttl := q.limits.MessageTTL; ttl.Set && q.backlog > 0 && !q.discardsOnArrival() {
		r.Warn("the TTL of %s starts anew for its %s", units.FormatDuration(ttl.Value), display.Count(q.backlog, "message"))
	}
}

func (q queueReplacement) holdingQueues() []*topology.Queue {
	return partsOf(topology.KindQueue, q.name).holdingQueues(q.before.Queue, q.after.Queue)
}

func (q queueReplacement) findOperatorLimits(r *hazard.Report) {
	version := q.live.Version
	for _, operatorPolicies := range [][]*topology.Policy{q.live.Vhost.OperatorPolicies, q.After.Vhost.OperatorPolicies} {
		policies := effective.NewPolicies(version, nil, operatorPolicies)
		for _, holding := range q.holdingQueues() {
			for _, possible := range effective.Possible(policies.Queue(holding), version) {
				if effective.LimitsOf(possible, version).CouldDiscard() {
					r.Block("operator policy %s could discard messages from the holding queues; make its pattern exclude names that start with %q",
						display.Name(possible.OperatorPolicy.Winner.Name), facts.OwnPrefix)
					return
				}
			}
		}
	}
}

func (q queueReplacement) findTie(r *hazard.Report) {
	if q.override.catches && q.override.undecided {
		refuseTie(r, q.before.Policy)
	}
}

func (q queueReplacement) findMissingTag(r *hazard.Report) {
	if !q.mayWritePolicies() && anyPolicyMatches(q.holdingQueues(), q.After.Vhost.Policies, q.live.Version) {
		q.requirePolicymaker(r, "keeps the vhost's policies off the holding queues")
	}
	if q.override.catches {
		q.requirePolicymaker(r, "catches messages at the queue's delivery limit")
	}
}

func anyPolicyMatches(queues []*topology.Queue, policies []*topology.Policy, version topology.Version) bool {
	set := topology.NewPolicySet(policies, version)
	return slices.ContainsFunc(queues, func(q *topology.Queue) bool { return effective.MayHavePolicy(set.ForQueue(q)) })
}

func (q queueReplacement) findOtherProtocols(r *hazard.Report) {
	mayLook := q.override.limitLeft(q.mayWritePolicies()) == nil
	for _, protocol := range q.Protocols {
		switch {
		case !broker.NamesAMQP10(protocol):
			r.Warn("%s clients are connected; their messages move as AMQP 0-9-1, which drops the properties that it has no place for", display.Text(protocol))
		case facts.NativeAMQP10.In(q.live.Version) && !mayLook:
			r.Warn("AMQP 1.0 clients are connected, and the queue's delivery limit cannot be lifted to look for their messages; " +
				"those in the backlog move as AMQP 0-9-1, without subject, group-sequence, typed ids and the like")
		}
	}
}

// findLostDeadLetterExchange also covers a policy that does not match a queue's new name or type.
func (q queueReplacement) findLostDeadLetterExchange(r *hazard.Report) {
	had := !effective.LimitsOf(q.before, q.live.Version).LacksDeadLetterExchange
	if had && q.limits.LacksDeadLetterExchange && q.limits.MessageTTL.Set && q.backlog > 0 {
		r.BlockLoss(q.name, "it loses its dead-letter exchange, from %s, so those of its %s that expire would be discarded",
			q.before.DeadLetterExchange.From, display.Count(q.backlog, "message"))
	}
}
