package console

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/rmqtopo/rmqtopo/cmd/internal/paste"
	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
	"github.com/rmqtopo/rmqtopo/internal/testing/topotest"
	"github.com/rmqtopo/rmqtopo/simulate"
	"github.com/rmqtopo/rmqtopo/topology"
)

const shop = `
exchanges: {orders: {type: topic}}
publishers: {checkout: {exchange: orders, keys: [order.created.*]}}
queues:
  billing: {dead_letter: {queue: billing.wait}, bindings: [{exchange: orders, key: order.created.*}]}
  billing.wait: {message_ttl: 30s, dead_letter: {queue: billing}}
  mail: {max_length: 5, bindings: [{exchange: orders, key: "*.paid"}]}
  vip: {bindings: [{exchange: amq.match, headers: {tier: 1}}]}
`

func TestTryingAMessageWithTheKeyboardAlone(t *testing.T) {
	s := offline(t, shop)
	p := s.start().open()
	p.Await("#broker", "No broker")
	p.Use("#view-try")
	p.Await("#outcome", "The message is in billing.")
	p.Use("#steps .reject")
	p.Await("#outcome", "in billing after 30s")
	p.Await(".badge", "stays at 30s")
	p.Expect(".node.visited .name", "billing billing.wait orders")
	p.Await("#steps li", "30s", "expired", "TTL of 30s")

	p.Fill("#key", "it's.paid")
	p.Await("#outcome", "The message is in mail.")
	p.Use("#steps .full")
	p.Await("#outcome", "lost")
	p.Await(".node.lost .name", "mail")

	// Both copies must do what the page shows.
	shell := exec.Command("sh", "-c", strings.Replace(p.Texts("#copy-command-text")[0], "rmqtopo", testbroker.Binary(t), 1))
	shell.Dir = s.folder
	printed, err := shell.CombinedOutput()
	s.check(err)
	s.contains(string(printed), p.Texts("#outcome")[0])
	s.save(shop + p.Texts("#copy-test-text")[0])
	s.contains(s.run("test"), "1 test passed")

	p.TabTo("#sender")
	p.Press("amq")
	p.Use("#panel summary")
	p.Fill("#headers", `{"tier": 1}`)
	p.Await("#outcome", "The message is in vip.")
	p.Fill("#headers", `tier`)
	p.Await("#panel [role=alert]", "NAME=VALUE")
}

func TestAWitnessPlaysAndThePageFollowsTheFile(t *testing.T) {
	s := offline(t, strings.Replace(shop, "dead_letter: {queue: billing.wait}", "dead_letter: {exchange: amq.direct}", 1))
	p := s.start().open()
	p.ClickOn(".finding.error .play")
	p.Await("#outcome", "lost")
	p.Await("#acts", "billing", "rejects")
	p.Await(".node.lost .name", "amq.direct")

	s.save("queues: {billing: {mesage_ttl: 1s}}")
	p.Await("#problems", "last good one", "rmqtopo.yaml:2", "mesage_ttl")
	p.Await(".node .name", "billing.wait")
	s.save(shop)
	p.Await("#outcome", "in billing after 30s")
	p.Expect("#problems", "")

	// A click on the picture picks where to publish, or a queue to act on.
	p.Click(p.PlaceOf("billing"))
	p.ClickOn("#picked .ack")
	p.Await("#outcome", "acknowledged")
}

func TestAnActIsForOneOfTwoNamesakes(t *testing.T) {
	s := offline(t, `
exchanges: {in: {type: fanout}}
publishers: {app: {exchange: in, keys: [k]}}
queues: {plain: {bindings: [{exchange: in}]}}
shovels: {copy: {from: {exchange: in}, to: {vhost: hub, queue: plain}}}
---
vhost: hub
queues: {plain: {}}
`)
	p := s.start("--vhost=").open()
	p.Search("plain")
	p.ClickOn("#view-try")
	p.ClickOn("#steps .ack")
	p.Await("#copy-command-text", "plain@")
	p.Await("#outcome", "acknowledged", "is in plain")
}

func TestCopiedTestsPass(t *testing.T) {
	for seed := range 300 {
		random := topotest.Seeded(seed)
		vhost := random.Vhost()
		scenario := topology.Scenario{
			Message: topology.Message{Exchange: vhost.Exchanges[0].Name, Key: "a", Mandatory: seed%2 == 0},
			Reject:  map[string]int{vhost.Queues[0].Name: []int{1, topology.EveryTime}[random.IntN(2)]},
		}
		simulator := simulate.New(topology.Resolve(vhost))
		trace, err := simulator.Run(scenario)
		if err != nil {
			continue
		}
		text := paste.TestYAML(testOf(scenario, trace))
		read, err := topology.Parse("t.yaml", []byte(text), topology.Options{})
		if err != nil {
			t.Fatalf("seed %d: %v\n%s", seed, err, text)
		}
		if result := simulator.Test(read.Vhosts[0].Tests[0]); !result.Passed() {
			t.Fatalf("seed %d: %v %v\n%s", seed, result.Err, result.Mismatches, text)
		}
	}
}
