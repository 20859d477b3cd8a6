package apply

import (
	"fmt"
	"slices"

	"github.com/rmqtopo/rmqtopo/apply/internal/links"
	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
	"github.com/rmqtopo/rmqtopo/internal/facts/link"
	"github.com/rmqtopo/rmqtopo/internal/facts/setting"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/internal/text/wildcard"
	"github.com/rmqtopo/rmqtopo/topology"
)

// narrow leaves out the changes that are neither to an object of one of those names, nor needed by such a change.
func narrow(globs []string, vhosts ...*vhostPlan) {
	selections := map[string]*selection{}
	for _, v := range vhosts {
		selections[v.name] = newSelection(v, selections)
	}
	for _, s := range selections {
		s.take(filter(s.changes, func(c *Change) bool { return c.isHalfDone() || c.isTargeted(globs) })...)
	}
	for _, s := range selections {
		s.spareWhatIsStillUsed()
		s.leaveOutTheRest()
		s.unchecked = filter(s.unchecked, func(r ref) bool { return r.name != "" && matchesEither(globs, r.name, s.desired.models[r].owner()) })
	}
}

// isHalfDone is true of what an earlier apply has left, which must not wait.
func (c *Change) isHalfDone() bool {
	return c.Resumes || c.ref() == policyMarker || isRingStandIn(c.ref())
}

func (c *Change) isTargeted(globs []string) bool {
	if c.Kind == topology.KindBinding { // it belongs to its destination, as in the file
		return wildcard.MatchesAny(globs, c.binding().Destination)
	}
	return c.Kind != topology.KindVhost && matchesEither(globs, c.Name, c.owner())
}

func (s *selection) leaveOutTheRest() {
	v := s.vhostPlan
	if len(s.taken) > 0 {
		s.takeVhost()
	}
	v.leftOut = filter(v.changes, func(c *Change) bool { return !s.taken[c] })
	v.changes = filter(v.changes, func(c *Change) bool { return s.taken[c] })
	v.isLeftOut = map[ref]bool{}
	for _, change := range v.leftOut {
		v.isLeftOut[change.ref()] = true
	}
	v.setRenames(renamesAmong(v.changes))
	v.whole, v.restores, v.cascades, v.cascaded = v.after, nil, nil, nil
	v.project()
}

func (s *selection) takeVhost() {
	if !s.before.exists {
		s.take(s.named[ref{topology.KindVhost, s.name}])
	}
}

// selection gathers changes with all that they need.
type selection struct {
	*vhostPlan
	// others are those of all the plan's vhosts, by name.
	others map[string]*selection
	named  map[ref]*Change
	// bindingsFrom and bindingsInto have the changes of bindings by either end.
	bindingsFrom, bindingsInto map[ref][]*Change
	// policies has the changes of policies, each with what it matches before or after.
	policies map[*Change]*topology.PolicySet

	taken map[*Change]bool
	// routed are the exchanges whose onward routes have been taken.
	routed map[ref]bool
}

func newSelection(v *vhostPlan, others map[string]*selection) *selection {
	s := &selection{
		vhostPlan: v, others: others, named: map[ref]*Change{}, bindingsFrom: map[ref][]*Change{}, bindingsInto: map[ref][]*Change{},
		policies: map[*Change]*topology.PolicySet{}, taken: map[*Change]bool{}, routed: map[ref]bool{},
	}
	for _, change := range v.changes {
		if change.Kind == topology.KindBinding {
			source, destination := sourceOf(change.binding()), destinationOf(change.binding())
			s.bindingsFrom[source] = append(s.bindingsFrom[source], change)
			s.bindingsInto[destination] = append(s.bindingsInto[destination], change)
			continue
		}
		s.named[change.ref()] = change
		if isPolicy(change.Kind) {
			s.policies[change] = v.reachOf(change.Before, change.After)
		}
	}
	return s
}

// take accepts nil, which is the change of an object that stays as it is.
func (s *selection) take(changes ...*Change) {
	for _, c := range changes {
		if c == nil || s.taken[c] {
			continue
		}
		s.taken[c] = true
		switch {
		case c.Kind == topology.KindBinding:
			s.takeEndsOf(c)
		case c.renames():
			s.take(s.named[queueRef(c.RenamedTo)])
			s.take(s.bindingsInto[queueRef(c.RenamedTo)]...)
			s.takeFeedersOf(c.RenamedTo)
		case c.owner() != "":
			s.takeAccountOf(c)
		case c.Action == Delete:
			s.take(slices.Concat(s.bindingsFrom[c.ref()], s.bindingsInto[c.ref()])...)
		default:
			s.takeNeedsOf(c)
		}
	}
}

func (s *selection) takeEndsOf(c *Change) {
	destination := destinationOf(c.binding())
	s.take(s.named[queueRef(s.oldNameOf(destination))])
	if c.Action == Delete {
		return
	}
	// A key is written for the type that its exchange has in the file.
	s.take(s.named[sourceOf(c.binding())])
	s.takeRouteThrough(destination)
}

func (s *selection) takeNeedsOf(c *Change) {
	s.take(s.named[queueRef(s.oldNameOf(c.ref()))])
	if c.Kind == topology.KindExchange && c.Action == Replace {
		s.take(s.bindingsFrom[c.ref()]...)
	}
	for _, target := range c.handsMessagesTo() {
		s.takeRouteThrough(target)
	}
	s.take(s.policiesOf(c.ref(), c.After)...)
	s.takeLinkNeedsOf(c)
}

