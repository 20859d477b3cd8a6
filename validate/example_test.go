package validate_test

import (
	"fmt"
	"log"

	"github.com/rmqtopo/rmqtopo/topology"
	"github.com/rmqtopo/rmqtopo/validate"
)

func ExampleCheck() {
	loaded, err := topology.Parse("shop.yaml", []byte(`
queues:
  orders: {dead_letter: {queue: orders.daed}}
  orders.dead: {}
`), topology.Options{})
	if err != nil {
		log.Fatal(err)
	}
	for _, finding := range validate.Check(topology.Resolve(loaded.Vhost("/")), validate.Options{}) {
		fmt.Println(finding.Pos, finding.Severity, finding.Rule, finding.Fix)
	}
	// Output: shop.yaml:3:33 error undeclared-reference did you mean "orders.dead"?
}
