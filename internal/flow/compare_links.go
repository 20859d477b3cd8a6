package flow

import (
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/keyset"
	"github.com/rmqtopo/rmqtopo/topology"
)

func sameBindings(x, y *Exchange) bool {
	if y == nil || x.Type != y.Type || !x.Arguments.Equal(y.Arguments) {
		return false
	}
	sides := map[topology.BindingID]int{}
	for bit, bindings := range [][]*topology.Binding{x.Bindings, y.Bindings} {
		for _, binding := range bindings {
			sides[binding.ID()] |= 1 << bit
		}
	}
	for _, on := range sides {
		if on != 0b11 {
			return false
		}
	}
	return true
}

func (l *Link) destination() Place {
	if l.Queue != nil {
		return l.Queue.Place()
	}
	return l.Exchange.Place()
}

func sameLink(a, b *Link) bool {
	return a.destination() == b.destination() && slices.EqualFunc(a.Terms, b.Terms, func(a, b keyset.Term) bool {
		return slices.Equal(a.Key, b.Key) && a.Headers.Equal(b.Headers)
	})
}

// missingTerms returns the terms of x that y does not have for the same destination.
func missingTerms(x, y *Exchange) []*keyset.Term {
	ours, theirs := x.Links, []Link(nil)
	if y != nil {
		theirs = y.Links
	}
	for len(ours) > 0 && len(theirs) > 0 && sameLink(&ours[0], &theirs[0]) {
		ours, theirs = ours[1:], theirs[1:]
	}
	if len(ours) == 0 {
		return nil
	}
	type edge struct {
		destination Place
		term        keyset.ID
	}
	edgeOf := func(link *Link, t *keyset.Term) edge {
		return edge{link.destination(), keyset.Message{Key: t.Key, Headers: t.Headers}.ID()}
	}
	kept := make(map[edge]bool, len(theirs))
	for i := range theirs {
		for t := range theirs[i].Terms {
			kept[edgeOf(&theirs[i], &theirs[i].Terms[t])] = true
		}
	}
	var missing []*keyset.Term
	for i := range ours {
		for t := range ours[i].Terms {
			if term := &ours[i].Terms[t]; !kept[edgeOf(&ours[i], term)] {
				missing = append(missing, term)
			}
		}
	}
	return missing
}
