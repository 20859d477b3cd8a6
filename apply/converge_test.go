package apply_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

// randomFile draws on one small set of objects, so that successive files overlap.
func randomFile(random *rand.Rand) string {
	exchanges := random.Perm(6)[:1+random.IntN(5)]
	bindings := func() string {
		var list []string
		for _, source := range exchanges {
			if random.IntN(3) == 0 {
				list = append(list, fmt.Sprintf("{exchange: e%d, key: k%d}", source, random.IntN(2)))
			}
		}
		return "bindings: [" + strings.Join(list, ", ") + "]"
	}
	text := "exchanges:\n"
	for _, i := range exchanges {
		text += fmt.Sprintf("  e%d: {type: topic, auto_delete: %t, %s}\n", i, i < 4, bindings())
	}
	text += "queues:\n"
	for _, i := range random.Perm(3)[:1+random.IntN(2)] {
		text += fmt.Sprintf("  q%d: {%s}\n", i, bindings())
	}
	return text + []string{"", "prune: {only: ['*']}", "prune: {only: ['e*']}", "prune: {only: ['*'], except: ['*1']}"}[random.IntN(4)]
}

// Among auto-delete exchanges and half-pruned leftovers, each apply must leave just what it planned.
func TestRandomFilesConverge(t *testing.T) {
	onBrokers(t, func(s site) {
		random := rand.New(rand.NewPCG(1, 2))
		for range 15 {
			text := randomFile(random)
			if s.apply(text); s.Failed() {
				s.Fatalf("after applying\n%s", text)
			}
		}
	})
}
