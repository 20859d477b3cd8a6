package dlq

import (
	"cmp"
	"slices"
	"sync"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/broker/mover"
	"github.com/rmqtopo/rmqtopo/internal/broker/verbatim"
	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/framework"
	"github.com/rmqtopo/rmqtopo/simulate"
	"github.com/rmqtopo/rmqtopo/topology"
)

// failedQueues finds the queue in which a message failed, also where its framework has not recorded that.
type failedQueues struct {
	*Source
	// owner is the queue that this one is named after, or "".
	owner     string
	simulator func() *simulate.Simulator
	// byInlet has each queue under the exchange through which a replay reaches it.
	byInlet func() map[string]string
	// last saves routing a run of messages with one exchange and key again.
	last struct {
		route  [2]string
		queues []string
	}
}

func newFailedQueues(s *Source) *failedQueues {
	f := &failedQueues{Source: s, simulator: sync.OnceValue(func() *simulate.Simulator { return simulate.New(s.live) })}
	if owner, isNamedSo := framework.OwnerOf(s.queue.Name); isNamedSo {
		f.owner = owner
	}
	f.byInlet = sync.OnceValue(func() map[string]string {
		queues := map[string]string{}
		for _, q := range s.live.Queues {
			queues[mover.InletName(inletPrefix, q.Name)] = q.Name
		}
		return queues
	})
	return f
}

// find gives "" unless exactly one queue fits.
func (f *failedQueues) find(failure *framework.Failure, m *mover.Message) string {
	switch {
	case failure.Queue != "":
		return failure.Queue
	case !failure.HasRoute:
		return f.owner
	case facts.IsOwnName(failure.Exchange):
		return cmp.Or(f.byInlet()[failure.Exchange], f.owner)
	case failure.Exchange == "":
		return failure.Key
	}
	reached := f.reachedBy(failure, m)
	if len(reached) == 0 || slices.Contains(reached, f.owner) {
		return f.owner
	}
	// Where several queues had the message, the way by which it came here may be that of only one.
	exchange := firstExchange(m.Exchange, m.Headers)
	sendsItThisWay := func(name string) bool {
		q := f.live.Queue(name)
		return name == m.Key || q.DeadLetterExchange.Set && q.DeadLetterExchange.Value == exchange && q.DeadLetterRoutingKey.Set && q.DeadLetterRoutingKey.Value == m.Key
	}
	if len(reached) > 1 {
		reached = slices.DeleteFunc(slices.Clone(reached), func(name string) bool { return !sendsItThisWay(name) })
	}
	if len(reached) == 1 {
		return reached[0]
	}
	return ""
}

// reachedBy lists the other queues to which the original publish would go now.
func (f *failedQueues) reachedBy(failure *framework.Failure, m *mover.Message) []string {
	route := [2]string{failure.Exchange, failure.Key}
	if f.last.route == route {
		return f.last.queues
	}
	headers := broker.FromAMQP(verbatim.ShownHeaders(m.Headers))
	delete(headers, facts.DeathsHeader)
	trace, err := f.simulator().Run(topology.Scenario{Message: topology.Message{Exchange: failure.Exchange, Key: failure.Key, Headers: headers}})
	if err != nil {
		return nil
	}
	queues := slices.DeleteFunc(trace.Routed, func(name string) bool { return name == f.queue.Name || f.live.Queue(name) == nil })
	readsHeaders := slices.ContainsFunc(trace.Steps, func(step simulate.Step) bool {
		x := f.live.Exchange(step.Where)
		return step.Kind == simulate.StepExchange && x != nil && x.RoutesAs() == topology.Headers
	})
	if !readsHeaders {
		f.last.route, f.last.queues = route, queues
	}
	return queues
}
