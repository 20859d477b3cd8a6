package validate

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"sync"

	"github.com/rmqtopo/rmqtopo/internal/facts/link"
	"github.com/rmqtopo/rmqtopo/internal/upgraderule"
	"github.com/rmqtopo/rmqtopo/simulate"
	"github.com/rmqtopo/rmqtopo/topology"
)

// analysis is what the rules share on one vhost. Each part is worked out on first use.
type analysis struct {
	*topology.Resolved
	options   Options
	simulator *simulate.Simulator
	survey    func() *simulate.Survey
	results   map[string]*pass
	web       *link.Web
	// externalPolicies has their declarations.
	externalPolicies map[*topology.Declaration]bool
}

func newAnalysis(vhost *topology.Resolved, options Options) *analysis {
	simulator := simulate.New(vhost)
	externalPolicies := map[*topology.Declaration]bool{}
	for _, policy := range slices.Concat(vhost.Vhost.Policies, vhost.Vhost.OperatorPolicies) {
		externalPolicies[&policy.Declaration] = policy.External
	}
	return &analysis{vhost, options, simulator, sync.OnceValue(simulator.Survey), map[string]*pass{}, link.Around(vhost), externalPolicies}
}

func (a *analysis) isOff(rule Rule) bool {
	return slices.Contains(a.options.Ignore, rule.Name) || a.Vhost.LintRules[rule.Name] == "off"
}

// resultOf runs a rule once, unless it is off. A rule that leaves some faults to another asks for
// that one's result, so the order in which they are run makes no difference.
func (a *analysis) resultOf(rule Rule) *pass {
	if a.results[rule.Name] == nil {
		p := &pass{analysis: a, rule: rule}
		if !a.isOff(rule) {
			rule.check(p)
		}
		a.results[rule.Name] = p
	}
	return a.results[rule.Name]
}

// pass is one rule's run, and then its result.
type pass struct {
	*analysis
	rule     Rule
	findings []Finding
	// refused are the places of the values that its findings show the broker to refuse.
	refused map[topology.Position]bool
	// misspelt are the bindings that its findings show to be one slip from a key that is sent.
	misspelt []*topology.Binding
}

// subject is the object that a finding is about.
type subject struct {
	kind topology.Kind
	name string
	*topology.Declaration
	// parent is the object that a binding is written on. Its lint_ignore counts too.
	parent *topology.Declaration
}

func ofQueue(q *topology.Queue) subject {
	return subject{kind: topology.KindQueue, name: q.Name, Declaration: &q.Declaration}
}

func ofExchange(e *topology.Exchange) subject {
	return subject{kind: topology.KindExchange, name: e.Name, Declaration: &e.Declaration}
}

func ofPolicy(policy *topology.Policy, kind topology.Kind) subject {
	return subject{kind: kind, name: policy.Name, Declaration: &policy.Declaration}
}

func ofPublisher(publisher *topology.Publisher) subject {
	return subject{kind: topology.KindPublisher, name: publisher.Name, Declaration: &publisher.Declaration}
}

func ofTest(test *topology.Test) subject {
	return subject{kind: topology.KindTest, name: test.Name, Declaration: &test.Declaration}
}

func ofUser(user *topology.User) subject {
	return subject{kind: topology.KindUser, name: user.Name, Declaration: &user.Declaration}
}

func ofPermission(permission *topology.Permission) subject {
	return subject{kind: topology.KindPermission, name: permission.User, Declaration: &permission.Declaration}
}

func ofTopicPermission(topic *topology.TopicPermission) subject {
	return subject{kind: topology.KindTopicPermission, name: topic.ID(), Declaration: &topic.Declaration}
}

func ofShovel(shovel *topology.Shovel) subject {
	return subject{kind: topology.KindShovel, name: shovel.Name, Declaration: &shovel.Declaration}
}

func ofUpstream(upstream *topology.Upstream) subject {
	return subject{kind: topology.KindUpstream, name: upstream.Name, Declaration: &upstream.Declaration}
}

func ofUpstreamSet(set *topology.UpstreamSet) subject {
	return subject{kind: topology.KindUpstreamSet, name: set.Name, Declaration: &set.Declaration}
}

func ofLink(l *link.Link) subject {
	return subject{kind: l.Kind, name: l.Name, Declaration: l.Declaration}
}

func (p *pass) ofVhost() subject {
	return subject{kind: topology.KindVhost, name: p.Vhost.Name, Declaration: &p.Vhost.Declaration}
}

