package migrate

import (
	"slices"
	"strings"
	"testing"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/hazard"
	"github.com/rmqtopo/rmqtopo/topology"
)

// codes writes a hazard that blocks as CODE! or CODE!FLAG=VALUE, and leaves notes out.
func codes(hazards []hazard.Hazard) string {
	var words []string
	for _, h := range hazards {
		if h.Blocks {
			words = append(words, strings.TrimSuffix(h.Code+"!"+h.Flag+"="+h.Queue, "="))
		}
	}
	return strings.Join(words, " ")
}

// checkerFor has the vhost with THIS replaced by before, and then by after.
func checkerFor(t *testing.T, yaml, before, after string, facts Evidence) *Checker {
	t.Helper()
	facts.Live = &broker.State{Vhost: parse(t, strings.ReplaceAll(yaml, "THIS", before)), Owned: &topology.Vhost{}}
	facts.After = topology.Resolve(parse(t, strings.ReplaceAll(yaml, "THIS", after)))
	return NewChecker(facts)
}

func TestQueueHazards(t *testing.T) {
	const (
		publisher   = "default-exchange-publisher!--disconnect-clients=work"
		deadLetters = "default-exchange-dead-letters!--allow-data-loss=work"
		discards    = "disconnect-discards!--allow-data-loss=other"
		plain, ttl  = "{}", "{message_ttl: 1m}"
	)
	backlog := Evidence{Counts: map[string]broker.Counts{"work": {Known: true, Messages: 10, Ready: 10}}}
	fenced := hazard.Allowances{DisconnectClients: true}
	clients := func(other broker.Counts) Evidence {
		return Evidence{Allowed: fenced, Clients: &Clients{Counts: map[string]broker.Counts{"other": other}, Consumers: map[string]int{"other": 1}}}
	}
	consumed, manager := Evidence{Consumers: map[string]int{"work": 1}}, Evidence{Tags: []string{"management"}}
	for name, c := range map[string]struct {
		before, after, rest string
		facts               Evidence
		want                string
	}{
		"idle":                                  {plain, ttl, "", backlog, ""},
		"already new":                           {ttl, ttl, "", consumed, ""},
		"stream":                                {"{type: stream}", plain, "", Evidence{}, "stream!"},
		"auto-delete":                           {"{auto_delete: true}", plain, "", Evidence{}, "auto-delete!"},
		"consumer":                              {plain, ttl, "", consumed, "consumers!--cancel-consumers"},
		"unacknowledged":                        {plain, ttl, "", Evidence{Counts: map[string]broker.Counts{"work": {Known: true, Messages: 1, Unacked: 1}}}, "consumers!--cancel-consumers"},
		"our own killed consumer":               {plain, ttl, "", Evidence{Consumers: consumed.Consumers, Unfinished: []Unfinished{{Kind: topology.KindQueue, Name: "work"}}}, ""},
		"at the limit":                          {plain, "{max_length: 10}", "", backlog, ""},
		"over the limit":                        {plain, "{max_length: 9}", "", backlog, "backlog-over-limit!"},
		"over a policy's limit":                 {plain, "{type: quorum}", "policies: {p: {pattern: work, apply_to: quorum_queues, definition: {max-length: 9}}}", backlog, "backlog-over-limit!"},
		"over the bytes":                        {plain, "{max_length_bytes: 9}", "", Evidence{Counts: backlog.Counts, Bytes: map[string]int64{"work": 10}}, "backlog-over-limit!"},
		"TTL of 0":                              {plain, "{message_ttl: 0}", "", backlog, "backlog-expires!--allow-data-loss=work"},
		"publisher by name":                     {plain, ttl, `publishers: {p: {exchange: "", keys: [work]}}`, Evidence{}, publisher},
		"publisher by pattern":                  {plain, ttl, `publishers: {p: {exchange: "", keys: ["*"]}}`, Evidence{}, publisher},
		"publisher by CC":                       {plain, ttl, `publishers: {p: {exchange: "", keys: [x], headers: {CC: [work]}}}`, Evidence{}, publisher},
		"publisher elsewhere":                   {plain, ttl, `publishers: {p: {exchange: "", keys: [work.*]}, q: {exchange: amq.direct, keys: [work]}}`, Evidence{}, ""},
		"dead letters by name":                  {plain, ttl, "  wait: {dead_letter: {queue: work}}", Evidence{}, ""},
		"auto-delete feeder":                    {plain, ttl, "  wait: {auto_delete: true, dead_letter: {queue: work}}", Evidence{}, deadLetters},
		"auto-delete feeder of a feeder":        {plain, ttl, "  wait: {dead_letter: {queue: work}}\n  far: {auto_delete: true, dead_letter: {queue: wait}}", Evidence{}, deadLetters},
		"feeder that needs the tag":             {plain, ttl, "  wait: {dead_letter: {queue: work}}\npolicies: {p: {pattern: ., definition: {max-length: 5}}}", manager, "default-exchange-dead-letters!--allow-data-loss=work needs-policymaker!"},
		"publisher to a feeder":                 {plain, ttl, "  wait: {dead_letter: {queue: work}}\npublishers: {p: {exchange: '', keys: [wait]}}", Evidence{}, publisher},
		"fence, no tag":                         {plain, ttl, "", Evidence{Tags: []string{"policymaker"}, Allowed: fenced}, "needs-administrator!"},
		"fence, exclusive queue":                {plain, ttl, "  other: {}", clients(broker.Counts{Messages: 1, Ready: 1, Exclusive: true}), discards},
		"fence, empty exclusive queue":          {plain, ttl, "  other: {}", clients(broker.Counts{Exclusive: true}), ""},
		"fence, auto-delete queue":              {plain, ttl, "  other: {auto_delete: true}", clients(broker.Counts{Messages: 1, Ready: 1}), discards},
		"fence, no delivery to spare":           {plain, ttl, "  other: {type: quorum, delivery_limit: 0}", clients(broker.Counts{}), discards},
		"fence, dead-lettered instead":          {plain, ttl, "  other: {type: quorum, delivery_limit: 0, dead_letter: {exchange: amq.fanout}}", clients(broker.Counts{}), ""},
		"fence, no room for the unacknowledged": {plain, ttl, "  other: {max_length: 2}", clients(broker.Counts{Messages: 3, Ready: 2, Unacked: 1}), discards},
		"dead letters by their key":             {plain, ttl, `  wait: {auto_delete: true, dead_letter: {exchange: ""}, bindings: [{exchange: amq.topic, key: "#"}]}`, Evidence{}, deadLetters},
		"dead letters of other key":             {plain, ttl, `  wait: {auto_delete: true, dead_letter: {exchange: ""}, bindings: [{exchange: amq.direct, key: "#"}]}`, Evidence{}, ""},
		"operator TTL":                          {plain, ttl, "operator_policies: {p: {pattern: ., apply_to: queues, definition: {message-ttl: 5}}}", Evidence{}, "operator-policy!"},
		"operator length":                       {plain, ttl, "operator_policies: {p: {pattern: ., apply_to: queues, definition: {max-length: 5}}}", Evidence{}, ""},
		"policy, no tag":                        {plain, ttl, "policies: {p: {pattern: ., definition: {max-length: 5}}}", manager, "needs-policymaker!"},
		"no policy, no tag":                     {"{type: quorum}", ttl, "", manager, ""},
		"delivery limit, no tag":                {"{type: quorum, delivery_limit: 2}", ttl, "", manager, "needs-policymaker!"},
		"over a tied limit":                     {plain, ttl, "policies: {a: {pattern: work, definition: {max-length: 99}}, b: {pattern: work, definition: {max-length: 9}}}", backlog, "backlog-over-limit!"},
		"tie under the net":                     {"{type: quorum, delivery_limit: 2}", ttl, "policies: {a: {pattern: work, definition: {max-length: 99}}, b: {pattern: work, definition: {expires: 9}}}", Evidence{}, "policy-tie!"},
		"tied dead letters":                     {plain, ttl, "  wait: {auto_delete: true}\npolicies: {a: {pattern: wait, definition: {max-length: 9}}, b: {pattern: wait, definition: {dead-letter-exchange: '', dead-letter-routing-key: work}}}", Evidence{}, deadLetters},
		"tied operator TTL":                     {plain, ttl, "operator_policies: {a: {pattern: ., definition: {max-length: 5}}, b: {pattern: ., definition: {message-ttl: 5}}}", Evidence{}, "operator-policy!"},
		"not counted":                           {plain, ttl, "", Evidence{Counts: map[string]broker.Counts{"work": {}}}, "uncounted!"},
		"alarm":                                 {plain, ttl, "", Evidence{Surroundings: Surroundings{Alarm: &broker.AlarmError{}}}, "alarm!"},
		"void header":                           {"{bindings: [{exchange: amq.match, headers: {a: undefined}}]}", ttl, "", Evidence{}, "binding-unreadable!"},
		"plugin's exchange":                     {"{bindings: [{exchange: x}]}", ttl, "exchanges: {x: {type: x-recent-history}}", Evidence{}, "exchange-type-unknown!"},
	} {
		t.Run(name, func(t *testing.T) {
			hazards := checkerFor(t, "queues:\n  work: THIS\n"+c.rest, c.before, c.after, c.facts).Queue("work")
			if got := codes(hazards); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
			if name == "idle" && !slices.ContainsFunc(hazards, func(h hazard.Hazard) bool { return h.Code == "undeclared-publishers" }) {
				t.Error("no note on undeclared publishers")
			}
		})
	}
}

