package plan

import (
	"slices"

	"github.com/rmqtopo/rmqtopo/apply"
	"github.com/rmqtopo/rmqtopo/internal/hazard"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/internal/text/group"
)

// fewestSharing is how many replacements must have a hazard for it to be said once.
const fewestSharing = 3

type changeHazard struct {
	apply.Hazard
	change *apply.Change
}

// sharedHazard is one that several replacements of one kind have.
type sharedHazard struct {
	apply.Hazard
	changes []*apply.Change
}

func (h sharedHazard) subjects() string {
	names := group.Names(h.changes, func(c *apply.Change) string { return c.Name })
	return "the " + display.Count(len(names), string(h.changes[0].Kind)) + " " + display.Names(names)
}

type sharedHazards []sharedHazard

// asShared gives the hazard in the words that others of its code can have too.
func asShared(h apply.Hazard) apply.Hazard {
	if known := hazard.Find(h.Code); known != nil && known.OfMany != "" {
		h.Message = known.OfMany
	}
	return h
}

// sharedAmong takes the changes of one vhost.
func sharedAmong(changes []*apply.Change) (shared sharedHazards) {
	type likeness struct {
		apply.Hazard
		kind string
	}
	var all []changeHazard
	for _, change := range changes {
		for _, h := range change.Hazards {
			if change.Action == apply.Replace || change.RenamedTo != "" {
				all = append(all, changeHazard{asShared(h), change})
			}
		}
	}
	for _, alike := range group.By(all, func(h changeHazard) likeness { return likeness{h.Hazard, string(h.change.Kind)} }) {
		if len(alike) < fewestSharing {
			continue
		}
		h := sharedHazard{Hazard: alike[0].Hazard}
		for _, one := range alike {
			h.changes = append(h.changes, one.change)
		}
		shared = append(shared, h)
	}
	return shared
}

// othersOf gives those of the change's hazards that are not said once for many.
func (shared sharedHazards) othersOf(change *apply.Change) []apply.Hazard {
	return slices.DeleteFunc(slices.Clone(change.Hazards), func(own apply.Hazard) bool {
		return slices.ContainsFunc(shared, func(h sharedHazard) bool { return h.Hazard == asShared(own) && slices.Contains(h.changes, change) })
	})
}
