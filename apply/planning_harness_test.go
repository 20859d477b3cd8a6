package apply

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rmqtopo/rmqtopo/apply/internal/links"
	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/hazard"
	"github.com/rmqtopo/rmqtopo/topology"
)

func parseVhost(t *testing.T, text string) *topology.Vhost {
	t.Helper()
	parsed, err := topology.Parse("test.yaml", []byte("rabbitmq: '4.2'\n"+text), topology.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return parsed.Vhosts[0]
}

// readOffline starts a plan as if a broker with no links had that vhost.
func readOffline(t *testing.T, live string) *vhostPlan {
	t.Helper()
	vhost := parseVhost(t, live)
	vhost.DefaultQueueType = topology.Classic
	v := &vhostPlan{name: vhost.Name, version: vhost.Version, links: links.Empty(vhost)}
	if err := v.setState(broker.StateOf(vhost)); err != nil {
		t.Fatal(err)
	}
	return v
}

// diffOffline prunes if the file has bounds.
func diffOffline(t *testing.T, live, file string) (*vhostPlan, topology.Problems) {
	t.Helper()
	v := readOffline(t, live)
	v.desired = newIndex(parseVhost(t, file))
	return v, v.diffUntilStable(len(v.desired.vhost.Prune.Only) > 0, &broker.Overview{DefaultQueueType: topology.Classic})
}

// planOffline is a whole plan. Queues are empty unless loads says otherwise.
func planOffline(t *testing.T, live, file string, loads map[string]load) *vhostPlan {
	t.Helper()
	v, problems := diffOffline(t, live, file)
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	assessOffline(v, loads)
	return v
}

// assessOffline answers only what the plan asks for, so a count that it forgets to want is unknown.
func assessOffline(v *vhostPlan, loads map[string]load) {
	e := newEvidence(v)
	answers := map[string]load{}
	for queue, wanted := range e.countsWanted() {
		l, given := loads[queue]
		if !given {
			l = holding(0)
		}
		l.bytesKnown = l.bytesKnown && wanted.withBytes
		answers[queue] = l
	}
	e.assess(observations{loads: answers})
}

func holding(messages int64) load {
	return load{Counts: broker.Counts{Known: true, Messages: messages, Ready: messages}, consumersCounted: true}
}

func describeChanges(changes []*Change) (lines []string) {
	for _, change := range changes {
		lines = append(lines, string(change.Action)+" "+change.Subject())
	}
	return lines
}

// describeHazards writes each as its code, then ! and the flag if it blocks.
func describeHazards(v *vhostPlan) (lines []string) {
	for _, change := range v.changes {
		for _, h := range change.Hazards {
			line := change.Name + ": " + h.Code
			if h.Blocks {
				line += "!" + hazard.Spell(h)
			}
			lines = append(lines, line)
		}
	}
	return lines
}

func expectLines(t *testing.T, what string, got, want []string) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}