func TestExchangeHazards(t *testing.T) {
	const direct, topic, alternate = "{type: direct}", "{type: topic}", "{type: direct, alternate_exchange: a}"
	for name, c := range map[string]struct{ before, after, rest, want string }{
		"plain":                  {direct, topic, "", ""},
		"delayed":                {"{type: x-delayed-message, arguments: {x-delayed-type: direct}}", topic, "", "exchange-type-unknown!"},
		"dead letters":           {direct, topic, "queues: {q: {dead_letter: {exchange: hub}}}", ""},
		"feeder cannot be held":  {direct, topic, "queues: {q: {auto_delete: true, dead_letter: {exchange: hub}}}", "dead-letters-in-gap!--allow-data-loss=q"},
		"dead letters by policy": {direct, topic, "queues: {q: {auto_delete: true}}\npolicies: {p: {pattern: q, definition: {dead-letter-exchange: hub}}}", "dead-letters-in-gap!--allow-data-loss=q"},
		"at least once":          {direct, topic, "queues: {q: {type: quorum, overflow: reject-publish, dead_letter: {exchange: hub, strategy: at-least-once}}}", ""},
		"is an alternate":        {direct, topic, "  x: {type: direct, alternate_exchange: hub}", "alternate-in-gap!--allow-data-loss=x"},
		"own alternate":          {direct, alternate, "  a: {type: fanout}", ""},
		"shared alternate":       {direct, alternate, "  a: {type: fanout}\n  x: " + alternate, "alternate-exchange!--allow-data-loss=hub"},
		"selective alternate":    {alternate, topic, "  a: {type: topic}", "alternate-exchange!--allow-data-loss=hub"},
		"tied alternates":        {direct, topic, "policies: {a: {pattern: hub, definition: {alternate-exchange: x}}, b: {pattern: hub, definition: {max-length: 1}}}", "policy-tie!"},
		"tied for queues only":   {direct, topic, "policies: {a: {pattern: hub, definition: {expires: 1}}, b: {pattern: hub, definition: {max-length: 1}}}", ""},
		"key is no weight":       {direct, "{type: x-consistent-hash}", "queues: {q: {bindings: [{exchange: hub, key: k}]}}", "binding-invalid!"},
	} {
		t.Run(name, func(t *testing.T) {
			if got := codes(checkerFor(t, "exchanges:\n  hub: THIS\n"+c.rest, c.before, c.after, Evidence{}).Exchange("hub")); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestRecoverRefusesANewerLayout(t *testing.T) {
	_, _, err := Recover(&broker.State{Vhost: parse(t, "exchanges: {rmqtopo.migration.v2.queue.00.record: {type: fanout}}"), Owned: &topology.Vhost{}})
	wantError(t, err, "newer rmqtopo")
}
