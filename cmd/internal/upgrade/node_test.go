//go:build upgrade

package upgrade

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
	"github.com/rmqtopo/rmqtopo/validate"
)

const estate = `
queues:
  error: {type: quorum}
  shared.classic: {}
  shared.quorum: {type: quorum}
  handled: {type: quorum, dead_letter: {queue: dead}}
  dead: {}
  work: {type: quorum, dead_letter: {queue: wait}}
  wait: {message_ttl: 10ms, dead_letter: {queue: work}}
  delay: {message_ttl: 10ms, dead_letter: {queue: due}}
  due: {}
  mirrored.classic: {}
  mirrored.quorum: {type: quorum, delivery_limit: unlimited}
  spread.classic: {}
  negative: {type: quorum, arguments: {x-delivery-limit: -1}}
  brief: {type: quorum, delivery_limit: unlimited, expires: 1s}
  v1: {arguments: {x-queue-version: 1}}
policies:
  shared: {pattern: ^shared, definition: {max-length: 2}}
  ha: {pattern: ^mirrored, apply_to: queues, definition: {ha-mode: all, max-length: 2}}
  spread: {pattern: ^spread, apply_to: queues, definition: {queue-leader-locator: balanced, max-length: 2}}
`

// expiry is set first, or the queue would not last until it is.
const expiry = "  expiry: {pattern: ^brief, apply_to: quorum_queues, definition: {expires: 3600000}}\n"

// Two vhosts start alike. One is left as it is, and the other gets the fixes.
func TestUpgradeInPlace(t *testing.T) {
	node := testbroker.NodeToUpgrade(t, oldRelease)
	for _, vhost := range []string{"left", "fixed"} {
		applyFile(t, node, vhost, "policies:\n"+expiry)
		applyFile(t, node, vhost, estate+expiry, "--skip-lint")
	}
	if diff := cmp.Diff([]string{
		"error upgrade-delivery-limit error",
		"error upgrade-delivery-limit shared.quorum",
		"error upgrade-mirroring mirrored.classic",
		"error upgrade-setting brief",
		"error upgrade-setting spread.classic",
		"info upgrade-behaviour brief error handled mirrored.quorum negative shared.quorum work",
		"info upgrade-behaviour delay",
		"info upgrade-behaviour v1",
		"info upgrade-delivery-limit handled",
		"warning dead-letter-cycle wait",
		"warning upgrade-setting negative",
	}, outline(predict(t, node, "left", 1))); diff != "" {
		t.Fatal(diff)
	}
	runFixes(t, node, predict(t, node, "fixed", 1))
	argumentsFixed := strings.NewReplacer("arguments: {x-delivery-limit: -1}", "delivery_limit: 0", ", expires: 1s", "")
	queues, _, _ := strings.Cut(estate, "policies:")
	applyFile(t, node, "fixed", argumentsFixed.Replace(queues), "--migrate", "--skip-lint")
	for _, f := range predict(t, node, "fixed", 0) {
		if f.Rule != behaviourRule.Name || f.Severity != validate.Info {
			t.Errorf("after the fixes: %s", f.Message)
		}
	}

	exports := map[string]json.RawMessage{}
	for _, vhost := range []string{"left", "fixed"} {
		c := connect(t, node, vhost)
		behavesAsOnTheOldVersion(c)
		expect(t, "the first out", c.firstOut("error"), "ordinary")
		expect(t, "deaths", c.deathsAfterTwoDelays("delay", "due"), 2)
		c.publish("v1", amqp.Publishing{Body: []byte("kept")})
		c.publish("mirrored.classic", amqp.Publishing{Body: []byte("kept")})
		var export json.RawMessage
		node.API(t, http.MethodGet, testbroker.Path("definitions", vhost), nil, &export)
		exports[vhost] = export
	}

	if err := node.Upgrade(t.Context(), newRelease); err != nil {
		t.Fatal(err)
	}
	expect(t, "the version", node.Version, newRelease)
	t.Run("predictions", func(t *testing.T) { checkPredictions(t, node, exports["left"]) })
	t.Run("fixes", func(t *testing.T) {
		c := connect(t, node, "fixed")
		expect(t, "the message", string(c.next("mirrored.classic").Body), "kept")
		behavesAsOnTheOldVersion(c)
		// The import sets each policy again, after which all are matched anew.
		node.API(t, http.MethodPost, testbroker.Path("definitions", "fixed"), exports["fixed"], nil)
		behavesAsOnTheOldVersion(c)
	})
}

