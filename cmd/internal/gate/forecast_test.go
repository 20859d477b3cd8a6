package gate

import (
	"reflect"
	"testing"

	"github.com/rmqtopo/rmqtopo/apply"
	"github.com/rmqtopo/rmqtopo/topology"
)

func TestForecastCountsOnlyIfTheBrokerAddsNothing(t *testing.T) {
	const file = `
queues: {jobs: {message_ttl: 1s}}
policies:
  second: {pattern: ^jobs$, priority: 1, definition: {max-length: 5}}
  first: {pattern: ^jobs$, definition: {expires: 60000}}
`
	desired, err := topology.Parse("file.yaml", []byte(file), topology.Options{})
	if err != nil {
		t.Fatal(err)
	}
	declared, version := desired.Vhosts[0], topology.DefaultVersion()
	foreign := &topology.Policy{Name: "theirs", Pattern: ".*", ApplyTo: "queues", Priority: 9, Definition: topology.Table{"max-length": int64(1)}}
	for name, change := range map[string]func(*apply.Plan, *topology.Vhost){
		"nothing":            func(*apply.Plan, *topology.Vhost) {},
		"another version":    func(_ *apply.Plan, v *topology.Vhost) { v.Version.Major-- },
		"a policy":           func(_ *apply.Plan, v *topology.Vhost) { v.Policies = append(v.Policies, foreign) },
		"an operator policy": func(_ *apply.Plan, v *topology.Vhost) { v.OperatorPolicies = []*topology.Policy{foreign} },
		"an upstream":        func(_ *apply.Plan, v *topology.Vhost) { v.Upstreams = []*topology.Upstream{{Name: "theirs"}} },
		"an upstream set":    func(_ *apply.Plan, v *topology.Vhost) { v.UpstreamSets = []*topology.UpstreamSet{{Name: "theirs"}} },
		"a linked vhost":     func(p *apply.Plan, _ *topology.Vhost) { p.Linked = []*topology.Vhost{{Name: "hub"}} },
	} {
		t.Run(name, func(t *testing.T) {
			after := &topology.Vhost{Name: declared.Name, Version: version, Policies: []*topology.Policy{declared.Policies[1], declared.Policies[0]}}
			plan := &apply.Plan{Vhosts: []apply.Transition{{After: after, Whole: after}}}
			change(plan, after)
			forecast := StartForecast(desired, func() topology.Version { return version })
			if holds := forecast.holds(desired, plan); holds != (name == "nothing") {
				t.Errorf("the forecast holds: %v", holds)
			}
			got, _ := Lint(desired, plan, forecast)
			want, _ := Lint(desired, plan, nil)
			if len(want) == 0 || !reflect.DeepEqual(got, want) {
				t.Errorf("got %v, want %v", got, want)
			}
		})
	}
}
