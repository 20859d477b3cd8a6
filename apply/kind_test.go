package apply

import (
	"strings"
	"testing"
)

func TestUnknownKindIsAnError(t *testing.T) {
	v := planOffline(t, "queues: {q: {}}", pruneAll, nil)
	v.changes[0].Kind = "widget"
	if err := newPlan(&Cluster{}, []*vhostPlan{v}).validate(); err == nil || !strings.Contains(err.Error(), `no kind of object "widget"`) {
		t.Errorf("a saved plan with it gives %v", err)
	}
	// The session has no broker, so anything but a refusal would panic.
	s := &session{outcomes: map[changeKey]error{}}
	if err := s.execute(t.Context(), []*vhostPlan{v}); err == nil || !strings.Contains(err.Error(), `no kind of object "widget"`) {
		t.Errorf("applying it gives %v", err)
	}
}