// takeAccountOf takes the user, and all that narrows what a permission gives it.
func (s *selection) takeAccountOf(c *Change) {
	for _, other := range s.others {
		if user := other.named[ref{topology.KindUser, c.owner()}]; user != nil && user.Action == Create {
			other.take(user)
		}
	}
	if c.Kind == topology.KindPermission {
		s.take(filter(s.changes, func(other *Change) bool { return other.Kind == topology.KindTopicPermission && other.owner() == c.Name })...)
	}
}

// takeLinkNeedsOf takes a link's ends, in whichever vhost, and the upstreams that a policy or a set names.
func (s *selection) takeLinkNeedsOf(c *Change) {
	var ends []link.End
	switch c.Kind {
	case topology.KindShovel:
		ends = []link.End{c.shovelLink(c.After).From, c.shovelLink(c.After).To}
	case topology.KindUpstream, topology.KindPolicy:
		ends = s.takeFederationOf(c)
	case topology.KindUpstreamSet:
	default:
		return
	}
	for _, named := range upstreamsNamedBy(c.Kind, c.After) {
		s.take(s.named[named])
	}
	for _, end := range ends {
		if other := s.others[end.Vhost]; other != nil {
			other.takeVhost()
			other.takeRouteThrough(ref{end.Kind, end.Name})
		}
	}
}

// takeFederationOf takes the upstreams of the links that an upstream or a policy has a part in, and returns
// their sources. A link would declare a missing one in a form of its own.
func (s *selection) takeFederationOf(c *Change) (sources []link.End) {
	if len(s.after.Upstreams) == 0 {
		return nil
	}
	if c.Kind == topology.KindUpstream {
		sources = append(sources, link.End{Place: link.PlaceOfUpstream(s.name, link.FindUpstream(s.after, c.Name))})
	}
	for _, l := range links.PossibleFederation(topology.Resolve(s.after)) {
		if upstream := (ref{l.Kind, l.Name}); c.ref() == upstream || c.ref() == (ref{topology.KindPolicy, l.Policy.Name}) {
			s.take(s.named[upstream])
			sources = append(sources, l.From)
		}
	}
	return sources
}

// policiesOf gives the changes of the policies that match an object in that form, before or after.
func (s *selection) policiesOf(r ref, form *Object) (changes []*Change) {
	for policy, reach := range s.policies {
		if r.kind == topology.KindQueue && effective.MayHavePolicy(reach.ForQueue(form.queue(r.name))) ||
			r.kind == topology.KindExchange && effective.MayHavePolicy(reach.ForExchange(form.exchange(r.name))) {
			changes = append(changes, policy)
		}
	}
	return changes
}

// spareWhatIsStillUsed leaves out the pruning of what an object hands its messages to, if the
// change that ends that use is left out.
func (s *selection) spareWhatIsStillUsed() {
	if !slices.ContainsFunc(s.changes, func(c *Change) bool { return s.taken[c] && c.deletesQueueOrExchange() }) {
		return
	}
	resolved := topology.Resolve(s.before.vhost)
	isLeftOut := func(c *Change) bool { return c != nil && !s.taken[c] }
	visited := map[ref]bool{}
	var spare func(r ref)
	spareTargetsOf := func(user ref) {
		for _, use := range handsTo(user, resolved) {
			spare(use.target)
		}
	}
	spare = func(r ref) {
		if visited[r] || !s.before.has(r) {
			return
		}
		visited[r] = true
		if change := s.named[r]; change != nil && change.Action == Delete && !change.renames() {
			for _, deletion := range append(slices.Concat(s.bindingsFrom[r], s.bindingsInto[r]), change) {
				delete(s.taken, deletion)
			}
		}
		spareTargetsOf(r)
		for _, binding := range s.before.bindingsOn(r) {
			spare(destinationOf(binding))
		}
	}
	for _, r := range s.before.named {
		if isLeftOut(s.named[r]) || slices.ContainsFunc(s.policiesOf(r, s.before.object(r, s.version)), isLeftOut) {
			spareTargetsOf(r)
		}
	}
}

// takeRouteThrough sees that messages which are sent to the object find it, and get on from there.
func (s *selection) takeRouteThrough(r ref) {
	if change := s.named[r]; change != nil && change.Action == Create {
		s.take(change)
	}
	if r.kind != topology.KindExchange || s.routed[r] {
		return
	}
	s.routed[r] = true
	s.take(filter(s.bindingsFrom[r], func(c *Change) bool { return c.Action == Create })...)
}

// takeFeedersOf takes the changes that point dead letters to a queue's new name.
func (s *selection) takeFeedersOf(queue string) {
	for _, change := range s.named {
		if slices.Contains(change.handsMessagesTo(), queueRef(queue)) {
			s.take(change)
		}
	}
}

// handsMessagesTo gives the exchanges that a new form names, and the queue that it dead-letters to by name.
func (c *Change) handsMessagesTo() []ref {
	targets := c.refersTo()
	for _, key := range []string{setting.Argument(setting.DeadLetterRoutingKey), setting.DeadLetterRoutingKey} {
		if name, named := c.After.entries()[key].(string); named && slices.Contains(targets, exchangeRef("")) {
			targets = append(targets, queueRef(name))
		}
	}
	return targets
}

// checkTargets catches a misspelt name, which would otherwise read as "no changes".
func checkTargets(globs []string, vhosts []*vhostPlan) error {
	for _, glob := range globs {
		matches := func(r ref) bool { return wildcard.Matches(glob, r.name) }
		if !slices.ContainsFunc(vhosts, func(v *vhostPlan) bool {
			return slices.ContainsFunc(v.desired.named, matches) || slices.ContainsFunc(v.before.named, matches)
		}) {
			return fmt.Errorf("--target %s matches no object, in the file or on the broker; only * is special in it", display.ShellWord(glob))
		}
	}
	return nil
}
