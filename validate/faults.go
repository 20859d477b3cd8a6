package validate

import (
	"cmp"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/fault"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/internal/text/group"
	"github.com/rmqtopo/rmqtopo/internal/text/suggest"
	"github.com/rmqtopo/rmqtopo/topology"
)

// faults returns the faults of those kinds that lint_ignore does not silence.
func (p *pass) faults(kinds ...fault.Kind) []*fault.Fault {
	var faults []*fault.Fault
	all := p.survey().Faults
	for i := range all {
		if f := &all[i]; slices.Contains(kinds, f.Kind) && !slices.ContainsFunc(p.parties(f), p.silenced) {
			faults = append(faults, f)
		}
	}
	return faults
}

// parties are the objects that take part in a fault. The first is the one that it is reported on.
func (p *pass) parties(f *fault.Fault) []subject {
	if f.Link != nil && len(f.Path) == 0 {
		return []subject{ofLink(f.Link)}
	}
	var parties []subject
	if f.Publisher != nil {
		parties = append(parties, ofPublisher(f.Publisher))
	}
	if f.Binding != nil {
		parties = append(parties, p.ofBinding(f.Binding))
	}
	if f.Kind == fault.LinkTransient {
		parties = append(parties, p.culprit(f))
	}
	queues := []*topology.QueueSettings{}
	for _, leg := range f.Path {
		queues = append(queues, leg.Queue)
	}
	if f.Queue != nil {
		queues = append(queues, f.Queue)
	}
	for _, queue := range queues {
		parties = append(parties, ofQueue(queue.Queue))
	}
	if f.Exchange != nil {
		parties = append(parties, ofExchange(f.Exchange.Exchange))
	}
	if f.CulpritKind != "" {
		parties = append(parties, p.culprit(f))
	}
	for _, queue := range queues {
		if policy := queue.Policy.Winner; policy != nil {
			parties = append(parties, ofPolicy(policy, topology.KindPolicy))
		}
	}
	return parties
}

func (p *pass) culprit(f *fault.Fault) subject {
	if f.CulpritKind == topology.KindQueue {
		return ofQueue(p.Queue(f.Culprit).Queue)
	}
	return ofExchange(p.Exchange(f.Culprit).Exchange)
}

// witnessAttempts is how many of a cause's faults are tried for a witness that a run confirms.
const witnessAttempts = 5

// reportByCause makes one finding of the faults that have the same cause. The first of
// those passed to describe is the one that the witness shows.
func reportByCause[K comparable](p *pass, faults []*fault.Fault, causeOf func(*fault.Fault) K, describe func([]*fault.Fault) Finding) {
	var causes group.Groups[K, *fault.Fault]
	for _, f := range faults {
		causes.Add(causeOf(f), f)
	}
	for _, key := range causes.Keys {
		members := causes.Members[key]
		shown, witness := p.findWitness(members[:min(len(members), witnessAttempts)])
		members[0], members[shown] = members[shown], members[0]
		finding := describe(members)
		subjects := make([]subject, len(members))
		for i, f := range members {
			subjects[i] = p.parties(f)[0]
		}
		finding.Witness, finding.Also = witness, namesAfterFirst(subjects)
		p.report(subjects[0], finding)
	}
}

// findWitness prefers a single run, which is the easier to read, to an exploration.
func (p *pass) findWitness(faults []*fault.Fault) (index int, witness []string) {
	for i, f := range faults {
		if scenario, shown := f.Witness(); shown {
			return i, p.witnessIn(f.WitnessVhost, scenario)
		}
	}
	for i, f := range faults {
		if f.Exploration == nil {
			continue
		}
		if message, shown := f.Exploration(); shown {
			return i, append(p.witnessIn(f.WitnessVhost, topology.Scenario{Message: message}), "--explore")
		}
	}
	return 0, nil
}

// written identifies where a setting is written, which a policy or defaults may do for many objects.
type written struct {
	pos    topology.Position
	policy *topology.Policy
	object string
}

func writtenAt(from topology.Origin, object string) written {
	switch {
	case from.Policy != nil:
		return written{policy: from.Policy}
	case from.Pos.Line == 0:
		return written{object: object}
	}
	return written{pos: from.Pos}
}

// byPolicy names the policy that gives a setting, as a remark.
func byPolicy(from topology.Origin) string {
	if from.Policy == nil {
		return ""
	}
	return " (set by " + from.String() + ")"
}

func queueNames(faults []*fault.Fault) string {
	return display.Names(group.Names(faults, func(f *fault.Fault) string { return f.Queue.Name }))
}

func exchangeNames(faults []*fault.Fault) string {
	return display.Names(group.Names(faults, func(f *fault.Fault) string { return f.Exchange.Name }))
}

func exchangeLabel(name string) string { return display.Object(topology.KindExchange, name) }

func routesByHeaders(exchange *topology.ExchangeSettings) bool {
	return exchange.RoutesAs() == topology.Headers
}

// describeExample describes the example message of a fault that is decided at that exchange.
func describeExample(f *fault.Fault, at *topology.ExchangeSettings) string {
	if routesByHeaders(at) {
		return "a message with headers " + f.Headers.String()
	}
	return "key " + display.Name(f.Key)
}

// nearestLimit bounds the searches for a near binding in one rule, each of which reads a whole exchange.
const nearestLimit = 20

// nearestFinder points a finding at the binding that comes closest to a fault's example.
type nearestFinder struct {
	*pass
	searches int
}

func (n *nearestFinder) add(finding *Finding, f *fault.Fault) {
	at := cmp.Or(f.DeadEnd, f.Exchange)
	if at != f.Exchange {
		finding.Message += "; it gets as far as " + exchangeLabel(at.Name)
	}
	n.searches++
	if n.searches > nearestLimit {
		return
	}
	nearest := n.simulator.Nearest(topology.Message{Exchange: at.Name, Key: f.Key, Headers: f.Headers})
	if len(nearest) > 0 {
		finding.Message += "; the nearest binding is " + nearest[0].String()
		finding.Related = nearest[0].Pos
		if _, slip := suggest.Nearest(cmp.Or(f.Pattern, f.Key), []string{nearest[0].Key}); slip && !routesByHeaders(at) {
			n.misspelt = append(n.misspelt, nearest[0])
		}
	}
}
