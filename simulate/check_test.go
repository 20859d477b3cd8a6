package simulate_test

import (
	"slices"
	"testing"

	"github.com/rmqtopo/rmqtopo/simulate"
	"github.com/rmqtopo/rmqtopo/topology"
)

func TestOnlyAFailedTestLooksForNearMisses(t *testing.T) {
	loaded, err := topology.Parse("t.yaml", []byte(`
queues: {q: {bindings: [{exchange: amq.direct, key: order}]}}
tests:
  - {name: passes, publish: {exchange: amq.direct, key: ordre}, expect: {queues: []}}
  - {name: fails, publish: {exchange: amq.direct, key: ordre}, expect: {queues: [q]}}`), topology.Options{})
	if err != nil {
		t.Fatal(err)
	}
	simulator := simulate.New(topology.Resolve(loaded.Vhosts[0]))
	for _, test := range loaded.Vhosts[0].Tests {
		result := simulator.Test(test)
		hinted := slices.ContainsFunc(result.Trace.Steps, func(step simulate.Step) bool { return len(step.Notes) > 0 })
		if hinted != (test.Name == "fails") {
			t.Errorf("%s: hinted is %v", test.Name, hinted)
		}
	}
}
