package plan

import (
	"fmt"

	"github.com/rmqtopo/rmqtopo/apply"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/internal/text/group"
	"github.com/rmqtopo/rmqtopo/topology"
)

// maxRoutine is how many routine changes of one sort are listed in a vhost.
const maxRoutine = 100

// batch is a sort of routine change. Its zero value stands for those that are always listed.
type batch struct {
	action apply.Action
	kind   topology.Kind
}

// batchOf counts as routine what has no hazard and either adds an object, or removes a
// binding, whose consequence the routing section tells.
func batchOf(change *apply.Change) batch {
	adds := change.Action == apply.Create && (change.Kind == topology.KindQueue || change.Kind == topology.KindExchange)
	if len(change.Hazards) == 0 && (adds || change.Kind == topology.KindBinding) {
		return batch{change.Action, change.Kind}
	}
	return batch{}
}

func bulkOf(changes []*apply.Change) map[batch][]*apply.Change {
	bulk := map[batch][]*apply.Change{}
	for _, alike := range group.By(changes, batchOf) {
		if sort := batchOf(alike[0]); sort != (batch{}) && len(alike) > maxRoutine {
			bulk[sort] = alike
		}
	}
	return bulk
}

func describeBatch(changes []*apply.Change) string {
	first := changes[0]
	count := display.Count(len(changes), string(first.Kind))
	if first.Kind == topology.KindBinding {
		return fmt.Sprintf("%s, such as %s; %s", count, display.Text(first.Name), seeJSON)
	}
	return fmt.Sprintf("%s: %s; %s", count, display.Names(group.Names(changes, func(c *apply.Change) string { return c.Name })), seeJSON)
}

const seeJSON = "--output json lists them all"
