package livetest

import (
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/facts/link"
	"github.com/rmqtopo/rmqtopo/simulate"
	"github.com/rmqtopo/rmqtopo/topology"
)

// Queue is one that a message can get to, in whichever vhost.
type Queue struct {
	ID link.QueueID
	*topology.QueueSettings
	// shovels counts those that consume from it.
	shovels int
}

// Queues returns those of the vhost, and of each that its links lead to.
func Queues(home *topology.Resolved) (queues []Queue) {
	for _, site := range link.Around(home).Downstream() {
		for _, queue := range site.Resolved().Queues {
			queues = append(queues, Queue{link.QueueID{Vhost: site.Name, Name: queue.Name}, queue, len(site.Shovels(queue.Name))})
		}
	}
	return queues
}

// IsAt reports whether the step is a copy's arrival in the queue.
func (q Queue) IsAt(step simulate.Step) bool {
	return step.Kind == simulate.StepQueue && placeOf(step) == q.ID
}

// IsAnswered reports whether the scenario gives the queue a consumer.
func (q Queue) IsAnswered(s topology.Scenario) bool {
	return q.ID.CountIn(s.Reject) != 0 || q.ID.CountIn(s.Requeue) != 0 || q.ID.IsAmong(s.Ack)
}

func placeOf(step simulate.Step) link.QueueID {
	return link.QueueID{Vhost: step.Vhost, Name: step.Where}
}

// doubtedIn gives the queue that an uncertainty may be about.
func doubtedIn(trace *simulate.Trace, doubt simulate.Uncertainty) link.QueueID {
	return link.QueueID{Vhost: trace.Steps[max(doubt.Step, 1)-1].Vhost, Name: doubt.Where}
}

// find gives one with no settings if there is none.
func find(queues []Queue, id link.QueueID) Queue {
	if i := slices.IndexFunc(queues, func(q Queue) bool { return q.ID == id }); i >= 0 {
		return queues[i]
	}
	return Queue{QueueSettings: &topology.QueueSettings{}}
}