func (p *pass) ofBinding(b *topology.Binding) subject {
	s := subject{kind: topology.KindBinding, name: b.String(), Declaration: &b.Declaration}
	if queue := p.Queue(b.Destination); queue != nil && b.DestinationKind == topology.KindQueue {
		s.parent = &queue.Declaration
	} else if exchange := p.Exchange(b.Destination); exchange != nil && b.DestinationKind == topology.KindExchange {
		s.parent = &exchange.Declaration
	}
	return s
}

// silenced reports whether lint_ignore turns the running rule off for the subject. A rule
// that gathers several objects into one finding leaves the silenced ones out with it.
func (p *pass) silenced(s subject) bool {
	return slices.Contains(s.LintIgnore, p.rule.Name) || slices.Contains(p.Vhost.LintIgnore, p.rule.Name) ||
		s.parent != nil && slices.Contains(s.parent.LintIgnore, p.rule.Name)
}

// foreign reports whether an object is an external policy, or was added to a file's vhost from elsewhere,
// as plan adds the broker's own policies. It counts in effective settings, and is never itself at fault.
func (p *pass) foreign(object *topology.Declaration) bool {
	return object.Pos.File == "" && p.Vhost.Pos.File != "" || p.externalPolicies[object]
}

// report adds a finding of the running rule, unless it is silenced. Pos defaults to the
// subject's, and Severity to the rule's; lint.rules overrides either severity.
func (p *pass) report(s subject, finding Finding) {
	if p.silenced(s) {
		return
	}
	finding.Rule = p.rule.Name
	finding.Severity = cmp.Or(Severity(p.Vhost.LintRules[p.rule.Name]), finding.Severity, p.rule.Severity)
	p.add(s, finding)
}

func (p *pass) add(s subject, finding Finding) {
	finding.Vhost, finding.Kind, finding.Name = p.Vhost.Name, s.kind, s.name
	finding.Pos = cmp.Or(finding.Pos, s.Pos, p.Vhost.Pos)
	finding.Unasked = s.Unasked
	p.findings = append(p.findings, finding)
}

// witnessIn gives the arguments of a scenario that is published in that vhost, which may be another.
func (p *pass) witnessIn(vhost string, scenario topology.Scenario) []string {
	if vhost == "" || vhost == p.Vhost.Name {
		return simulate.Arguments(scenario)
	}
	return append([]string{"--vhost=" + vhost}, simulate.Arguments(scenario)...)
}

// policies yields the policies, then the operator policies.
func (p *pass) policies() iter.Seq2[*topology.Policy, topology.Kind] {
	return func(yield func(*topology.Policy, topology.Kind) bool) {
		for i, policy := range slices.Concat(p.Vhost.Policies, p.Vhost.OperatorPolicies) {
			kind := topology.KindPolicy
			if i >= len(p.Vhost.Policies) {
				kind = topology.KindOperatorPolicy
			}
			if !yield(policy, kind) {
				return
			}
		}
	}
}

// checkRuleNames reports misspelt rule names, which would otherwise silence nothing in silence.
func (p *pass) checkRuleNames() {
	check := func(s subject, field string, names []string) {
		for _, name := range names {
			if _, err := FindRule(name); err != nil && !slices.Contains(upgraderule.Names(), name) {
				p.add(s, Finding{
					Rule: "schema", Severity: Error, Pos: s.At(field, name),
					Message: fmt.Sprintf("there is no rule %q", name), Fix: unknownRuleFix(name),
				})
			}
		}
	}
	ignores := func(s subject) { check(s, "lint_ignore", s.LintIgnore) }

	check(p.ofVhost(), "rules", slices.Sorted(maps.Keys(p.Vhost.LintRules)))
	ignores(p.ofVhost())
	for _, exchange := range p.Vhost.Exchanges {
		ignores(ofExchange(exchange))
	}
	for _, queue := range p.Vhost.Queues {
		ignores(ofQueue(queue))
	}
	for _, binding := range p.Vhost.Bindings {
		if len(binding.LintIgnore) > 0 {
			ignores(p.ofBinding(binding))
		}
	}
	for policy, kind := range p.policies() {
		ignores(ofPolicy(policy, kind))
	}
	for _, publisher := range p.Vhost.Publishers {
		ignores(ofPublisher(publisher))
	}
	for _, test := range p.Vhost.Tests {
		ignores(ofTest(test))
	}
	for _, user := range p.Vhost.Users {
		ignores(ofUser(user))
	}
	for _, permission := range p.Vhost.Permissions {
		ignores(ofPermission(permission))
	}
	for _, topic := range p.Vhost.TopicPermissions {
		ignores(ofTopicPermission(topic))
	}
	for _, shovel := range p.Vhost.Shovels {
		ignores(ofShovel(shovel))
	}
	for _, upstream := range p.Vhost.Upstreams {
		ignores(ofUpstream(upstream))
	}
}
