package apply_test

import (
	"strings"
	"testing"

	"github.com/rmqtopo/rmqtopo/apply"
)

func TestATopologyReachesOnlyTheClusterThatItNames(t *testing.T) {
	onBrokers(t, func(s site) {
		const queue = "queues: {q: {}}\n"
		name := s.plan(queue).Cluster.Name
		elsewhere := queue + "cluster: elsewhere"
		_, err := apply.NewPlan(s.Context(), s.connection(), s.file(elsewhere), apply.PlanOptions{})
		expectError(s, err, `for cluster "elsewhere"`, name)
		_, err = s.try(elsewhere, apply.Options{})
		expectError(s, err, `for cluster "elsewhere"`)

		// With another name in it, the plan is one for a cluster that has the same id, as a restored copy does.
		saved := s.save(queue + "cluster: '" + name + "'")
		_, err = s.applySaved(strings.Replace(saved, name, "elsewhere", 1), apply.Allowances{})
		expectError(s, err, "made for another cluster")
		expect(s, "nothing was made", changes(s.plan(queue)), "create queue q")

		_, err = s.applySaved(saved, apply.Allowances{})
		s.must(err)
		expect(s, "second plan", changes(s.plan(queue)))
	})
}
