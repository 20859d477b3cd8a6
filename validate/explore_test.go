package validate

import (
	"slices"
	"testing"

	"github.com/rmqtopo/rmqtopo/internal/testing/topotest"
	"github.com/rmqtopo/rmqtopo/simulate"
	"github.com/rmqtopo/rmqtopo/topology"
)

// reports says which findings account for each way to lose a message. A rejection with
// no dead-letter exchange is the consumer's own doing, and no setting of the file.
var reports = map[simulate.Reason][]string{
	simulate.Expired:       {"dead-letter-missing"},
	simulate.DeliveryLimit: {"dead-letter-missing"},
	simulate.MaxLength:     {"dead-letter-missing", "dead-letter-refused"},
	simulate.QueueExpired:  {"expires-drops-messages"},
	simulate.Cycle:         {"dead-letter-cycle", "dead-letter-hot-loop"},
	simulate.Unroutable:    {"dead-letter-unroutable", "key-unroutable"},
}

// accountsFor asks of a finding that it names the queue where the loss is decided.
func accountsFor(f Finding, loss simulate.Ending) bool {
	if !slices.Contains(reports[loss.Reason], f.Rule) {
		return false
	}
	queue := loss.Where
	switch {
	case loss.Reason == simulate.Cycle:
		// Loops that share a queue are one finding, which spells out one of them.
		return true
	case loss.Reason == simulate.Unroutable && loss.LastDeath == nil:
		return f.Rule == "key-unroutable"
	case loss.Reason == simulate.Unroutable:
		queue = loss.LastDeath.Queue
	}
	return f.Name == queue || slices.Contains(f.Also, queue)
}

func TestLintReportsEveryLossThatExploringShows(t *testing.T) {
	t.Parallel()
	shown := map[simulate.Reason]int{}
	for seed := range *witnessSeeds {
		vhost := withLimits(seed)
		messages := declareSomeMessages(vhost, topotest.Seeded(seed))
		resolved := topology.Resolve(vhost)
		findings, simulator := Check(resolved, Options{}), simulate.New(resolved)
		for _, message := range messages {
			trace, err := simulator.Explore(message)
			if err != nil {
				t.Fatal(err)
			}
			for _, loss := range slices.Concat(trace.Lost, trace.Held) {
				shown[loss.Reason]++
				if loss.Reason != simulate.Rejected && !slices.ContainsFunc(findings, func(f Finding) bool { return accountsFor(f, loss) }) {
					t.Fatalf("seed %d: no finding says that %+v is lost as %s at %s after %+v\n%s", seed, message, loss.Reason, loss.Where, loss.LastDeath, topotest.Describe(vhost))
				}
			}
		}
	}
	for reason := range reports {
		if shown[reason] == 0 {
			t.Errorf("no message was lost as %s", reason)
		}
	}
	t.Log(shown)
}

// declareSomeMessages replaces the publishers, since lint answers only for what can be sent.
func declareSomeMessages(vhost *topology.Vhost, random topotest.Random) (messages []topology.Message) {
	keys := topotest.Keys(2, "a", "b")
	vhost.Publishers = nil
	for _, exchange := range slices.DeleteFunc(slices.Clone(vhost.Exchanges), func(x *topology.Exchange) bool { return x.Internal }) {
		message := topology.Message{Exchange: exchange.Name, Key: keys[random.IntN(len(keys))], Headers: topology.Table{[]string{"k", "j"}[random.IntN(2)]: "1"}}
		messages = append(messages, message)
		vhost.Publishers = append(vhost.Publishers, &topology.Publisher{Name: exchange.Name, Exchange: exchange.Name, Keys: []string{message.Key}, Headers: message.Headers})
	}
	return messages
}
