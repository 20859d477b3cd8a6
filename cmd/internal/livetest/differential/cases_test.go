package differential

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rmqtopo/rmqtopo/cmd/internal/livetest"
	"github.com/rmqtopo/rmqtopo/simulate"
	"github.com/rmqtopo/rmqtopo/topology"
)

// casesPerTopology spreads the cost of declaring, which is most of a case's.
const casesPerTopology = 5

// subject is a topology and its cases, which are played in order.
type subject struct {
	number   int
	resolved *topology.Resolved
	cases    []testCase
}

type testCase struct {
	scenario  topology.Scenario
	predicted *simulate.Trace
}

// newSubject draws scenarios until it has enough whose traces differ, favouring eventful ones.
// With links, the message of each case crosses one.
func newSubject(seed uint64, number int, version topology.Version, withLinks bool) (*subject, error) {
	g := newGenerator(seed, number, version)
	all := &topology.Topology{Vhosts: []*topology.Vhost{g.vhost}}
	if withLinks {
		all.Vhosts = g.addLinkedVhosts()
	}
	s := &subject{number: number, resolved: all.Resolve()[0]}
	queues := livetest.Queues(s.resolved)
	simulator, shapes := simulate.New(s.resolved), map[string]bool{}
	for try := 0; try < 500 && len(s.cases) < casesPerTopology; try++ {
		scenario := g.scenario(queues)
		trace, err := simulator.Run(scenario)
		if err != nil {
			return nil, err
		}
		c := testCase{scenario, trace}
		if withLinks && c.count(simulate.StepStopped) > 0 {
			break // Shovels multiply copies here. Such traces are slow to draw, and none can be played.
		}
		if shapes[c.shape()] || withLinks && c.count(simulate.StepShovel)+c.count(simulate.StepFederation) == 0 || !c.isDeterminate(queues) || !g.chance(c.interest()) {
			continue
		}
		shapes[c.shape()] = true
		s.cases = append(s.cases, c)
		if len(trace.Held) > 0 {
			break // the held copy cannot be removed, and would count against the queue's limit
		}
	}
	return s, nil
}

// interest is the chance of keeping the case. A copy that ends with a history says the
// most, and a message that vanishes the least.
func (c testCase) interest() int {
	switch trace := c.predicted; {
	case slices.ContainsFunc(trace.Resting, func(r simulate.Resting) bool { return len(r.Deaths) > 0 }):
		return 100
	case len(trace.Held) > 0:
		return 30
	case trace.Publish == simulate.Nacked || len(trace.Resting) > 0:
		return 10
	}
	return 2
}

func (c testCase) shape() string {
	var shape strings.Builder
	for _, step := range c.predicted.Steps {
		fmt.Fprintln(&shape, step.Kind, step.Vhost, step.Where, step.Reason)
	}
	return shape.String()
}

func (c testCase) count(kind simulate.StepKind) (n int) {
	for _, step := range c.predicted.Steps {
		if step.Kind == kind {
			n++
		}
	}
	return n
}

// isDeterminate reports whether the case ends soon, and in the same way however slow the broker is.
func (c testCase) isDeterminate(queues []livetest.Queue) bool {
	trace := c.predicted
	// What only the management API refuses, such as a void header condition, is declared over AMQP.
	inDoubt := slices.ContainsFunc(trace.Uncertain, func(u simulate.Uncertainty) bool { return u.Kind != simulate.UncertainRefusal })
	if inDoubt || len(trace.Loops) > 0 || len(trace.Steps) > 200 || c.count(simulate.StepPutBack) > 0 || c.breaksALink() {
		return false
	}
	if slices.ContainsFunc(trace.Steps, func(step simulate.Step) bool { return step.AfterMillis > 1000 }) {
		return false
	}
	for _, queue := range queues {
		if queue.ID.IsAmong(c.scenario.Full) && !livetest.CanFill(queue, c.scenario, trace) {
			return false
		}
		arrivals := slices.DeleteFunc(slices.Clone(trace.Steps), func(step simulate.Step) bool { return !queue.IsAt(step) })
		if c.copiesRace(queue, arrivals) || c.requeuesRace(queue, len(arrivals)) {
			return false
		}
	}
	return true
}

