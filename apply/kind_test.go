package apply

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/rmqtopo/rmqtopo/topology"
)

func TestUnknownKindIsAnError(t *testing.T) {
	v := planOffline(t, "queues: {q: {}}", pruneAll, nil)
	v.changes[0].Kind = "shovel"
	if err := newPlan(&Cluster{}, []*vhostPlan{v}).validate(); err == nil || !strings.Contains(err.Error(), `no kind of object "shovel"`) {
		t.Errorf("a saved plan with it gives %v", err)
	}
	// The session has no broker, so anything but a refusal would panic.
	s := &session{outcomes: map[changeKey]error{}}
	if err := s.applyVhost(t.Context(), v); err == nil || !strings.Contains(err.Error(), `no kind of object "shovel"`) {
		t.Errorf("applying it gives %v", err)
	}
}

func TestSecretsAreMaskedInAPlanAndKeptForTheApply(t *testing.T) {
	k := &kind{secrets: []string{"uri", "token"}}
	form := func(uri string) *Object {
		return &Object{Value: topology.Table{"uri": uri, "token": "same-password", "hops": int64(1)}}
	}
	change := &Change{Action: Update, Before: form("amqp://u:old-password@h"), After: form("amqp://u:new-password@h")}
	shown := k.withoutSecrets(change)
	encoded, err := json.Marshal(shown)
	if err != nil || strings.Contains(string(encoded), "password") || !strings.Contains(string(encoded), `"hops":1`) {
		t.Errorf("the plan has %s, %v", encoded, err)
	}
	if got := fieldNames(shown.Fields()); got != "uri" {
		t.Errorf("the plan shows a change of %q, want only uri", got)
	}
	if k.lacksSecrets(change.After) || !k.lacksSecrets(shown.After) {
		t.Errorf("the apply has %v, and the plan %v", change.After.Value, shown.After.Value)
	}
}
