//go:build cluster

package migrate

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
	"github.com/rmqtopo/rmqtopo/topology"
)

func clusterFile(queue, exchangeType string) string {
	yaml := fmt.Sprintf(`
exchanges: {orders: {type: %s}}
queues:
  work: {<<: %s, bindings: [{exchange: orders, key: order}]}
`, exchangeType, queue)
	for i := range 6 {
		yaml += fmt.Sprintf("  extra-%d: {type: quorum, bindings: [{exchange: orders, key: extra-%[1]d}]}\n", i)
	}
	return yaml
}

func TestClusterLosesANode(t *testing.T) {
	for _, version := range testbroker.Versions() {
		t.Run(version, func(t *testing.T) {
			installation := must(testbroker.Install(t.Context(), []string{version}, os.Stderr))(t)[0]
			site := must(testbroker.NewSite())(t)
			t.Cleanup(func() { _ = site.Close() })
			loseNodes(t, must(site.StartCluster(t.Context(), installation, 3))(t))
		})
	}
}

// cluster is a stage seen through the last node, which is never killed.
type cluster struct {
	*stage
}

func (c *cluster) awaitRunning(count int) {
	testbroker.Eventually(c, fmt.Sprint(count, " nodes run"), func() bool {
		var nodes []struct{ Running bool }
		err := c.b.Request(c.Context(), http.MethodGet, "nodes", nil, &nodes)
		return err == nil && len(slices.DeleteFunc(nodes, func(n struct{ Running bool }) bool { return !n.Running })) == count
	})
}

// killDuring kills a node under a run, and then does as an operator would: it runs the
// same command on a live node until that succeeds, and brings the node back.
func (c *cluster) killDuring(p *process, file string, node *testbroker.Node) {
	node.Kill()
	down := true
	restart := func() {
		if down {
			down = false
			c.ok(node.Restart(c.Context()))
			c.awaitRunning(3)
		}
	}
	c.awaitRunning(2)
	for range 3 {
		if <-p.exited; p.err == nil {
			break
		}
		lines := strings.Split(strings.TrimSpace(p.output.String()), "\n")
		c.Log("running it again after:", lines[len(lines)-1])
		// A quorum queue counts a consumer on a dead node, and at worst its batch, until the node is back.
		if strings.Contains(p.output.String(), "is in use") {
			restart()
			testbroker.Eventually(c, "the batch is released", func() bool {
				_, counts, err := c.w.Queue(c.Context(), c.vhost, "work")
				return err == nil && counts.Known && counts.Unacked == 0
			})
		}
		p = c.startApply(c.b, file)
	}
	c.succeed(p)
	c.succeed(c.start(c.b, file, "plan", "--detailed-exitcode"))
	restart()
}

func loseNodes(t *testing.T, nodes []*testbroker.Node) {
	survivor := nodes[2].Broker
	t.Log("on RabbitMQ", survivor.Version)
	c := &cluster{&stage{TB: t, b: survivor, w: writerFor(t, survivor)}}
	c.awaitRunning(3)
	c.vhost = "shop"
	survivor.API(t, http.MethodPut, "vhosts/shop", struct{}{}, nil)
	connection, parts := survivor.Dial(t, c.vhost), partsOf(topology.KindQueue, "work")

	t.Log("applying while another node is killed")
	file := clusterFile("{type: classic}", "direct")
	p := c.startApply(survivor, file)
	c.await(p, holdsOver(connection, "extra-0", -1))
	c.killDuring(p, file, nodes[1])
	c.bindings = describe(c.read().Vhost.Bindings)

	backlog := c.fill("orders", "order", 10_000, amqp.Publishing{})
	publisher := c.publish("orders", "order", nodes[0].AMQPURL, nodes[1].AMQPURL, nodes[2].AMQPURL)

	t.Log("migrating from classic to quorum while the publisher's node is killed")
	file = clusterFile("{type: quorum}", "direct")
	p = c.startApply(survivor, file)
	c.await(p, holdsOver(connection, parts.backlog(), 2000))
	c.killDuring(p, file, nodes[0])
	publisher.awaitMore()

	t.Log("migrating the queue and its exchange while the node that rmqtopo uses is killed")
	file = clusterFile("{type: quorum, message_ttl: 1h}", "topic")
	p = c.startApply(nodes[1].Broker, file)
	c.await(p, holdsOver(connection, parts.backlog(), 2000))
	c.killDuring(p, file, nodes[1])
	confirmed := publisher.stop()

	c.wantQueue("{type: quorum, message_ttl: 1h}")
	c.wantTidy()
	c.wantAll(idsOf(c.take("work")), backlog, confirmed)
}
