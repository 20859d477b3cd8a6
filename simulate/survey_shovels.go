package simulate

import (
	"cmp"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
	"github.com/rmqtopo/rmqtopo/internal/facts/link"
	"github.com/rmqtopo/rmqtopo/internal/fault"
	"github.com/rmqtopo/rmqtopo/internal/flow"
	"github.com/rmqtopo/rmqtopo/internal/keyset"
	"github.com/rmqtopo/rmqtopo/topology"
)

// shovelSurvey follows what the shovels of a vhost carry, into whichever vhosts they lead to.
type shovelSurvey struct {
	*surveyor
	// The other vhosts are worked out on first use.
	networks   map[*link.Site]*flow.Network
	traffics   map[*link.Site]*flow.Traffic
	simulators map[*link.Site]*Simulator
}

// cargo is a set of messages that a shovel takes.
type cargo struct {
	*flow.Flow
	// site is where they are published. If the shovel's source is outside the input, that is its destination.
	site *link.Site
}

func (v *surveyor) checkShovels() {
	home := v.simulator.web.Home
	s := &shovelSurvey{
		surveyor: v, networks: map[*link.Site]*flow.Network{home: v.Network},
		traffics: map[*link.Site]*flow.Traffic{home: v.Traffic}, simulators: map[*link.Site]*Simulator{home: v.simulator},
	}
	for _, l := range v.simulator.web.Links {
		if l.Vhost != home.Name || l.IsFederation() || l.Converts() || s.siteOf(l.To) == nil {
			continue
		}
		cargoes := s.cargoesOf(l)
		v.Ask(flow.Place{Kind: l.Kind, Name: l.Name}, func() {
			s.checkRoutes(l, cargoes)
			if s.siteOf(l.From) != nil {
				s.checkLoop(l, cargoes)
				s.checkOverflow(l, cargoes)
			}
		})
	}
}

func (s *shovelSurvey) siteOf(end link.End) *link.Site { return s.simulator.web.SiteOf(end) }

func (s *shovelSurvey) network(site *link.Site) *flow.Network {
	if s.networks[site] == nil {
		s.networks[site] = flow.NewSiteNetwork(site, s.Solver)
		s.networks[site].TrustOthers = true
	}
	return s.networks[site]
}

// cargoesOf gives what can reach the shovel's source. Of one outside the input, anything is taken to.
func (s *shovelSurvey) cargoesOf(l *link.Link) (cargoes []cargo) {
	from, to := s.siteOf(l.From), s.siteOf(l.To)
	target, key := l.Target("")
	entry := s.network(to).Exchange(target)
	if from == nil || s.network(from).SourceOf(l) == nil {
		switch {
		case entry == nil || l.To.Kind == "":
			return nil
		case key != nil:
			return []cargo{{&flow.Flow{Entry: entry, Set: keyset.Of(keyset.Literal(*key))}, to}}
		}
		return []cargo{{&flow.Flow{Entry: entry, Set: keyset.Of(keyset.AnyKey()), Guessed: true}, to}}
	}
	if s.traffics[from] == nil {
		s.traffics[from] = flow.Likely(s.network(from))
	}
	for _, f := range s.traffics[from].Intake(s.network(from).SourceOf(l)).Flows {
		cargoes = append(cargoes, cargo{f, from})
	}
	return cargoes
}

// across gives the exchange at which messages that were published to entry arrive, which may be nil, and what they are then.
func (s *shovelSurvey) across(l *link.Link, entry *flow.Exchange, set keyset.Set) (*flow.Exchange, keyset.Set) {
	target, key := l.Target(entry.Name)
	if key != nil {
		set = set.WithKeysOf(keyset.Of(keyset.Literal(*key)))
	}
	if x := s.network(s.siteOf(l.To)).Exchange(target); x != nil && !x.Internal {
		return x, set
	}
	return nil, set
}

// replacesKey is true of a shovel that sets a key, or names a queue.
func replacesKey(l *link.Link) bool {
	_, key := l.Target("")
	return key != nil
}

// scenarioOf publishes a member of the cargo that crosses the shovel as one of the arrived set.
func (s *shovelSurvey) scenarioOf(c cargo, rekeyed bool, arrived keyset.Set) topology.Scenario {
	if rekeyed {
		arrived = arrived.WithKeysOf(c.Set)
	}
	return s.network(c.site).Scenario(c.Flow, s.network(c.site).Example(arrived))
}

// run returns an empty trace for a scenario that cannot be run.
func (s *shovelSurvey) run(site *link.Site, scenario topology.Scenario) *Trace {
	if s.simulators[site] == nil {
		s.simulators[site] = New(site.Declared)
	}
	trace, _ := s.simulators[site].play(scenario, 0)
	return cmp.Or(trace, &Trace{})
}

func (s *shovelSurvey) addShown(flaw fault.Fault, c cargo, scenario topology.Scenario) {
	flaw.WitnessVhost = c.site.Name
	s.add(flaw, func() topology.Scenario { return scenario }, nil)
}

