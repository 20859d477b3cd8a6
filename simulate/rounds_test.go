package simulate_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/rmqtopo/rmqtopo/simulate"
	"github.com/rmqtopo/rmqtopo/topology"
)

func TestAVeryLongDeadLetterChainIsCutShort(t *testing.T) {
	vhost := &topology.Vhost{Name: "/"}
	for i := range 2100 {
		vhost.Queues = append(vhost.Queues, &topology.Queue{Name: fmt.Sprint(i), Type: topology.Classic, Durable: true, Arguments: topology.Table{
			"x-message-ttl": int64(1), "x-dead-letter-exchange": "", "x-dead-letter-routing-key": fmt.Sprint(i + 1),
		}})
	}
	trace, err := simulate.New(topology.Resolve(vhost)).Run(topology.Scenario{Message: topology.Message{Key: "0"}})
	if err != nil || len(trace.Uncertain) != 1 || trace.Uncertain[0].Kind != simulate.UncertainLimit {
		t.Errorf("got %v, %v", trace.Uncertain, err)
	}
}

func TestLargeRejectCountsAreExact(t *testing.T) {
	const ring = `
queues:
  a: {dead_letter: {queue: wait}}
  wait: {message_ttl: 2s, dead_letter: {queue: b}}
  b: {message_ttl: 1s, dead_letter: {queue: a}}`
	loaded, err := topology.Parse("t.yaml", []byte(ring), topology.Options{})
	if err != nil {
		t.Fatal(err)
	}
	simulator := simulate.New(topology.Resolve(loaded.Vhosts[0]))
	for _, c := range []struct{ a, b int }{{1002, 0}, {1003, 0}, {1_000_000, 0}, {1_000_000, 1}, {1_000_000, 300_000}, {2_000_000_000, topology.EveryTime}} {
		trace, err := simulator.Run(topology.Scenario{Message: topology.Message{Key: "a"}, Reject: map[string]int{"a": c.a, "b": c.b}})
		if err != nil || len(trace.Resting) != 1 || len(trace.Uncertain) > 0 {
			t.Fatalf("%v: %v, %s", c, err, trace.Summary)
		}
		rejectedInB := c.b
		if c.b == topology.EveryTime {
			rejectedInB = c.a
		}
		want := []string{fmt.Sprint("a rejected ", c.a), fmt.Sprint("b expired ", c.a-rejectedInB), fmt.Sprint("b rejected ", rejectedInB), fmt.Sprint("wait expired ", c.a)}
		want = slices.DeleteFunc(want, func(death string) bool { return death == "b expired 0" || death == "b rejected 0" })
		var got []string
		for _, death := range trace.Resting[0].Deaths {
			got = append(got, fmt.Sprintf("%s %s %d", death.Queue, death.Reason, death.Count))
		}
		slices.Sort(got)
		if after := trace.Resting[0].AfterMillis; !slices.Equal(got, want) || after != int64(3000*c.a-1000*rejectedInB) {
			t.Errorf("%v: got %v after %d ms, want %v", c, got, after, want)
		}
	}
}
