package upgrade

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
	"github.com/rmqtopo/rmqtopo/internal/facts/setting"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/topology"
	"github.com/rmqtopo/rmqtopo/validate"
)

func (p *pass) checkMirroring() {
	if !p.gains(facts.MirroringRemoved) {
		return
	}
	mirrored := map[*topology.Policy][]*topology.QueueSettings{}
	for _, q := range p.before.Queues {
		if policy := mirroredBy(q); policy != nil && !q.External && !p.silenced(mirroringRule, &q.Declaration) {
			mirrored[policy] = append(mirrored[policy], q)
		}
	}
	for _, policy := range p.before.Vhost.Policies {
		p.checkMirroringPolicy(topology.KindPolicy, policy, mirrored[policy])
	}
	for _, policy := range p.before.Vhost.OperatorPolicies {
		p.checkMirroringPolicy(topology.KindOperatorPolicy, policy, mirrored[policy])
	}
}

// mirroredBy returns the policy that asks for a second copy of the queue, or nil.
func mirroredBy(q *topology.QueueSettings) *topology.Policy {
	for _, policy := range slices.Concat(effective.Candidates(q.OperatorPolicy), effective.Candidates(q.Policy)) {
		if policy != nil && q.Type == topology.Classic && facts.AsksForMirrors(policy.Definition[setting.HAMode], policy.Definition[setting.HAParams]) {
			return policy
		}
	}
	return nil
}

func isMirroringKey(key string) bool { return setting.Find(key).Mirroring }

func (p *pass) checkMirroringPolicy(kind topology.Kind, policy *topology.Policy, queues []*topology.QueueSettings) {
	keys := slices.DeleteFunc(policy.Definition.Keys(), func(key string) bool { return !isMirroringKey(key) })
	if len(keys) == 0 {
		return
	}
	// The refusal has the same cause, so it is told here.
	p.lint = slices.DeleteFunc(p.lint, func(f newFinding) bool { return f.refuses(object{kind, policy.Name}, keys[0]) })
	if p.silenced(mirroringRule, &policy.Declaration) {
		return
	}
	label := display.Object(kind, policy.Name)
	finding := validate.Finding{
		Kind: kind, Name: policy.Name, Pos: policy.At("definition", keys[0]),
		Message: fmt.Sprintf("RabbitMQ %s has no mirroring, and refuses to set or import %s with %s. %s", p.To, label, display.Names(keys), p.inPlace()),
		Fix:     "take mirroring out of the policy: " + p.withoutKeys(kind, policy, isMirroringKey),
	}
	if len(queues) == 0 {
		p.report(mirroringRule, finding)
		return
	}
	loss := fmt.Sprintf("classic %s will no longer be replicated", named(queues))
	if p.oneNode {
		loss = fmt.Sprintf("classic %s will not be replicated (with one node, there is no mirror today either)", named(queues))
	}
	finding.Message = loss + ": " + finding.Message
	finding.Fix = p.keepReplicated(policy, queues) + "; then " + finding.Fix
	finding.Related = queues[0].Pos
	p.reportQueues(mirroringRule, queues, finding)
}

// inPlace says what an upgrade in place does with a mirroring policy.
func (p *pass) inPlace() string {
	if p.oneNode {
		return "An upgrade in place keeps the policy, and its other keys still apply"
	}
	return "While the policy is there, a node that is upgraded beside old ones fails to start; a single node starts, and the other keys still apply"
}

// keepReplicated says how to turn the queues into quorum queues.
func (p *pass) keepReplicated(policy *topology.Policy, queues []*topology.QueueSettings) string {
	converted := &topology.Vhost{Name: p.before.Vhost.Name, Version: p.before.Version}
	for _, q := range queues {
		copied := *q.Queue
		copied.Type = topology.Quorum
		converted.Queues = append(converted.Queues, &copied)
	}
	refused := map[string]bool{}
	for _, refusal := range topology.Resolve(converted).Refusals() {
		refused[refusal.Name] = refused[refusal.Name] || refusal.Kind == topology.KindQueue
	}
	var remarks []string
	if unfit := slices.DeleteFunc(namesOf(queues), func(name string) bool { return !refused[name] }); len(unfit) > 0 {
		remarks = append(remarks, display.Names(unfit)+" must first lose what only a classic queue can have")
	}
	lost := slices.DeleteFunc(policy.Definition.Keys(), func(key string) bool { return !setting.Find(key).ShapesLife })
	if len(lost) > 0 {
		remarks = append(remarks, "a quorum queue needs "+display.Names(lost)+" from a policy that applies to it")
	}
	remarks = append(remarks, "applications that declare one must change too")
	return "before the upgrade, give the queues that need replicas type: quorum and run `rmqtopo apply --migrate` (" + strings.Join(remarks, "; ") + ")"
}