// checkRoutes leaves a missing exchange or queue to the rule for that.
func (s *shovelSurvey) checkRoutes(l *link.Link, cargoes []cargo) {
	if l.To.Kind == topology.KindQueue {
		return
	}
	there := s.network(s.siteOf(l.To))
	var flaw *fault.Fault
	var shownBy cargo
	var witness topology.Scenario
	delivered := false
	for _, c := range cargoes {
		x, set := s.across(l, c.Entry, c.Set)
		if x == nil {
			continue
		}
		some := there.Delivers(x, set, flow.Scope{})
		delivered = delivered || some
		// Where the keys or the headers are only assumed, it takes an exchange that routes none of them.
		isAssumed := c.Guessed && !replacesKey(l) || c.Publisher == nil && x.RoutesAs() == topology.Headers
		m, missed := there.Miss(x, set, nil)
		if flaw != nil || !missed || some && isAssumed {
			continue
		}
		m = there.Realize(m, func(m keyset.Message) bool { return there.Contains(set, m) && !there.Reaches(x, m, nil) })
		sent := m
		if replacesKey(l) {
			sent.Key = s.network(c.site).Example(c.Set).Key
		}
		scenario := s.network(c.site).Scenario(c.Flow, sent)
		isLost := func(e Ending) bool { return e.Reason == Unroutable && e.Vhost == l.To.Vhost && e.Where == x.Name }
		if slices.ContainsFunc(s.run(c.site, scenario).Lost, isLost) {
			flaw = &fault.Fault{Kind: fault.ShovelUnrouted, Link: l, Exchange: x.ExchangeSettings, Key: m.Key.Key(), Headers: m.Headers}
			shownBy, witness = c, scenario
		}
	}
	if flaw != nil {
		flaw.Partial = delivered
		s.addShown(*flaw, shownBy, witness)
	}
}

// checkLoop lets a run decide, on each message that may come back.
func (s *shovelSurvey) checkLoop(l *link.Link, cargoes []cargo) {
	for _, c := range cargoes {
		for _, set := range append(s.returning(l, c), c.Set) {
			scenario := s.scenarioOf(c, false, set)
			if s.leadsToRest(l) && len(facts.ExtraKeys(scenario.Message.Headers)) == 0 {
				continue
			}
			trace := s.run(c.site, scenario)
			for _, loop := range trace.Loops {
				if trace.isInRound(loop, l) {
					s.addShown(fault.Fault{Kind: fault.ShovelLoops, Link: l, Culprit: describeRound(loop.Queues) + ", " + describePeriod(loop.PeriodMillis)}, c, scenario)
					return
				}
			}
		}
	}
}

// leadsToRest is true of a shovel into a queue that takes every message and passes none on.
// It spares a run, which in a large vhost is long.
func (s *shovelSurvey) leadsToRest(l *link.Link) bool {
	site := s.siteOf(l.To)
	q := site.Resolved().Queue(l.To.Name)
	return l.To.Kind == topology.KindQueue && q != nil &&
		!q.DeadLetterExchange.Set && !effective.HasLengthLimit(q) && len(site.LinksFrom(topology.KindQueue, q.Name)) == 0
}

// isInRound reports whether the shovel is part of the loop, and not only on the way to it.
func (t *Trace) isInRound(loop Loop, shovel *link.Link) bool {
	closing := t.Steps[loop.Step-1]
	for id := closing.Parent; id > closing.SameAs; id = t.Steps[id-1].Parent {
		if step := t.Steps[id-1]; step.Kind == StepShovel && step.Where == shovel.Name && step.Vhost == shovel.From.Vhost {
			return true
		}
	}
	return false
}

// returning gives the parts of a cargo that bindings and links lead back to the shovel.
func (s *shovelSurvey) returning(first *link.Link, c cargo) (parts []keyset.Set) {
	type leg struct {
		link  *link.Link
		entry *flow.Exchange
		set   keyset.Set
		// keys are those of the cargo, where a link on the way has replaced them.
		keys *keyset.Set
	}
	type visit struct {
		link *link.Link
		set  keyset.ID
	}
	seen := map[visit]bool{}
	for pending := []leg{{first, c.Entry, c.Set, nil}}; len(pending) > 0 && !s.Exhausted(); pending = pending[1:] {
		at := pending[0]
		if at.keys == nil && replacesKey(at.link) {
			at.keys = new(at.set)
		}
		x, set := s.across(at.link, at.entry, at.set)
		if x == nil {
			continue
		}
		there := s.network(s.siteOf(at.link.To))
		for hop := range there.Route(x, set, flow.Scope{}) {
			if hop.Queue == nil || !hop.Queue.Shovelled {
				continue
			}
			for _, next := range there.CarriersOf(hop.Queue) {
				switch id := (visit{next, hop.Set.ID()}); {
				case next == first:
					parts = append(parts, hop.Set.WithKeysOf(*cmp.Or(at.keys, &hop.Set)))
				case !seen[id] && s.siteOf(next.To) != nil:
					seen[id] = true
					pending = append(pending, leg{next, x, hop.Set, at.keys})
				}
			}
		}
	}
	return parts
}

// checkOverflow fills each queue at the destination that can refuse a message, and sees whether it is then gone.
func (s *shovelSurvey) checkOverflow(l *link.Link, cargoes []cargo) {
	tried := map[*flow.Queue]bool{}
	for _, c := range cargoes {
		x, set := s.across(l, c.Entry, c.Set)
		if x == nil {
			continue
		}
		for hop := range s.network(s.siteOf(l.To)).Route(x, set, flow.Scope{}) {
			q := hop.Queue
			if q == nil || tried[q] || !effective.HasLengthLimit(q.QueueSettings) || effective.DropsOldest(q.QueueSettings) {
				continue
			}
			tried[q] = true
			scenario := s.scenarioOf(c, replacesKey(l), hop.Set)
			scenario.Full = append(scenario.Full, link.QueueID{Vhost: l.To.Vhost, Name: q.Name}.Qualified())
			isLost := func(e Ending) bool {
				return e.Reason == DeliveryLimit && e.Where == l.From.Name || e.Reason == MaxLength && e.Where == q.Name && e.Link == l.String()
			}
			if slices.ContainsFunc(s.run(c.site, scenario).Lost, isLost) {
				s.addShown(fault.Fault{Kind: fault.ShovelOverflows, Link: l, Queue: q.QueueSettings}, c, scenario)
				return
			}
		}
	}
}
