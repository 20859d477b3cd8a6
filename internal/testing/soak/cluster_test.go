package soak

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
)

// everyone is the weight that shuts all rounds out of the gate.
const everyone = 1 << 20

// outage is a time for which a node was down.
type outage struct{ from, until time.Time }

// cluster is the broker that rounds share, of one node or several.
type cluster struct {
	brokers []*testbroker.Broker
	// nodes is empty for a broker that the trial did not start, and so may not harm.
	nodes []*testbroker.Node
	// gate keeps faults of a node away from rounds that are being set up or read.
	gate *semaphore.Weighted

	mutex   sync.Mutex
	harms   map[faultKind]int
	outages []outage
}

func newCluster(brokers ...*testbroker.Broker) *cluster {
	return &cluster{brokers: brokers, gate: semaphore.NewWeighted(everyone), harms: map[faultKind]int{}}
}

func startCluster(t *testing.T, version string, size int) *cluster {
	t.Helper()
	installations, err := testbroker.Install(t.Context(), []string{version}, os.Stderr)
	if err != nil {
		t.Fatal(err)
	}
	site, err := testbroker.NewSite()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = site.Close() })
	c := newCluster()
	c.nodes, err = site.StartCluster(t.Context(), installations[0], size)
	if err != nil {
		t.Fatal(err)
	}
	for _, node := range c.nodes {
		c.brokers = append(c.brokers, node.Broker)
	}
	return c
}

// calmly runs the work while no node is harmed.
func (c *cluster) calmly(ctx context.Context, work func() error) error {
	if err := c.gate.Acquire(ctx, 1); err != nil {
		return err
	}
	defer c.gate.Release(1)
	return work()
}

// reserve shuts the gate for a fault, and reports whether it could in time. The caller must
// release it. It gives up soon, as every other round waits meanwhile.
func (c *cluster) reserve(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, 12*time.Second)
	defer cancel()
	return c.gate.Acquire(ctx, everyone) == nil
}

func (c *cluster) release() { c.gate.Release(everyone) }

// harmsSoFar counts the faults of nodes that have begun.
func (c *cluster) harmsSoFar() map[faultKind]int {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return maps.Clone(c.harms)
}

func (c *cluster) outagesSince(start time.Time) []outage {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return slices.DeleteFunc(slices.Clone(c.outages), func(o outage) bool { return o.until.Before(start) })
}

func (c *cluster) countHarm(kind faultKind) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.harms[kind]++
}

// harm strikes a node, and returns once it is well again. The caller has reserved the gate.
func (c *cluster) harm(ctx context.Context, index int, f fault) error {
	node := c.nodes[index%len(c.nodes)]
	var err error
	switch f.kind {
	case memoryAlarm:
		err = c.alarm(ctx, node, f, testbroker.Memory)
	case diskAlarm:
		err = c.alarm(ctx, node, f, testbroker.Disk)
	default:
		err = c.kill(ctx, node)
	}
	// Publishers must be steady again before any tool starts.
	sleep(ctx, 2*time.Second)
	return err
}

func (c *cluster) kill(ctx context.Context, node *testbroker.Node) error {
	c.countHarm(killBroker)
	from := time.Now()
	node.Kill()
	err := node.Restart(ctx)
	if err == nil {
		err = await(ctx, "the vhosts run again", 2*time.Minute, func() bool { return isHealthy(ctx, node, "virtual-hosts") })
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.outages = append(c.outages, outage{from, time.Now()})
	return err
}

func (c *cluster) alarm(ctx context.Context, node *testbroker.Node, f fault, resource testbroker.Resource) error {
	err := node.RaiseAlarm(ctx, resource)
	if err == nil {
		err = await(ctx, "the alarm is raised", time.Minute, func() bool { return !isHealthy(ctx, node, "alarms") })
	}
	if err == nil {
		c.countHarm(f.kind)
		sleep(ctx, f.lasts)
	}
	if clearErr := node.ClearAlarm(ctx, resource); clearErr != nil {
		return errors.Join(err, clearErr)
	}
	return errors.Join(err, await(ctx, "the alarm is over", time.Minute, func() bool { return isHealthy(ctx, node, "alarms") }))
}

func isHealthy(ctx context.Context, node *testbroker.Node, check string) bool {
	return node.Request(ctx, http.MethodGet, "health/checks/"+check, nil, nil) == nil
}