// breaksALink reports whether a link publishes to an exchange that closes its channel. It is then down for the next case.
func (c testCase) breaksALink() bool {
	return slices.ContainsFunc(c.predicted.Steps, func(step simulate.Step) bool {
		return step.Kind == simulate.StepLost && c.predicted.Steps[step.Parent-1].Kind == simulate.StepShovel
	})
}

func (c testCase) canExpireSoon(queue livetest.Queue) bool {
	expiration := c.scenario.Message.ExpirationMillis
	return queue.MessageTTL.Set && queue.MessageTTL.Value < 1000 || expiration != nil && *expiration < 1000
}

// copiesRace reports whether separate copies compete for a consumer or for room.
func (c testCase) copiesRace(queue livetest.Queue, arrivals []simulate.Step) bool {
	oneCopy := true
	for i := 1; i < len(arrivals); i++ {
		id := arrivals[i].ID
		for id > arrivals[i-1].ID {
			id = c.predicted.Steps[id-1].Parent
		}
		oneCopy = oneCopy && id == arrivals[i-1].ID
	}
	switch {
	case oneCopy:
		return false
	case queue.IsAnswered(c.scenario):
		return true
	case !queue.MaxLength.Set && !queue.MaxLengthBytes.Set:
		return false
	}
	// A copy from the publish itself is safely ahead of one that has waited for a TTL.
	return len(arrivals) > 2 || arrivals[0].AfterMillis > 0 || arrivals[1].AfterMillis == 0 || !c.isPublished(arrivals[0]) || c.canExpireSoon(queue)
}

func (c testCase) isPublished(step simulate.Step) bool {
	for step.Parent != 0 && step.Kind != simulate.StepDeath && step.Via != simulate.ViaLink {
		step = c.predicted.Steps[step.Parent-1]
	}
	return step.Kind == simulate.StepPublish
}

// requeuesRace reports whether a TTL could cut a consumer's requeues short and change the result.
func (c testCase) requeuesRace(queue livetest.Queue, arrivals int) bool {
	if arrivals == 0 || queue.ID.CountIn(c.scenario.Requeue) == 0 || !c.canExpireSoon(queue) {
		return false
	}
	requeues := queue.ID.CountIn(c.scenario.Requeue)
	limited := queue.DeliveryLimit.Set && (requeues == topology.EveryTime || int64(requeues) > queue.DeliveryLimit.Value)
	return arrivals > 1 || limited || queue.ID.CountIn(c.scenario.Reject) != 0 || queue.ID.IsAmong(c.scenario.Ack) || queue.MaxLength.Set || queue.MaxLengthBytes.Set
}

func (s *subject) String() (text string) {
	for _, peer := range s.resolved.Peers() {
		text += describe(peer.Vhost)
	}
	return text
}

func describe(vhost *topology.Vhost) string {
	var text strings.Builder
	fmt.Fprintf(&text, "VHOST %s\n", vhost.Name)
	for _, s := range vhost.Shovels {
		fmt.Fprintf(&text, "shovel %s %s\n", s.Name, s.BrokerValue(vhost.Name))
	}
	for _, u := range vhost.Upstreams {
		fmt.Fprintf(&text, "upstream %s %s\n", u.Name, u.BrokerValue(vhost.Name))
	}
	for _, e := range vhost.Exchanges {
		fmt.Fprintf(&text, "exchange %s %s internal=%t %s\n", e.Name, e.Type, e.Internal, e.Arguments)
	}
	for _, q := range vhost.Queues {
		fmt.Fprintf(&text, "queue %s %s %s\n", q.Name, q.Type, q.Arguments)
	}
	for _, b := range vhost.Bindings {
		fmt.Fprintf(&text, "binding %s\n", b)
	}
	for i, p := range slices.Concat(vhost.Policies, vhost.OperatorPolicies) {
		fmt.Fprintf(&text, "policy %s operator=%t %s %s %v %s\n", p.Name, i >= len(vhost.Policies), p.Pattern, p.ApplyTo, p.Priority, p.Definition)
	}
	return text.String()
}
