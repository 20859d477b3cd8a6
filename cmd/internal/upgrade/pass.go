package upgrade

import (
	"cmp"
	"slices"
	"sync"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/internal/text/group"
	"github.com/rmqtopo/rmqtopo/simulate"
	"github.com/rmqtopo/rmqtopo/topology"
	"github.com/rmqtopo/rmqtopo/validate"
)

// pass is the check of one vhost.
type pass struct {
	Options
	source
	before, after *topology.Resolved
	findings      []validate.Finding
	// survey is that of the vhost under the new version.
	survey func() *simulate.Survey
	// lint has the findings that are new under the new version.
	lint []newFinding
	// explained are the objects whose new lint findings follow from a change that a rule here has dealt with.
	explained map[object]bool
	// suggested are the policies that the fixes so far would add.
	suggested []*topology.Policy
}

type object struct {
	kind topology.Kind
	name string
}

func (p *pass) run() []validate.Finding {
	p.survey = sync.OnceValue(func() *simulate.Survey { return simulate.New(p.after).Survey() })
	p.lint = p.newLint()
	p.checkMirroring()
	p.checkSettings()
	p.checkDeliveryLimits()
	p.checkBehaviour()
	p.reportLint()
	slices.SortStableFunc(p.findings, func(a, b validate.Finding) int { return a.Pos.Compare(b.Pos) })
	return p.findings
}

// gains reports whether the upgrade brings the feature.
func gains(from, to topology.Version, feature facts.Feature) bool {
	return feature.In(to) && !feature.In(from)
}

func (p *pass) gains(feature facts.Feature) bool { return gains(p.before.Version, p.To, feature) }

// ownQueues are those under the new version that can be at fault.
func (p *pass) ownQueues() []*topology.QueueSettings {
	return slices.DeleteFunc(slices.Clone(p.after.Queues), func(q *topology.QueueSettings) bool { return q.External })
}

// silenced reports whether the rule is off for the run, for the vhost or for any of the objects.
func (p *pass) silenced(rule validate.Rule, objects ...*topology.Declaration) bool {
	vhost := p.after.Vhost
	return slices.Contains(p.Ignore, rule.Name) || vhost.LintRules[rule.Name] == "off" || slices.Contains(vhost.LintIgnore, rule.Name) ||
		slices.ContainsFunc(objects, func(d *topology.Declaration) bool { return slices.Contains(d.LintIgnore, rule.Name) })
}

// silencedFor also heeds the queue's policy, as lint does.
func (p *pass) silencedFor(rule validate.Rule, q *topology.QueueSettings) bool {
	return p.silenced(rule, &q.Declaration) || q.Policy.Winner != nil && p.silenced(rule, &q.Policy.Winner.Declaration)
}

// report gives the finding the severity that the file sets, or else its own, or else the rule's.
func (p *pass) report(rule validate.Rule, finding validate.Finding) {
	finding.Rule = rule.Name
	finding.Severity = cmp.Or(validate.Severity(p.after.Vhost.LintRules[rule.Name]), finding.Severity, rule.Severity)
	p.add(finding)
}

func (p *pass) reportQueues(rule validate.Rule, queues []*topology.QueueSettings, finding validate.Finding) {
	names := namesOf(queues)
	finding.Kind, finding.Name, finding.Also = topology.KindQueue, names[0], names[1:]
	finding.Pos = cmp.Or(finding.Pos, queues[0].Pos)
	p.report(rule, finding)
}

func (p *pass) add(finding validate.Finding) {
	if finding.Kind != "" {
		finding.Vhost = p.after.Vhost.Name
	}
	if p.live {
		finding.Witness = nil // It needs a file.
	}
	if p.live && finding.Kind != "" {
		finding.Message = "vhost " + display.Name(finding.Vhost) + ": " + finding.Message
	}
	p.findings = append(p.findings, finding)
}

func namesOf(queues []*topology.QueueSettings) []string {
	return group.Names(queues, func(q *topology.QueueSettings) string { return q.Name })
}

// named reads "queue a", or "queues a and b".
func named(queues []*topology.QueueSettings) string {
	return display.Objects(topology.KindQueue, namesOf(queues))
}
