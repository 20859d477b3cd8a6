package pattern

import (
	"errors"
	"flag"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
)

var (
	patternCount = flag.Int("patterns", 120, "how many generated patterns to try on each broker")
	seed         = flag.Uint64("seed", 1, "the seed of the patterns")
)

// TestPatternsAgreeWithBroker puts each pattern in a policy, and reads which exchanges then have it.
func TestPatternsAgreeWithBroker(t *testing.T) {
	testbroker.EachParallel(t, func(t *testing.T, b *testbroker.Broker) {
		vhost := b.Vhost(t)
		for _, name := range names {
			b.API(t, http.MethodPut, testbroker.Path("exchanges", vhost, name), map[string]string{"type": "direct"}, nil)
		}
		g := generator{rand.New(rand.NewPCG(*seed, 0))}
		patterns := []string{`^*`, `[:alpha:]`, `(?<=a+)b`, `\u0041`, `[[:<:]]b`, `^\w`}
		for range *patternCount {
			patterns = append(patterns, g.pattern(0))
		}
		outcomes := map[string]int{}
		for _, pattern := range patterns {
			outcomes[compareWithBroker(t, b, vhost, pattern)]++
		}
		t.Log(outcomes)
		if min(outcomes["refused"], outcomes["matches"]) < len(patterns)/10 || outcomes["undecided"] > len(patterns)/10 {
			t.Error("the patterns cover too little")
		}
	})
}

func compareWithBroker(t *testing.T, b *testbroker.Broker, vhost, pattern string) (outcome string) {
	t.Helper()
	policy := struct {
		Pattern    string            `json:"pattern"`
		Definition map[string]string `json:"definition"`
	}{pattern, map[string]string{"alternate-exchange": "x"}}
	refusal, predicted := b.Request(t.Context(), http.MethodPut, testbroker.Path("policies", vhost, "p"), policy, nil), Check(pattern)
	if refusal != nil && !strings.Contains(refusal.Error(), "regular expression") {
		t.Fatal(refusal)
	}
	ours, err := matchingNames(pattern)
	switch {
	case errors.Is(err, errOpaque) && refusal != nil && strings.Contains(refusal.Error(), "loop indefinitely"):
		return "undecided"
	case (refusal != nil) != (predicted != nil):
		t.Errorf("%s: the broker says %v; predicted %v", pattern, refusal, predicted)
		return "differs"
	case refusal != nil:
		return "refused"
	case errors.Is(err, errOpaque):
		return "undecided"
	}
	if theirs := namesWithPolicy(t, b, vhost); err != nil || !slices.Equal(ours, theirs) {
		t.Errorf("%s: the broker matches %q; predicted %q, %v", pattern, theirs, ours, err)
		return "differs"
	}
	if len(ours) == 0 {
		return "matches nothing"
	}
	return "matches"
}

func matchingNames(pattern string) (matching []string, err error) {
	compiled := Compile(pattern)
	for _, name := range slices.Sorted(slices.Values(names)) {
		matches, err := compiled.Match(name, new(Allowance))
		if err != nil {
			return nil, err
		}
		if matches {
			matching = append(matching, name)
		}
	}
	return matching, nil
}

func namesWithPolicy(t *testing.T, b *testbroker.Broker, vhost string) (matching []string) {
	t.Helper()
	var exchanges []struct{ Name, Policy string }
	b.API(t, http.MethodGet, testbroker.Path("exchanges", vhost)+"?disable_stats=true", nil, &exchanges)
	for _, exchange := range exchanges {
		if exchange.Policy != "" && slices.Contains(names, exchange.Name) {
			matching = append(matching, exchange.Name)
		}
	}
	slices.Sort(matching)
	return matching
}
