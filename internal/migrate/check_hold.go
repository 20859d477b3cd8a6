package migrate

import (
	"cmp"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/hazard"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/topology"
)

// hold is what it takes to keep some queues from dead-lettering: they are emptied, and so is each that feeds them by name.
type hold struct {
	// queues can be emptied, and exist.
	queues []string
	// obstacles each name a queue that cannot be, and say why.
	obstacles []string
}

// heldChecks are those that apply to a queue that stays as it is.
var heldChecks = []hazard.Check[queueReplacement]{
	{Type: hazard.OperatorPolicy, Find: queueReplacement.findOperatorLimits},
	{Type: hazard.PolicyTie, Find: queueReplacement.findTie},
	{Type: hazard.NeedsPolicymaker, Find: queueReplacement.findMissingTag},
}

func (c *Checker) holdOf(sources []string) (h hold) {
	seen := map[string]bool{}
	for waiting := slices.Clone(sources); len(waiting) > 0; waiting = waiting[1:] {
		name := waiting[0]
		if seen[name] {
			continue
		}
		seen[name] = true
		if why := c.whyNotHeld(name); why != "" {
			h.obstacles = append(h.obstacles, display.Object(topology.KindQueue, name)+" cannot be held still, as "+why)
			continue
		}
		if c.live.Queue(name) != nil {
			h.queues = append(h.queues, name)
		}
		waiting = append(waiting, c.feedersOf(name)...)
	}
	slices.Sort(h.queues)
	return h
}

func (c *Checker) whyNotHeld(name string) string {
	queue := cmp.Or(c.live.Queue(name), c.After.Queue(name))
	switch {
	case c.owned[name]:
		return "it belongs to a connection or a plugin"
	case queue.AutoDelete:
		return "it is auto-delete"
	}
	for _, h := range append(hazard.Run(heldChecks, c.replacement(queue, queue)), hazard.Run(bindingChecks, movedBindings{c.live, queue.Bindings})...) {
		if h.Blocks {
			return h.Message
		}
	}
	return ""
}

// holdsFeedersFor is false where the user has accepted the loss instead.
func (c *Checker) holdsFeedersFor(queue string) bool {
	return c.Allowed.DisconnectClients || !hazard.MayLose(c.Allowed, queue)
}

// deadLetteringInto passes over at-least-once dead-lettering, which keeps a message until the exchange is back.
func (c *Checker) deadLetteringInto(exchange string) []string {
	return namesOf(c.feeders[exchange].DeadLettering, func(q *topology.QueueSettings) bool { return !q.AtLeastOnce.Value })
}

func (c *Checker) warnOfHold(r *hazard.Report, queues []string) {
	if len(queues) > 0 {
		r.Warn("%s must be held still, so that no dead letter comes while it is replaced: the messages there are set aside, so consumers wait and TTLs start again", display.Objects(topology.KindQueue, queues))
	}
}

// onlyHeld leaves out the queues that are replaced in the same group, and have hazards of their own.
func (q queueReplacement) onlyHeld() []string {
	return those(q.hold.queues, func(name string) bool { return !q.replaces(name) })
}

func (q queueReplacement) findHeld(r *hazard.Report) {
	if q.holdsFeedersFor(q.name) {
		q.warnOfHold(r, q.onlyHeld())
	}
}

func (q queueReplacement) findDeadLettersByName(r *hazard.Report) {
	for _, obstacle := range q.hold.obstacles {
		r.BlockLoss(q.name, "dead letters reach it %s; %s", byName, obstacle)
	}
}

func (q queueReplacement) findPublishersToHeld(r *hazard.Report) {
	q.refusePublishersTo(r, q.onlyHeld(), q.name)
}

// refusePublishersTo can be lifted by accepting the loss of atRisk's messages.
func (c *Checker) refusePublishersTo(r *hazard.Report, held []string, atRisk string) {
	for _, queue := range held {
		for _, publisher := range c.publishersTo(queue) {
			r.BlockLoss(atRisk, "%s can be held still only with clients kept out, as publisher %s sends to it by name", display.Object(topology.KindQueue, queue), display.Name(publisher))
		}
	}
}

func (x exchangeReplacement) findDeadLetters(r *hazard.Report) {
	for _, source := range x.deadLetteringInto(x.before.Name) {
		for _, obstacle := range x.holdOf([]string{source}).obstacles {
			r.BlockLoss(source, "queue %s dead-letters into it, and what dies during the swap is lost; %s", display.Name(source), obstacle)
		}
	}
}

func (x exchangeReplacement) heldQueues() []string {
	return x.holdOf(those(x.deadLetteringInto(x.before.Name), x.holdsFeedersFor)).queues
}

func (x exchangeReplacement) findHeld(r *hazard.Report) { x.warnOfHold(r, x.heldQueues()) }

func (x exchangeReplacement) findPublishersToHeld(r *hazard.Report) {
	for _, source := range x.deadLetteringInto(x.before.Name) {
		x.refusePublishersTo(r, x.holdOf([]string{source}).queues, source)
	}
}

// QueuesAtOnce is the fewest that must be emptied together to replace the object.
func (c *Checker) QueuesAtOnce(kind topology.Kind, name string) int {
	if kind == topology.KindExchange {
		return len(exchangeReplacement{Checker: c, before: c.live.Exchange(name)}.heldQueues())
	}
	if !c.holdsFeedersFor(name) {
		return 1
	}
	return len(distinct(append(c.holdOf(c.feedersOf(name)).queues, name)))
}
