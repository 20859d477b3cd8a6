package flow

import (
	"cmp"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
	"github.com/rmqtopo/rmqtopo/internal/keyset"
	"github.com/rmqtopo/rmqtopo/topology"
)

// Likely works out the traffic that the vhost is meant for, assuming as little as it can.
// It takes the declared publishers at their word. Any key may be published to an exchange
// that nothing else feeds. A binding that is idle even then is taken to have a publisher
// of its own, and a queue that is still empty to get messages by its name.
func Likely(n *Network) *Traffic {
	t := newTraffic(n)
	t.sendDeclared()
	t.sendShovelled()
	deadLettered := map[*Exchange]bool{}
	for _, q := range n.Queues {
		deadLettered[q.DeadLetter] = deadLettered[q.DeadLetter] || !q.Role.Waits()
	}
	for _, x := range n.Exchanges {
		_, fed := deadLettered[x]
		if !fed && len(x.Incoming)+len(x.AlternateOf) == 0 && x.open() || x.Foreign() && x.open() && !deadLettered[x] {
			t.publish(&Flow{Entry: x, Set: keyset.Of(keyset.AnyKey())}, Scope{})
		}
	}
	t.sendToUnbound()

	// The exchanges that look least like a stop on the way of a dead letter go first.
	idle := slices.Clone(n.Exchanges)
	rank := make([]int, n.Size())
	for _, x := range idle {
		rank[x.Number] = x.indirectness(deadLettered[x])
	}
	slices.SortStableFunc(idle, func(a, b *Exchange) int { return cmp.Compare(rank[a.Number], rank[b.Number]) })
	for _, x := range idle {
		if x.open() {
			t.publishToIdle(t.idleLinks(x))
		}
	}
	t.sendByName(func(q *Queue) bool { return !q.bound() })
	for _, x := range n.Exchanges {
		if !x.open() && x.Name != "" && len(x.Publishers) > 0 && !x.Opaque && !x.Internal {
			t.Unmatched = append(t.Unmatched, t.idleLinks(x)...)
		}
	}
	t.publishToIdle(t.Unmatched)
	t.sendByName(func(*Queue) bool { return true })
	t.incomplete = t.downstreamOf(t.Undecided)
	t.known, t.pending = nil, nil // Nothing more arrives, and these can be large.
	return t
}

// Possible works out the traffic if any message may be published to any exchange that
// takes publishes. Only the default exchange is limited, as in [Likely].
func Possible(n *Network) *Traffic {
	t := newTraffic(n)
	t.rejectAnywhere = true
	t.sendDeclared()
	for _, x := range n.Exchanges {
		if x.Name != "" && !x.Internal {
			// Whatever gets to an exchange that takes publishes could be published there.
			t.publish(&Flow{Entry: x, Set: keyset.Of(keyset.AnyKey())}, Scope{Enter: func(next *Hop) bool {
				return next.Exchange.Internal || next.Exchange.Name == "" || n.readsDeaths
			}})
		}
	}
	t.sendToUnbound()
	t.sendByName(func(*Queue) bool { return true })
	return t
}

// open reports whether the exchange may have publishers that are not declared.
func (x *Exchange) open() bool {
	return x.Name != "" && !x.Internal && (len(x.Publishers) == 0 || x.Foreign() || x.FedByLink)
}

// indirectness is higher the less likely it is that applications publish to the exchange.
func (x *Exchange) indirectness(getsRejections bool) int {
	score := 0
	if !slices.ContainsFunc(x.Links, func(link Link) bool { return link.Queue == nil || !link.Queue.Role.Waits() }) {
		score += 4
	}
	if getsRejections {
		score += 2
	}
	if len(x.Incoming)+len(x.AlternateOf) > 0 || x.Type == topology.Fanout {
		score++
	}
	return score
}

// bound reports whether the queue has a binding besides its name.
func (q *Queue) bound() bool { return len(q.Bindings) > 0 }

// Sent returns the messages that a publisher declares with one of its keys. If it states
// no headers, they are not known.
func Sent(publisher *topology.Publisher, key string) keyset.Set {
	set := keyset.Of(keyset.Topic(key))
	if len(publisher.Headers) > 0 {
		set, _ = set.Exactly(publisher.Headers)
	}
	return set
}

func (t *Traffic) sendDeclared() {
	for _, publisher := range t.publishers {
		x := t.Exchange(publisher.Exchange)
		if x == nil || x.Internal {
			continue
		}
		for _, key := range publisher.Keys {
			t.publish(&Flow{Entry: x, Set: Sent(publisher, key), Publisher: publisher}, Scope{})
		}
		for _, key := range facts.ExtraKeys(publisher.Headers) {
			set := Sent(publisher, "").WithKeysOf(keyset.Of(keyset.Literal(key)))
			t.publish(&Flow{Entry: x, Set: set, Publisher: publisher}, Scope{})
		}
	}
}

// sendToUnbound feeds the queues that nothing but their name can feed, and follows their dead letters.
func (t *Traffic) sendToUnbound() {
	named := map[string]bool{}
	for _, q := range t.Queues {
		if target, byName := effective.DeadLetterQueue(q.QueueSettings); byName {
			named[target] = true
		}
	}
	t.sendByName(func(q *Queue) bool { return !q.bound() && !named[q.Name] })
}

// sendByName feeds those of the chosen queues that get nothing else, one by one, as each
// may feed the next. Wait queues and those that keep what they get come last.
func (t *Traffic) sendByName(chosen func(*Queue) bool) {
	t.followDeadLetters()
	for _, turn := range []func(*Queue) bool{
		func(q *Queue) bool { return q.DeadLetter != nil && !q.Role.Waits() },
		func(q *Queue) bool { return q.DeadLetter != nil },
		func(*Queue) bool { return true },
	} {
		for _, q := range t.Queues {
			if len(t.Intake(q).Flows) == 0 && q.Carrier == nil && turn(q) && chosen(q) {
				guessed := slices.ContainsFunc(q.Incoming, func(link *Link) bool { return link.From.Opaque })
				t.arrive(&Flow{Entry: t.Exchange(""), Set: keyset.Of(keyset.Literal(q.Name)), Queue: q, Guessed: guessed && !t.rejectAnywhere})
				t.followDeadLetters()
			}
		}
	}
}

func (t *Traffic) idleLinks(x *Exchange) []*Link {
	var idle []*Link
	for i := range x.Links {
		if !t.used[x.Links[i].number] {
			idle = append(idle, &x.Links[i])
		}
	}
	return idle
}

// publishToIdle makes up a publish that matches each of the links.
func (t *Traffic) publishToIdle(links []*Link) {
	for _, link := range links {
		t.Ask(link.From.Place(), func() {
			for i := range link.Terms {
				for _, set := range t.Narrow(keyset.Of(keyset.AnyKey()), &link.Terms[i]) {
					f := &Flow{Entry: link.From, Set: set, Queue: link.Queue}
					if link.Queue != nil {
						t.arrive(f)
					} else {
						t.spread(link.Exchange, f, Scope{}, false)
					}
				}
			}
		})
	}
	t.followDeadLetters()
}
