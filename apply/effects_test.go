package apply

import (
	"testing"

	"github.com/rmqtopo/rmqtopo/topology"
)

func TestEmptyPlanDoesNoRoutingWork(t *testing.T) {
	// Resolving this vhost, the first step of any routing work, would panic.
	vhost := &topology.Vhost{Queues: []*topology.Queue{nil}}
	effects := effectsOf([]*vhostPlan{{before: &index{vhost: vhost}, after: vhost}})
	if effects.Routing == nil || effects.LosesRoutes() {
		t.Errorf("got %+v, want empty lists", effects)
	}
}
