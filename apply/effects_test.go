package apply

import (
	"strings"
	"testing"
)

func TestEmptyPlanDoesNoRoutingWork(t *testing.T) {
	const vhost = "queues: {work: {bindings: [{exchange: amq.topic, key: a}]}}"
	for file, wantWork := range map[string]bool{vhost: false, strings.Replace(vhost, "key: a", "key: b", 1): true} {
		v := planOffline(t, vhost, file, nil)
		effects := effectsOf([]*vhostPlan{v})
		if worked := v.comparison != nil; worked != wantWork || effects.LosesRoutes() != wantWork || effects.Routing == nil {
			t.Errorf("%s: routing was compared: %t, with %+v", file, worked, effects)
		}
	}
}
