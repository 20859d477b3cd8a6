package soak

import (
	"slices"
	"strings"

	"github.com/rmqtopo/rmqtopo/topology"
)

// These parts of a round are about what reaches a queue by its name.

// drawLoop adds a retry loop to both layouts, with a change and traffic of its own. No other edit
// touches it, as most would make it a cycle in which the broker drops messages.
func (d dice) drawLoop(r *round) {
	job := &queueForm{Type: shaper{dice: d}.queueType(), DeadLetter: deadLetterForm{Queue: waitQueue}, Bindings: []bindingForm{{Exchange: jobExchange, Key: routingKeys[0]}}}
	wait := &queueForm{Type: shaper{dice: d}.queueType(), TTL: d.between(200, 2500), DeadLetter: deadLetterForm{Queue: jobQueue}}
	byExchange := d.percent(35)
	if byExchange {
		job.DeadLetter = deadLetterForm{Exchange: jobExchange, Key: "later"}
		job.Bindings = append(job.Bindings, bindingForm{Exchange: jobExchange, Key: "now"})
		wait.DeadLetter = deadLetterForm{Exchange: jobExchange, Key: "now"}
		wait.Bindings = []bindingForm{{Exchange: jobExchange, Key: "later"}}
	}
	for _, l := range []*layout{r.before, r.after} {
		l.Exchanges[jobExchange] = &exchangeForm{Type: topology.Direct}
		l.Queues[jobQueue], l.Queues[waitQueue] = new(*job), new(*wait)
	}
	for _, name := range oneOf(d, []string{jobQueue}, []string{waitQueue}, []string{jobQueue, waitQueue}) {
		switchType(r.after.Queues[name])
	}
	if byExchange {
		r.after.Exchanges[jobExchange].Type = topology.Topic
	}
	r.add(&stream{to: address{exchange: jobExchange, key: routingKeys[0]}, kind: plain, backlog: d.between(0, 100), every: d.millis(40, 200)})
	r.consumers = append(r.consumers, &consumer{queue: jobQueue, habit: retries, declares: declaresNothing, prefetch: d.between(1, 30), pause: d.millis(0, 30)})
}

func inLoop(queue string) bool { return queue == jobQueue || queue == waitQueue }

// drawRename picks a queue that has traffic, and none of it live by its name: that would be lost as the plan says.
func (d dice) drawRename(r *round) {
	m := newModel(r, "drawn")
	fit := slices.DeleteFunc(sortedNames(r.before.Queues), func(queue string) bool {
		fed := slices.ContainsFunc(r.streams, func(s *stream) bool { return slices.Contains(m.before.queuesOf(s.to), queue) })
		byName := slices.ContainsFunc(r.streams, func(s *stream) bool { return s.every > 0 && s.to == address{key: queue} })
		return !strings.HasPrefix(queue, workPrefix) && queue != jobQueue || r.prunes(queue) || !fed || byName
	})
	if len(fit) == 0 {
		return
	}
	r.renamed = oneOf(d, fit...)
	for _, c := range r.consumers {
		if c.queue == r.renamed {
			c.declares = declaresNothing
		}
	}
}

// renamedForm is one that the same policies match, since the dot in their patterns stands for any character.
func renamedForm(queue string) string { return strings.Replace(queue, ".", "-", 1) }

func (r *round) newName(queue string) string {
	if queue != r.renamed {
		return queue
	}
	return renamedForm(queue)
}

// oldName is the one that the ledger and the layouts know a queue by.
func (r *round) oldName(queue string) string {
	if r.renamed != "" && queue == r.newName(r.renamed) {
		return r.renamed
	}
	return queue
}

// wanted is the file that the tool gets.
func (r *round) wanted() *layout {
	l := r.after.clone()
	if r.renamed == "" {
		return l
	}
	for _, queue := range l.Queues {
		queue.DeadLetter.Queue = r.newName(queue.DeadLetter.Queue)
	}
	l.Queues[r.renamed].RenamedFrom = r.renamed
	l.Queues[r.newName(r.renamed)] = l.Queues[r.renamed]
	delete(l.Queues, r.renamed)
	return l
}

// drawFence has the tool disconnect clients, most often with a publisher that nothing else would serve.
func (d dice) drawFence(r *round) {
	r.fenced = true
	r.connectionLimit = oneOf(d, noLimit, d.between(200, 300))
	replaced := slices.DeleteFunc(r.replacedQueues(), func(queue string) bool { return queue == r.renamed })
	if len(replaced) > 0 && d.percent(85) {
		r.add(&stream{to: address{key: oneOf(d, replaced...)}, kind: plain, every: oneOf(d, d.millis(15, 40), d.millis(40, 400))})
	}
}
