package flow

import (
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
)

// Ask runs a question about a place, and reports whether it was decided. Once a place is
// undecided, no more work is spent on it.
func (t *Traffic) Ask(place Place, question func()) bool {
	steps := new(0)
	if t.RunsLow() {
		steps = &t.spareAt(place).steps
	}
	if !t.undecided[place] && t.DecideWithSpare(steps, question) {
		return true
	}
	t.giveUp(place)
	return false
}

func (t *Traffic) giveUp(place Place) {
	if !t.undecided[place] {
		t.undecided[place] = true
		t.Undecided = append(t.Undecided, place)
	}
}

// MayGetMore reports whether messages that are not known may come to the place, from one that is undecided.
func (t *Traffic) MayGetMore(place Place) bool { return t.incomplete[place] }

// spare is what one connected part of a vhost may still use when another part has used up what they have in common.
type spare struct{ steps, flows int }

// spareStepsPerItem, for each place and each way between two, is what the common reserve gives a vhost of the largest size.
const spareStepsPerItem = 250

func (t *Traffic) takeRoom(place Place) {
	if t.room > 0 {
		t.room--
	} else {
		t.spareAt(place).flows--
	}
}

func (t *Traffic) spareAt(place Place) *spare {
	if t.spares == nil {
		t.shareSpares()
	}
	return t.spares[place]
}

func (t *Traffic) shareSpares() {
	next := t.successors()
	neighbours := map[Place][]Place{}
	for from, places := range next {
		for _, to := range places {
			neighbours[from], neighbours[to] = append(neighbours[from], to), append(neighbours[to], from)
		}
	}
	t.spares = map[Place]*spare{}
	for start := range next {
		if t.spares[start] != nil {
			continue
		}
		part := &spare{}
		for place := range reachable(neighbours, start) {
			items := 1 + len(next[place])
			part.steps += items * spareStepsPerItem
			part.flows += items * flowsPerItem
			t.spares[place] = part
		}
	}
}

// downstreamOf returns the places and all that their messages can come to.
func (n *Network) downstreamOf(places []Place) map[Place]bool {
	if len(places) == 0 {
		return nil
	}
	return reachable(n.successors(), places...)
}

// successors has an entry for every place, with those to which it can pass a message.
func (n *Network) successors() map[Place][]Place {
	next := map[Place][]Place{}
	namesByOwnKey := false
	for _, q := range n.Queues {
		place, places := q.Place(), next[q.Place()]
		switch name, byName := effective.DeadLetterQueue(q.QueueSettings); {
		case byName && n.Queue(name) != nil:
			places = append(places, n.Queue(name).Place())
		case q.DeadLetter != nil && !byName:
			places = append(places, q.DeadLetter.Place())
			namesByOwnKey = namesByOwnKey || q.DeadLetter.Name == ""
		}
		next[place] = places
	}
	for _, x := range n.Exchanges {
		places := next[x.Place()]
		// The default exchange joins all queues only if dead letters pass it with their own keys.
		for i := 0; i < len(x.Links) && (x.Name != "" || namesByOwnKey); i++ {
			if link := &x.Links[i]; link.Queue != nil {
				places = append(places, link.Queue.Place())
			} else {
				places = append(places, link.Exchange.Place())
			}
		}
		if x.Alternate != nil {
			places = append(places, x.Alternate.Place())
		}
		next[x.Place()] = places
	}
	return next
}

func reachable(next map[Place][]Place, starts ...Place) map[Place]bool {
	reached := map[Place]bool{}
	for pending := slices.Clone(starts); len(pending) > 0; pending = pending[1:] {
		if place := pending[0]; !reached[place] {
			reached[place] = true
			pending = append(pending, next[place]...)
		}
	}
	return reached
}
