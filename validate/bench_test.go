package validate

import (
	"fmt"
	"testing"

	"github.com/rmqtopo/rmqtopo/internal/testing/topotest"
	"github.com/rmqtopo/rmqtopo/topology"
)

// BenchmarkShapes lints each shape at two sizes, whose times should differ about tenfold.
func BenchmarkShapes(b *testing.B) {
	for _, shape := range topotest.Shapes() {
		for _, queues := range []int{1000, 10_000} {
			b.Run(fmt.Sprintf("%s/%d", shape.Name, queues), func(b *testing.B) {
				resolved := topology.Resolve(shape.Build(queues))
				for b.Loop() {
					Check(resolved, Options{})
				}
			})
		}
	}
}

// The work limit counts steps, so staying within it at full size does not depend on the machine.
func TestLargeShapesAreDecided(t *testing.T) {
	t.Parallel()
	for _, shape := range topotest.Shapes() {
		for _, f := range Check(topology.Resolve(shape.Build(10_000)), Options{}) {
			if f.Severity != Info && (shape.Name != "alternate-chain" || f.Rule != "alternate-ineffective") {
				t.Errorf("%s: %s", shape.Name, describe(f))
			}
		}
	}
}
