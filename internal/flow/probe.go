package flow

import "github.com/rmqtopo/rmqtopo/internal/keyset"

// question asks whether a message that enters an exchange reaches a queue, or with nil, any.
type question struct {
	exchange *Exchange
	message  keyset.ID
	queue    *Queue
}

type verdict struct {
	reached bool
	detours *detour
}

// detour lists the exchanges on a route that sent the message to their alternate.
type detour struct {
	exchange *Exchange
	next     *detour
	// cleared is a set of which no member matches a binding of these exchanges.
	cleared keyset.ID
}

// Reaches reports whether m, entering x, reaches q or, if q is nil, any queue. A nil
// exchange routes nothing. The work limit does not stop it.
func (n *Network) Reaches(x *Exchange, m keyset.Message, q *Queue) bool {
	return n.probe(x, m, q).reached
}

func (n *Network) probe(x *Exchange, m keyset.Message, q *Queue) verdict {
	if x == nil {
		return verdict{}
	}
	p := prober{Network: n, message: m, queue: q}
	result := p.visit(x)
	if !result.reached {
		// An exchange on a cycle can fail only because the search is already inside it. So a failure
		// is remembered only when the whole search has failed.
		for visited := range p.visited {
			n.verdicts[question{visited, p.id, q}] = verdict{}
		}
	}
	return result
}

// prober follows one message. What it learns of long routes is kept, so that asking from
// each exchange of a chain costs no more than asking from the first.
type prober struct {
	*Network
	message keyset.Message
	queue   *Queue
	id      keyset.ID
	visited map[*Exchange]bool
}

func (p *prober) visit(x *Exchange) verdict {
	p.Spend(1)
	if p.queue == nil && p.mayDeliver(x) || p.bound(x) {
		return verdict{reached: true}
	}
	if len(x.Onward().Terms()) == 0 && x.Alternate == nil || p.visited[x] {
		return verdict{}
	}
	if p.visited == nil {
		p.visited, p.id = map[*Exchange]bool{}, p.message.ID()
	}
	asked := question{x, p.id, p.queue}
	result, known := p.verdicts[asked]
	if !known {
		p.visited[x] = true
		result = p.onward(x)
		if result.reached {
			p.verdicts[asked] = result
		}
	}
	return result
}

// bound reports whether one of x's own bindings takes the message to the queue.
func (p *prober) bound(x *Exchange) bool {
	if p.queue != nil {
		index := x.indexTo(p.queue)
		return index != nil && p.Matches(index, p.message)
	}
	for owner := range p.Matching(x.Index(), p.message) {
		if x.Links[owner].Queue != nil {
			return true
		}
	}
	return false
}

func (p *prober) onward(x *Exchange) verdict {
	for owner := range p.Matching(x.Onward(), p.message) {
		if result := p.visit(x.Links[owner].Exchange); result.reached {
			return result
		}
	}
	if x.Alternate == nil || x.Opaque && len(x.Links) > 0 || p.Matches(x.Index(), p.message) {
		return verdict{}
	}
	result := p.visit(x.Alternate)
	if result.reached {
		result.detours = &detour{exchange: x, next: result.detours}
	}
	return result
}

// Miss finds a member of the set that, entering x, does not reach q or, if q is nil, any queue.
//
// It tries samples of the set, which are its most general members. A binding that matches a sample
// matches all the others too, so a route by bindings alone holds for the whole set. A route through an
// alternate exchange does not: a member that matches some binding on the way is kept from the alternate,
// so those members are tried next.
func (n *Network) Miss(x *Exchange, set keyset.Set, q *Queue) (keyset.Message, bool) {
	var routes []*detour
	for m := range n.Samples(set) {
		result := n.probe(x, m, q)
		if !result.reached {
			return m, true
		}
		if result.detours != nil {
			routes = append(routes, result.detours)
		}
	}
	if routes == nil {
		return keyset.Message{}, false
	}
	return n.missBySuppression(x, set, q, routes)
}

func (n *Network) missBySuppression(x *Exchange, set keyset.Set, q *Queue, routes []*detour) (keyset.Message, bool) {
	id, tried := set.ID(), map[*Exchange]bool{}
	for _, route := range routes {
		untouched := route
		for d := route; d != nil && d.cleared != id && n.Spend(1); d = d.next {
			suppressors := d.exchange.Onward()
			if q != nil {
				suppressors = d.exchange.Index()
			}
			for _, part := range n.Overlapping(suppressors, set) {
				untouched = d.next
				if tried[d.exchange] {
					break
				}
				if m, found := n.Miss(x, part, q); found {
					return m, true
				}
			}
			tried[d.exchange] = true
		}
		if untouched != nil && !n.Exhausted() {
			untouched.cleared = id
		}
	}
	return keyset.Message{}, false
}
