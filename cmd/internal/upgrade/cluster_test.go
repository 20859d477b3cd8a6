//go:build upgrade

package upgrade

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
)

// mirroredCluster has a message in queue orders of vhost shop, with a copy on every node.
func mirroredCluster(t *testing.T, size int) []*testbroker.Node {
	t.Helper()
	nodes := testbroker.ClusterToUpgrade(t, oldRelease, size)
	applyFile(t, nodes[0], "shop", "queues: {orders: {}}\npolicies: {ha: {pattern: orders, definition: {ha-mode: all, ha-sync-mode: automatic}}}\n")
	connect(t, nodes[0], "shop").publish("orders", amqp.Publishing{Body: []byte("kept")})
	testbroker.Eventually(t, "the queue has its mirrors", func() bool {
		var queue struct {
			Mirrors []string `json:"synchronised_slave_nodes"`
		}
		nodes[0].API(t, http.MethodGet, "queues/shop/orders", nil, &queue)
		return len(queue.Mirrors) == size-1
	})
	findings := predict(t, nodes[0], "shop", 1)
	if len(findings) != 1 || !strings.Contains(findings[0].Message, "orders will no longer be replicated") || !strings.Contains(findings[0].Message, "fails to start") {
		t.Fatalf("got %+v", findings)
	}
	return nodes
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestUpgradeOfAStoppedCluster(t *testing.T) {
	nodes := mirroredCluster(t, 2)
	home, other := nodes[0], nodes[1]
	must(t, other.Stop(t.Context()))
	must(t, home.Upgrade(t.Context(), newRelease))
	must(t, other.Upgrade(t.Context(), newRelease))
	declare := func() (amqp.Queue, error) {
		return other.Channel(t, "shop").QueueDeclarePassive("orders", true, false, false, false, nil)
	}
	queue, err := declare()
	must(t, err)
	expect(t, "messages", queue.Messages, 1)
	must(t, home.Stop(t.Context()))
	if _, err := declare(); err == nil || !strings.Contains(err.Error(), "NOT_FOUND") {
		t.Errorf("without its node, the queue gives %v", err)
	}
}

func TestUpgradeBesideAnOldNode(t *testing.T) {
	nodes := mirroredCluster(t, 2)
	if err := nodes[1].Upgrade(t.Context(), newRelease); err == nil || !strings.Contains(err.Error(), "classic_queue_mirroring") {
		t.Fatalf("with a mirroring policy, the upgrade gives %v", err)
	}
	runFixes(t, nodes[0], predict(t, nodes[0], "shop", 1))
	must(t, nodes[1].Restart(t.Context()))
}

func TestUpgradeNodeByNodeAfterTheFixes(t *testing.T) {
	nodes := mirroredCluster(t, 3)
	home, last := nodes[0], nodes[2]
	applyFile(t, home, "shop", "queues: {orders: {type: quorum}}\n", "--migrate")
	runFixes(t, home, predict(t, home, "shop", 1))
	predict(t, home, "shop", 0)
	for _, node := range slices.Backward(nodes) {
		must(t, node.Upgrade(t.Context(), newRelease))
	}
	must(t, home.Stop(t.Context()))
	expect(t, "the message", string(connect(t, last, "shop").next("orders").Body), "kept")
}