func behavesAsOnTheOldVersion(c client) {
	c.Helper()
	for queue, want := range map[string]int{"error": patience, "shared.quorum": patience, "handled": patience, "work": patience, "negative": 1} {
		expect(c.T, "deliveries from "+queue, c.deliveries(queue), want)
	}
	for queue, want := range map[string]int{"shared.classic": 2, "shared.quorum": 2, "mirrored.classic": 2, "mirrored.quorum": 5, "spread.classic": 5, "brief": 5} {
		expect(c.T, "messages kept by "+queue, c.keeps(queue), want)
	}
}

func checkPredictions(t *testing.T, node *testbroker.Node, export json.RawMessage) {
	c := connect(t, node, "left")
	for _, queue := range []string{"error", "shared.quorum", "handled", "work"} {
		expect(t, "deliveries from "+queue, c.deliveries(queue), 21)
	}
	expect(t, "what is left in error", c.keeps("error"), 5)
	expect(t, "the dead letter", string(c.next("dead").Body), "poison")
	// Dead letters keep their order, so this one comes round behind the one that passed the limit.
	c.publish("work", amqp.Publishing{Body: []byte("rejected")})
	rejected, _, err := c.channel.Get("work", false)
	c.check(err)
	expect(t, "the head of work", string(rejected.Body), "rejected")
	c.check(rejected.Reject(false))
	expect(t, "what comes round", string(c.next("work").Body), "rejected")

	expect(t, "deliveries with a negative limit", c.deliveries("negative"), patience)
	expect(t, "the first out", c.firstOut("error"), "urgent")
	expect(t, "deaths", c.deathsAfterTwoDelays("delay", "due"), 1)
	testbroker.Eventually(t, "brief expires", func() bool {
		var listed []struct{ Name string }
		node.API(t, http.MethodGet, "queues/left?disable_stats=true", nil, &listed)
		return !slices.Contains(listed, struct{ Name string }{"brief"})
	})
	expect(t, "the converted message", string(c.next("v1").Body), "kept")
	testbroker.Eventually(t, "v1 has storage version 2", func() bool {
		var queue struct {
			Version int `json:"storage_version"`
		}
		node.API(t, http.MethodGet, "queues/left/v1", nil, &queue)
		return queue.Version == 2
	})

	expect(t, "the message", string(c.next("mirrored.classic").Body), "kept")
	expect(t, "messages kept under the mirroring policy", c.keeps("mirrored.classic"), 2)
	expect(t, "messages kept before a policy changes", c.keeps("spread.classic"), 5)
	node.API(t, http.MethodPut, "policies/left/unrelated", json.RawMessage(`{"pattern": "^none$", "definition": {"max-length": 1}}`), nil)
	expect(t, "messages kept after a policy changes", c.keeps("spread.classic"), 2)

	var policy json.RawMessage
	node.API(t, http.MethodGet, "policies/left/ha", nil, &policy)
	for _, err := range []error{
		node.Request(t.Context(), http.MethodPut, "policies/left/ha", policy, nil),
		node.Request(t.Context(), http.MethodPost, "definitions/left", export, nil),
	} {
		if err == nil || !strings.Contains(err.Error(), "ha-mode") {
			t.Errorf("want a refusal of ha-mode, got %v", err)
		}
	}
}

func TestUpgradeWithoutAFeatureFlag(t *testing.T) {
	for name, fixes := range map[string]bool{"left": false, "fixed": true} {
		t.Run(name, func(t *testing.T) {
			node := testbroker.NodeToUpgrade(t, oldRelease, "restart_streams", "stream_filtering", "stream_sac_coordinator_unblock_group")
			findings := predict(t, node, "/", 1)
			if len(findings) != 1 || !strings.Contains(findings[0].Message, "message_containers and stream_update_config_command") {
				t.Fatalf("got %+v", findings)
			}
			if fixes {
				runFixes(t, node, findings)
				predict(t, node, "/", 0)
			}
			// Some stable flags are still disabled, which the check has taken to do no harm.
			err := node.Upgrade(t.Context(), newRelease)
			if fixes && err != nil || !fixes && (err == nil || !strings.Contains(err.Error(), "disabled_required_feature_flag")) {
				t.Errorf("the upgrade gives %v", err)
			}
		})
	}
}
