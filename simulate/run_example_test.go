package simulate_test

import (
	"fmt"
	"log"

	"github.com/rmqtopo/rmqtopo/simulate"
	"github.com/rmqtopo/rmqtopo/topology"
)

func ExampleSimulator_Run() {
	file, err := topology.Parse("orders.yaml", []byte(`
version: 1
queues:
  orders:
    message_ttl: 60s
    dead_letter: {queue: orders.dead}
    bindings: [{exchange: amq.topic, key: order.*}]
  orders.dead: {}
`), topology.Options{})
	if err != nil {
		log.Fatal(err)
	}
	simulator := simulate.New(topology.Resolve(file.Vhosts[0]))
	trace, err := simulator.Run(topology.Scenario{Message: topology.Message{Exchange: "amq.topic", Key: "order.created"}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(trace.Publish, trace.Routed)
	fmt.Println(trace.Summary)
	// Output:
	// accepted [orders]
	// The message is in orders.dead after 1m, dead-lettered from orders (expired).
}
