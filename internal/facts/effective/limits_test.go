package effective

import (
	"fmt"
	"testing"

	"github.com/rmqtopo/rmqtopo/topology"
)

func TestLimitsHoldForEveryPolicyThatMayApply(t *testing.T) {
	const roomy = "a: {pattern: q, definition: {max-length: 90, overflow: reject-publish, dead-letter-exchange: x}}"
	for policies, want := range map[string]string{
		roomy: "90 discards:false drops:false lacksDLX:false uncertain:false",
		roomy + ", b: {pattern: q, definition: {max-length: 20}}":               "20 discards:true drops:true lacksDLX:true uncertain:true",
		roomy + ", b: {pattern: q, priority: -1, definition: {max-length: 20}}": "90 discards:false drops:false lacksDLX:false uncertain:false",
		roomy + ", b: {pattern: q, definition: {expires: 1000}}":                "90 discards:true drops:false lacksDLX:true uncertain:true",
		// Only the broker can match this pattern, so it may apply or not.
		"b: {pattern: 'q(?R)?', definition: {max-length: 20}}": "20 discards:true drops:true lacksDLX:true uncertain:true",
	} {
		parsed, err := topology.Parse("test.yaml", []byte("queues: {q: {}}\npolicies: {"+policies+"}"), topology.Options{})
		if err != nil {
			t.Fatal(err)
		}
		resolved := topology.Resolve(parsed.Vhosts[0])
		l := LimitsOf(resolved.Queue("q"), resolved.Version)
		got := fmt.Sprintf("%d discards:%t drops:%t lacksDLX:%t uncertain:%t", l.MaxLength.Value, l.CouldDiscard(), l.DropsOldest, l.LacksDeadLetterExchange, l.Uncertain)
		if got != want {
			t.Errorf("%s\n got %s\nwant %s", policies, got, want)
		}
	}
}
