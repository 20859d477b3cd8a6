package soak

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
	"github.com/rmqtopo/rmqtopo/topology"
)

var (
	rounds     = flag.Int("rounds", 0, "how many rounds TestSoak plays on each version; 0 skips it")
	firstSeed  = flag.Uint64("seed", 1, "the seed of the first round")
	seedList   = flag.String("seeds", "", "the seeds to play in place of -rounds from -seed, separated by commas")
	versions   = flag.String("versions", strings.Join(testbroker.Versions(), ","), "the RabbitMQ versions, separated by commas")
	nodes      = flag.Int("nodes", 1, "the size of the cluster, 1 or 3")
	atOnce     = flag.Int("at-once", 18, "how many rounds run side by side")
	nodeFaults = flag.Int("node-faults", 15, "how many migrating rounds in a hundred kill a node or raise an alarm")
	binary     = flag.String("binary", "", "the rmqtopo to try, by its absolute path; the default is built from this checkout")
)

func TestMain(m *testing.M) { os.Exit(testbroker.RunWaitingTests(m)) }

// TestSoak is the long trial, on nodes of its own.
func TestSoak(t *testing.T) {
	seeds, err := requestedSeeds()
	if err != nil {
		t.Fatal(err)
	}
	if len(seeds) == 0 {
		t.Skip("run `make soak`")
	}
	for version := range strings.SplitSeq(*versions, ",") {
		t.Run(version, func(t *testing.T) {
			c := startCluster(t, version, *nodes)
			started := time.Now()
			results := playSeeds(t, c, seeds, *nodeFaults)
			t.Log("\n" + summarize(results, c.harmsSoFar(), time.Since(started)))
		})
	}
}

func requestedSeeds() ([]uint64, error) {
	var seeds []uint64
	if *seedList == "" {
		for i := range *rounds {
			seeds = append(seeds, *firstSeed+uint64(i))
		}
		return seeds, nil
	}
	for text := range strings.SplitSeq(*seedList, ",") {
		seed, err := strconv.ParseUint(text, 10, 64)
		if err != nil {
			return nil, fmt.Errorf("-seeds: %w", err)
		}
		seeds = append(seeds, seed)
	}
	return seeds, nil
}

// fixedSeeds are short rounds that between them replace queues and an exchange, and have a ring,
// a shovel, a fence, a rename, a retry loop and faults of the tool. Any change to the draw makes them other rounds.
var fixedSeeds = []uint64{2, 7, 9, 30, 41, 49, 133}

func TestFixedSeeds(t *testing.T) {
	testbroker.EachParallel(t, func(t *testing.T, b *testbroker.Broker) {
		results := playSeeds(t, newCluster(b), fixedSeeds, 0)
		if !slices.ContainsFunc(results, func(r *result) bool { return r.refusal == "" && r.confirmed > 0 }) {
			t.Error("no round finished with confirmed messages")
		}
		if !slices.ContainsFunc(results, func(r *result) bool { return len(r.landed()) > 0 }) {
			t.Error("no fault landed")
		}
	})
}

// playSeeds plays the rounds side by side, and fails the test for each that fails.
func playSeeds(t *testing.T, c *cluster, seeds []uint64, nodeFaults int) []*result {
	t.Helper()
	release := c.brokers[0].Version
	version, err := topology.ParseVersion(release)
	if err != nil {
		t.Fatal(err)
	}
	program := *binary
	if program == "" {
		program = testbroker.Binary(t)
	}
	results := make([]*result, len(seeds))
	waiting := make(chan int, len(seeds))
	for i := range seeds {
		waiting <- i
	}
	close(waiting)
	var players sync.WaitGroup
	for player := range min(*atOnce, len(seeds)) {
		node := player % len(c.brokers)
		s := &stage{cluster: c, node: node, broker: c.brokers[node], proxy: c.brokers[node].Proxy(t), binary: program, folder: t.TempDir()}
		players.Go(func() {
			// Rounds that all began at once would all be in the same phase at each fault.
			sleep(t.Context(), time.Duration(player)*500*time.Millisecond)
			for i := range waiting {
				results[i] = s.play(t.Context(), drawRound(seeds[i], version, nodeFaults))
				if results[i].failed() {
					t.Error(results[i].reproduction(replayCommand(seeds[i], release, len(c.brokers), nodeFaults)))
				} else {
					t.Log(results[i].headline())
				}
			}
		})
	}
	players.Wait()
	return results
}

func replayCommand(seed uint64, release string, nodes, nodeFaults int) string {
	command := fmt.Sprintf("make soak SEEDS=%d VERSIONS=%s NODES=%d NODE_FAULTS=%d", seed, release, nodes, nodeFaults)
	if *binary != "" {
		command += " BINARY=" + *binary
	}
	return command
}
