package adopt_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rmqtopo/rmqtopo/apply"
	"github.com/rmqtopo/rmqtopo/cmd/internal/adopt"
	"github.com/rmqtopo/rmqtopo/internal/testing/topotest"
	"github.com/rmqtopo/rmqtopo/topology"
	"github.com/rmqtopo/rmqtopo/validate"
)

func chosenFrom(t *testing.T, vhost *topology.Vhost, choice adopt.Choice) (text []byte, written *topology.Topology, notices []string) {
	t.Helper()
	collect := func(text string) { notices = append(notices, text) }
	source, err := adopt.FromDefinitions(&topology.Topology{Vhosts: []*topology.Vhost{vhost}}, collect)
	check(t, err)
	chosen, err := source.Choose(choice, collect)
	check(t, err)
	text, written, err = adopt.Write(chosen)
	check(t, err)
	return text, written, notices
}

func errorsIn(written *topology.Topology) (found []string) {
	for _, finding := range validate.Check(written.Resolve()[0], validate.Options{}) {
		if finding.Severity != validate.Error {
			continue
		}
		for _, name := range append(finding.Also, finding.Name) {
			found = append(found, fmt.Sprintf("%s on %s %q", finding.Rule, finding.Kind, name))
		}
	}
	return found
}

func TestPartsAddNoErrorAndGiveTheWhole(t *testing.T) {
	for seed := range 100 {
		vhost := func() *topology.Vhost { return topotest.Awkward("shop", seed) }
		_, everything, _ := chosenFrom(t, vhost(), adopt.Choice{Temporary: true})
		_, lasting, _ := chosenFrom(t, vhost(), adopt.Choice{})
		var names []string
		for i, queue := range lasting.Vhosts[0].Queues {
			if i%2 == 0 {
				names = append(names, queue.Name)
			}
		}
		for i, exchange := range lasting.Vhosts[0].Exchanges {
			if i%2 == 0 {
				names = append(names, exchange.Name)
			}
		}
		ourText, ours, _ := chosenFrom(t, vhost(), adopt.Choice{Only: names})
		theirText, theirs, _ := chosenFrom(t, vhost(), adopt.Choice{Except: names})

		known := errorsIn(everything)
		for _, found := range slices.Concat(errorsIn(lasting), errorsIn(ours), errorsIn(theirs)) {
			if !slices.Contains(known, found) {
				t.Errorf("seed %d: %s is new", seed, found)
			}
		}
		together, err := topology.Parse("parts.yaml", bytes.Join([][]byte{ourText, theirText}, []byte("---\n")), topology.Options{})
		check(t, err)
		if changes := slices.Concat(apply.Diff(lasting, together).Changes, apply.Diff(together, lasting).Changes); len(changes) > 0 {
			t.Errorf("seed %d: the parts differ from the whole in %s", seed, changes[0].Subject())
		}
	}
}

func TestManyTemporaryQueuesGiveAShortNotice(t *testing.T) {
	vhost := &topology.Vhost{Name: "shop"}
	for i := range 500 {
		vhost.Queues = append(vhost.Queues, &topology.Queue{Name: fmt.Sprint("worker.", i), Type: topology.Classic, AutoDelete: true})
	}
	_, written, notices := chosenFrom(t, vhost, adopt.Choice{})
	if said := strings.Join(notices, "\n"); len(written.Vhosts[0].Queues) > 0 || len(said) > 200 || !strings.Contains(said, "500 temporary objects") {
		t.Errorf("%d queues are taken, with notices:\n%s", len(written.Vhosts[0].Queues), said)
	}
}
