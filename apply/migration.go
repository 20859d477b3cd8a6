package apply

import (
	"context"
	"errors"
	"strings"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/topology"
)

func (v *vhostPlan) setState(state *broker.State) error {
	whole := state.Whole()
	whole.Queues = filter(whole.Queues, func(q *topology.Queue) bool { return !strings.HasPrefix(q.Name, "rmqtopo.") })
	v.state, v.before = state, newCatalog(whole)
	return nil
}

func (v *vhostPlan) unfinished() map[ref]bool { return nil }

func (v *vhostPlan) resume(map[ref]bool) {}

func (v *vhostPlan) explainMigrations(map[string]load, []string) {
	for _, change := range v.selected(Replace, topology.KindExchange, topology.KindQueue) {
		change.block("unsupported", "", errNoReplacement.Error())
	}
}

var errNoReplacement = errors.New("replacing is not supported yet")

func (s *session) replace(context.Context, *vhostPlan, *Change) error { return errNoReplacement }
