package adopt_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rmqtopo/rmqtopo/apply"
	"github.com/rmqtopo/rmqtopo/cmd/internal/adopt"
	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
	"github.com/rmqtopo/rmqtopo/internal/testing/topotest"
	"github.com/rmqtopo/rmqtopo/topology"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// imported is what `rmqtopo import` writes, read back.
func imported(t *testing.T, b *testbroker.Broker, vhost string, choice adopt.Choice, notice func(string)) *topology.Topology {
	t.Helper()
	reader, err := broker.NewReader(broker.Config{URL: b.URL})
	check(t, err)
	defer reader.Close()
	source, err := adopt.FromBroker(t.Context(), reader, topology.Options{Vhost: vhost}, notice)
	check(t, err)
	chosen, err := source.Choose(choice, notice)
	check(t, err)
	_, loaded, err := adopt.Write(chosen)
	check(t, err)
	return loaded
}

// The broker imports an export; that is imported to YAML, which plans clean; and applying
// the YAML to another vhost gives the same state again.
func TestExportImportApply(t *testing.T) {
	testbroker.Each(t, func(t *testing.T, b *testbroker.Broker) {
		t.Parallel()
		connection := apply.Connection{URL: b.URL, AMQPURL: b.AMQPURL}
		version, err := topology.ParseVersion(b.Version)
		check(t, err)
		noNotice := func(text string) { t.Error("notice:", text) }
		for seed := range 8 {
			original := topotest.Awkward(b.VhostName(t), seed)
			original.Version = version
			want := topotest.Objects(original, version)
			definitions, err := (&topology.Topology{Vhosts: []*topology.Vhost{original}}).Definitions()
			check(t, err)
			b.API(t, http.MethodPost, "definitions", json.RawMessage(definitions), nil)

			file := imported(t, b, original.Name, adopt.Choice{Temporary: true}, noNotice)
			if diff := cmp.Diff(want, topotest.Objects(file.Vhosts[0], version)); diff != "" {
				t.Fatalf("seed %d, exported and imported:\n%s", seed, diff)
			}
			plan, err := apply.NewPlan(t.Context(), connection, file, apply.PlanOptions{})
			check(t, err)
			if len(plan.Changes)+len(plan.Unmanaged) > 0 {
				t.Fatalf("seed %d: the plan after an import has %+v and %+v", seed, plan.Changes, plan.Unmanaged)
			}

			file.Vhosts[0].Name = b.VhostName(t)
			_, err = apply.Apply(t.Context(), connection, file, apply.Options{})
			check(t, err)
			if diff := cmp.Diff(want, topotest.Objects(imported(t, b, file.Vhosts[0].Name, adopt.Choice{Temporary: true}, noNotice).Vhosts[0], version)); diff != "" {
				t.Fatalf("seed %d, applied and imported:\n%s", seed, diff)
			}
			if plan, err = apply.NewPlan(t.Context(), connection, file, apply.PlanOptions{}); err != nil || len(plan.Changes) > 0 {
				t.Fatalf("seed %d: the second plan is %+v, %v", seed, plan, err)
			}
		}
	})
}

func TestImportNeedsOnlyToListAndSkipsWhatAConnectionOwns(t *testing.T) {
	testbroker.Each(t, func(t *testing.T, b *testbroker.Broker) {
		t.Parallel()
		vhost := b.Vhost(t)
		channel := b.Channel(t, vhost)
		for name, exclusive := range map[string]bool{"kept": false, "private": true, "rmqtopo.lock": true} {
			_, err := channel.QueueDeclare(name, !exclusive, false, exclusive, false, nil)
			check(t, err)
			// Void, bytes and a narrow integer do not read back as they were set.
			check(t, channel.QueueBind(name, "", "amq.match", false, map[string]any{"void": nil, "bytes": []byte{0xff}, "n": int8(1)}))
		}
		user := b.User(t, "management", testbroker.ListOnly(vhost))
		var notices []string
		collect := func(text string) { notices = append(notices, text) }
		file := imported(t, user, "", adopt.Choice{Temporary: true}, collect)
		if len(notices) != 1 || !strings.HasSuffix(notices[0], "no file can declare: queue private") {
			t.Errorf("notices %q", notices)
		}
		if v := file.Vhosts[0]; len(file.Vhosts) != 1 || len(v.Queues) != 1 || len(v.Bindings) != 1 || v.Queues[0].Name != "kept" {
			t.Fatalf("imported %q", topotest.Objects(v, v.Version))
		}
		plan, err := apply.NewPlan(t.Context(), apply.Connection{URL: user.URL}, file, apply.PlanOptions{})
		check(t, err)
		if len(plan.Changes) > 0 {
			t.Errorf("the plan after an import has %+v", plan.Changes)
		}

		monitor := b.User(t, "monitoring", testbroker.ListOnly(vhost))
		if all := imported(t, monitor, "", adopt.Choice{}, collect); len(all.Vhosts) != 1 || !strings.Contains(strings.Join(notices, "\n"), "vhost / is left out") {
			t.Errorf("a monitoring account imported %d vhosts, with notices %q", len(all.Vhosts), notices)
		}
	})
}

func TestImportReadsWhatHandWrittenDefinitionsLeave(t *testing.T) {
	testbroker.Each(t, func(t *testing.T, b *testbroker.Broker) {
		t.Parallel()
		vhost := b.Vhost(t)
		b.API(t, http.MethodPost, testbroker.Path("definitions", vhost), json.RawMessage(`{"exchanges": [
			{"name": "omitted", "type": "direct", "durable": true},
			{"name": "quoted", "type": "direct", "durable": true, "auto_delete": "false"}]}`), nil)
		file := imported(t, b, vhost, adopt.Choice{}, func(text string) { t.Error("notice:", text) })
		if v := file.Vhosts[0]; len(v.Exchanges) != 2 || v.Exchanges[0].AutoDelete || v.Exchanges[1].AutoDelete {
			t.Fatalf("imported %q", topotest.Objects(v, v.Version))
		}
		plan, err := apply.NewPlan(t.Context(), apply.Connection{URL: b.URL}, file, apply.PlanOptions{})
		check(t, err)
		if len(plan.Changes) > 0 {
			t.Errorf("the plan after an import has %+v", plan.Changes)
		}
	})
}
