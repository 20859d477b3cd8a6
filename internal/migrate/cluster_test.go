//go:build cluster

package migrate

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/hazard"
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

func TestClusterLosesANode(t *testing.T) { onClusters(t, loseNodes) }

func onClusters(t *testing.T, test func(*cluster, []*testbroker.Node)) {
	for _, version := range testbroker.Versions() {
		t.Run(version, func(t *testing.T) {
			installation := must(testbroker.Install(t.Context(), []string{version}, os.Stderr))(t)[0]
			site := must(testbroker.NewSite())(t)
			t.Cleanup(func() { _ = site.Close() })
			nodes := must(site.StartCluster(t.Context(), installation, 3))(t)
			survivor := nodes[2].Broker
			c := &cluster{&stage{TB: t, b: survivor, w: writerFor(t, survivor), vhost: "shop"}}
			c.awaitRunning(3)
			survivor.API(t, http.MethodPut, "vhosts/shop", struct{}{}, nil)
			test(c, nodes)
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

func loseNodes(c *cluster, nodes []*testbroker.Node) {
	survivor := c.b
	connection, parts := survivor.Dial(c, c.vhost), partsOf(topology.KindQueue, "work")

	c.Log("applying while another node is killed")
	file := clusterFile("{type: classic}", "direct")
	p := c.startApply(survivor, file)
	c.await(p, holdsOver(connection, "extra-0", -1))
	c.killDuring(p, file, nodes[1])
	c.bindings = describe(c.read().Vhost.Bindings)

	backlog := c.fill("orders", "order", 10_000, amqp.Publishing{})
	publisher := c.publish("orders", "order", nodes[0].AMQPURL, nodes[1].AMQPURL, nodes[2].AMQPURL)

	c.Log("migrating from classic to quorum while the publisher's node is killed")
	file = clusterFile("{type: quorum}", "direct")
	p = c.startApply(survivor, file)
	c.await(p, holdsOver(connection, parts.backlog(), 2000))
	c.killDuring(p, file, nodes[0])
	publisher.awaitMore()

	c.Log("migrating the queue and its exchange while the node that rmqtopo uses is killed")
	file = clusterFile("{type: quorum, message_ttl: 1h}", "topic")
	p = c.startApply(nodes[1].Broker, file)
	c.await(p, holdsOver(connection, parts.backlog(), 2000))
	c.killDuring(p, file, nodes[1])
	confirmed := publisher.stop()

	c.wantQueue("{type: quorum, message_ttl: 1h}")
	c.wantTidy()
	c.wantAll(idsOf(c.take("work")), backlog, confirmed)
}

// Each node has a publisher that sends by name. None of their messages may even be returned.
func TestClusterIsFenced(t *testing.T) {
	onClusters(t, func(c *cluster, nodes []*testbroker.Node) {
		c.declare("queues: {work: {}}")
		var publishers []*publisher
		for _, node := range nodes {
			publishers = append(publishers, c.publish("", "work", node.AMQPURL))
		}
		migrate := func(through *testbroker.Broker, settings string) *process {
			return c.startApply(through, "queues: {work: "+settings+"}", hazard.DisconnectFlag)
		}
		for i, settings := range []string{"{type: quorum}", "{type: quorum, message_ttl: 1h}", "{type: classic}"} {
			c.Log(settings, outage.FindString(c.succeed(migrate(nodes[i].Broker, settings))))
		}

		c.Log("killing the run while the queue is missing, and finishing through another node")
		proxy, reached := nodes[0].Proxy(c), new(atomic.Bool)
		proxy.Intercept(func(r *http.Request) testbroker.Fault {
			reached.CompareAndSwap(false, r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, "/work"))
			if reached.Load() {
				return testbroker.Unavailable
			}
			return testbroker.Pass
		})
		p := migrate(proxy.Broker, "{message_ttl: 1h}")
		c.await(p, reached.Load)
		c.ok(p.Process.Kill())
		<-p.exited
		if !must(isShut(c.Context(), c.w.Reader, c.vhost))(c) {
			c.Error("the vhost is open while its queue is missing")
		}
		c.succeed(migrate(nodes[1].Broker, "{message_ttl: 1h}"))

		var confirmed [][]string
		for _, publisher := range publishers {
			confirmed = append(confirmed, publisher.stopRouted())
		}
		c.wantQueue("{message_ttl: 1h}")
		c.wantTidy()
		c.wantAll(idsOf(c.take("work")), confirmed...)
	})
}

var outage = regexp.MustCompile(`clients can connect again.*`)
