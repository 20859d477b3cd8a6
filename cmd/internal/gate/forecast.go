package gate

import (
	"cmp"
	"slices"
	"sync"

	"github.com/rmqtopo/rmqtopo/apply"
	"github.com/rmqtopo/rmqtopo/topology"
	"github.com/rmqtopo/rmqtopo/validate"
)

// Forecast is lint that runs while the broker is still being read. It assumes that the broker
// adds nothing to the file but its version, and counts only if the plan bears that out.
type Forecast struct {
	assumed func() []*topology.Vhost
	result  func() ([]validate.Finding, []*topology.Resolved)
}

// StartForecast calls version in the background.
func StartForecast(desired *topology.Topology, version func() topology.Version) *Forecast {
	f := &Forecast{}
	f.assumed = sync.OnceValue(func() []*topology.Vhost { return assumedVhosts(desired, version()) })
	f.result = sync.OnceValues(func() ([]validate.Finding, []*topology.Resolved) {
		return lint(resolveWithOthers(f.assumed(), desired.Others, nil))
	})
	go f.result()
	return f
}

// assumedVhosts are in the order of a plan, with their policies in that of the broker.
func assumedVhosts(desired *topology.Topology, version topology.Version) (vhosts []*topology.Vhost) {
	byName := func(policies []*topology.Policy) []*topology.Policy {
		return slices.SortedFunc(slices.Values(policies), func(a, b *topology.Policy) int { return cmp.Compare(a.Name, b.Name) })
	}
	for _, declared := range desired.Vhosts {
		after := &topology.Vhost{Version: version, Policies: byName(declared.Policies), OperatorPolicies: byName(declared.OperatorPolicies)}
		vhosts = append(vhosts, onThisBroker(declared, after))
	}
	slices.SortFunc(vhosts, func(a, b *topology.Vhost) int { return cmp.Compare(a.Name, b.Name) })
	return vhosts
}

// Lint returns the findings on [Vhosts], and those vhosts. The forecast may be nil.
func Lint(desired *topology.Topology, plan *apply.Plan, forecast *Forecast) ([]validate.Finding, []*topology.Resolved) {
	if forecast != nil && forecast.holds(desired, plan) {
		return forecast.result()
	}
	return lint(Vhosts(desired, plan))
}

func (f *Forecast) holds(desired *topology.Topology, plan *apply.Plan) bool {
	return len(plan.Linked) == 0 && slices.EqualFunc(f.assumed(), plan.Vhosts, func(assumed *topology.Vhost, transition apply.Transition) bool {
		return isLintedAlike(assumed, onThisBroker(desired.Vhost(transition.After.Name), transition.Whole))
	})
}

// isLintedAlike compares all that [onThisBroker] sets. Objects count as alike only if they are the file's own.
func isLintedAlike(a, b *topology.Vhost) bool {
	return a.Name == b.Name && a.Version == b.Version &&
		slices.Equal(a.Policies, b.Policies) && slices.Equal(a.OperatorPolicies, b.OperatorPolicies) &&
		slices.Equal(a.Exchanges, b.Exchanges) && slices.Equal(a.Queues, b.Queues) &&
		slices.Equal(a.Upstreams, b.Upstreams) && slices.Equal(a.UpstreamSets, b.UpstreamSets)
}

func lint(vhosts []*topology.Resolved) ([]validate.Finding, []*topology.Resolved) {
	var findings []validate.Finding
	for _, vhost := range vhosts {
		findings = append(findings, validate.Check(vhost, validate.Options{})...)
	}
	return findings, vhosts
}
