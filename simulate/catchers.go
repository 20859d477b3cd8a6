package simulate

import (
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/flow"
	"github.com/rmqtopo/rmqtopo/topology"
)

// Catcher is a queue in which failed messages end up.
type Catcher struct {
	Queue string
	// DeadLetters is true if it keeps dead letters, and FromQueues are where they die.
	DeadLetters bool
	FromQueues  []string
	// Unroutable is true if it collects what FromExchanges hand to an alternate exchange.
	Unroutable    bool
	FromExchanges []string
}

// Catchers returns, in the order of the input, the queues that keep dead letters or collect
// unroutable messages. Wait queues, and the work queues that they feed, are not among them.
// A queue with an alert always is.
func Catchers(resolved *topology.Resolved) []Catcher {
	v := New(resolved).newSurveyor()
	v.findLoops()
	v.findRoles()
	return v.catchers(func(flow.Role) bool { return true })
}

// catchers describes the queues that catch failed messages, if their role passes the test.
func (v *surveyor) catchers(test func(flow.Role) bool) []Catcher {
	var catchers []Catcher
	for _, q := range v.Queues {
		role := v.roles[q]
		if !catches(role) || !test(role) || q.Carrier != nil {
			continue
		}
		c := Catcher{Queue: q.Name, DeadLetters: role.Kind == flow.DeadLetters}
		if v.collectsUnroutable(q) {
			c.Unroutable = true
			c.FromExchanges = slices.Sorted(slices.Values(v.unroutableFrom[q]))
		}
		if c.DeadLetters {
			for _, feeder := range v.Intake(q).Feeders {
				c.FromQueues = append(c.FromQueues, feeder.Name)
			}
			slices.Sort(c.FromQueues)
		}
		catchers = append(catchers, c)
	}
	return catchers
}
