package topology_test

import (
	"fmt"
	"log"

	"github.com/rmqtopo/rmqtopo/topology"
)

func Example() {
	loaded, err := topology.Parse("shop.yaml", []byte(`
queues:
  orders: {message_ttl: 1h}
policies:
  short: {pattern: ^orders$, definition: {message-ttl: 60000}}
`), topology.Options{})
	if err != nil {
		log.Fatal(err)
	}
	ttl := topology.Resolve(loaded.Vhost("/")).Queue("orders").MessageTTL
	fmt.Println(ttl.Value, "ms, from", ttl.From, "at", ttl.From.Pos)
	// Output: 60000 ms, from policy "short" at shop.yaml:5:43
}
