package adopt

import (
	"fmt"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/internal/text/group"
	"github.com/rmqtopo/rmqtopo/topology"
	"github.com/rmqtopo/rmqtopo/validate"
)

// fault is what lint finds on one object, in a form that compares across files.
type fault struct {
	vhost, rule string
	severity    validate.Severity
	kind        topology.Kind
	name        string
}

func faultsIn(written *topology.Topology) (faults []fault) {
	for _, vhost := range written.Resolve() {
		for _, finding := range validate.Check(vhost, validate.Options{}) {
			for _, name := range append([]string{finding.Name}, finding.Also...) {
				faults = append(faults, fault{finding.Vhost, finding.Rule, finding.Severity, finding.Kind, name})
			}
		}
	}
	return faults
}

// baseline is what a file with nothing left out would have.
type baseline struct {
	whole  *topology.Topology
	faults map[fault]bool
}

func baselineOf(whole *topology.Topology) baseline {
	// What no file can hold may be among the objects that are left out, so that is no failure yet.
	if _, written, err := Write(whole); err == nil {
		whole = written
	}
	b := baseline{whole, map[fault]bool{}}
	for _, f := range faultsIn(whole) {
		b.faults[f] = true
	}
	return b
}

// newFaults lints the file as validate does, and then as plan does, under all the broker's policies.
func (b baseline) newFaults(chosen *topology.Topology) ([]fault, error) {
	_, written, err := Write(chosen)
	if err != nil {
		return nil, err
	}
	faults := faultsIn(written)
	lacksPolicies := false
	isOwn := func(p *topology.Policy) bool { return !p.External }
	for _, vhost := range written.Vhosts {
		whole := b.whole.Vhost(vhost.Name)
		lacksPolicies = lacksPolicies || len(filter(slices.Concat(vhost.Policies, vhost.OperatorPolicies), isOwn)) < len(whole.Policies)+len(whole.OperatorPolicies)
		vhost.Policies, vhost.OperatorPolicies = whole.Policies, whole.OperatorPolicies
	}
	if lacksPolicies {
		// Plan does not blame a file for someone else's policy.
		isOnObject := func(f fault) bool { return f.kind != topology.KindPolicy && f.kind != topology.KindOperatorPolicy }
		faults = append(faults, filter(faultsIn(written), isOnObject)...)
	}
	return filter(faults, func(f fault) bool { return !b.faults[f] }), nil
}

// silenceNewErrors adds lint_ignore for the errors that come only of what is left out and can have no stub,
// such as a queue whose name changes at each start. They would keep the file from being applied.
func (b baseline) silenceNewErrors(chosen *topology.Topology, notices vhostNotices) error {
	var silenced []fault
	// One finding can stand in for another, which shows once the first is silenced.
	for before := -1; before < len(silenced); {
		before = len(silenced)
		added, err := b.newFaults(chosen)
		if err != nil {
			return err
		}
		for _, f := range filter(added, func(f fault) bool { return f.severity == validate.Error }) {
			if object := declarationOf(chosen.Vhost(f.vhost), f); !slices.Contains(object.LintIgnore, f.rule) {
				object.LintIgnore = append(slices.Clip(object.LintIgnore), f.rule)
				silenced = append(silenced, f)
			}
		}
	}
	for _, faults := range group.By(silenced, func(f fault) fault { return fault{vhost: f.vhost, rule: f.rule, kind: f.kind} }) {
		first, names := faults[0], group.Names(faults, func(f fault) string { return f.name })
		notices.in(first.vhost)(fmt.Sprintf("lint_ignore silences %s, which arises only because something is left out, for %s", first.rule, display.Objects(first.kind, names)))
	}
	return nil
}

// declarationOf gives the vhost's own for a kind that has no lint_ignore in a file.
func declarationOf(vhost *topology.Vhost, f fault) *topology.Declaration {
	found := &vhost.Declaration
	consider := func(kind topology.Kind, name string, declaration *topology.Declaration) {
		if kind == f.kind && name == f.name {
			found = declaration
		}
	}
	for _, queue := range vhost.Queues {
		consider(topology.KindQueue, queue.Name, &queue.Declaration)
	}
	for _, exchange := range vhost.Exchanges {
		consider(topology.KindExchange, exchange.Name, &exchange.Declaration)
	}
	for _, policy := range vhost.Policies {
		consider(topology.KindPolicy, policy.Name, &policy.Declaration)
	}
	for _, shovel := range vhost.Shovels {
		consider(topology.KindShovel, shovel.Name, &shovel.Declaration)
	}
	for _, publisher := range vhost.Publishers {
		consider(topology.KindPublisher, publisher.Name, &publisher.Declaration)
	}
	for _, test := range vhost.Tests {
		consider(topology.KindTest, test.Name, &test.Declaration)
	}
	return found
}
