package apply

import (
	"strings"
	"testing"

	"github.com/rmqtopo/rmqtopo/internal/text/display"
)

const pruneAll = "\nprune: {only: ['*']}"

func TestOwnershipAndPruningOffline(t *testing.T) {
	for name, c := range map[string]struct {
		live, file         string
		changes, unmanaged []string
	}{
		"undeclared objects are left alone": {
			live: "queues: {ours: {}, theirs: {}}\npolicies: {p: {pattern: x, definition: {max-length: 1}}}", file: "queues: {ours: {}}",
			unmanaged: []string{"queue theirs", "policy p"},
		},
		"a binding is the file's if it declares the destination and knows the source": {
			live:    "exchanges: {ours: {type: topic}, theirs: {type: topic}}\nqueues: {q: {bindings: [{exchange: ours, key: old}, {exchange: theirs, key: k}]}}",
			file:    "exchanges: {ours: {type: topic}}\nqueues: {q: {}}",
			changes: []string{"delete binding ours -> q (old)"}, unmanaged: []string{"exchange theirs", "binding theirs -> q (k)"},
		},
		"extra_bindings keeps them": {
			live:      "exchanges: {x: {type: topic}}\nqueues: {q: {bindings: [{exchange: x, key: old}]}}",
			file:      "exchanges: {x: {type: topic}}\nqueues: {q: {extra_bindings: keep}}",
			unmanaged: []string{"binding x -> q (old)"},
		},
		"an external queue is not compared, and keeps its other bindings": {
			live:    "exchanges: {x: {type: topic}}\nqueues: {q: {message_ttl: 1m, bindings: [{exchange: x, key: old}]}}",
			file:    "exchanges: {x: {type: topic}}\nqueues: {q: {external: true, bindings: [{exchange: x, key: new}]}}",
			changes: []string{"create binding x -> q (new)"}, unmanaged: []string{"binding x -> q (old)"},
		},
		"a plugin's queue is neither pruned nor listed": {
			live: "queues: {mqtt-subscription-a: {bindings: [{exchange: amq.topic, key: k}]}}", file: pruneAll,
		},
		"either spelling of unlimited will do": {
			live: "queues: {q: {type: quorum, delivery_limit: 2147483647}}", file: "queues: {q: {type: quorum, delivery_limit: unlimited}}",
		},
		"pruning keeps within its bounds": {
			live: "queues: {a.old: {}, a.kept: {}, b: {}}", file: "prune: {only: [a.*], except: ['*.kept']}",
			changes: []string{"delete queue a.old"}, unmanaged: []string{"queue a.kept", "queue b"},
		},
		"what stays keeps what it uses, and so on": {
			live: `exchanges: {a.dlx: {type: fanout, alternate_exchange: a.lost}, a.lost: {type: fanout}, a.idle: {type: fanout}}
queues: {theirs: {dead_letter: {exchange: a.dlx}}, also: {dead_letter: {queue: a.dead}}, a.dead: {}}`,
			file:    "prune: {only: [a.*]}",
			changes: []string{"delete exchange a.idle"},
			unmanaged: []string{
				"exchange a.dlx: it is the dead-letter exchange of queue theirs, which stays",
				"exchange a.lost: it is the alternate exchange of exchange a.dlx, which stays",
				"queue a.dead: it is the dead-letter queue of queue also, which stays", "queue also", "queue theirs",
			},
		},
		"either of two tied policies may be in force": {
			live: `exchanges: {a.one: {type: fanout}, a.two: {type: fanout}}
queues: {theirs: {}}
policies: {p: {pattern: theirs, definition: {dead-letter-exchange: a.one}}, q: {pattern: theirs, definition: {dead-letter-exchange: a.two}}}`,
			file: "prune: {only: [a.*]}",
			unmanaged: []string{
				"exchange a.one: it is the dead-letter exchange of queue theirs, which stays",
				"exchange a.two: it is the dead-letter exchange of queue theirs, which stays", "queue theirs", "policy p", "policy q",
			},
		},
		"operator policies are never pruned": {
			live: "operator_policies: {cap: {pattern: x, definition: {max-length: 1}}}", file: pruneAll,
			unmanaged: []string{"operator policy cap: operator policies are never pruned"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			v := planOffline(t, c.live, c.file, nil)
			var unmanaged []string
			for _, u := range v.unmanaged {
				unmanaged = append(unmanaged, strings.TrimSuffix(display.Object(u.Kind, u.Name)+": "+u.Spared, ": "))
			}
			expectLines(t, "changes", describeChanges(v.changes), c.changes)
			expectLines(t, "unmanaged", unmanaged, c.unmanaged)
		})
	}
}

func TestBindingIsCheckedAgainstItsSourcesType(t *testing.T) {
	const badMatch, badWeight = "\nqueues: {q: {bindings: [{exchange: x, arguments: {x-match: some}}]}}", "\nqueues: {q: {bindings: [{exchange: x, key: heavy}]}}"
	for name, c := range map[string]struct{ live, file, want string }{
		"declared":        {"", "exchanges: {x: {type: headers}}" + badMatch, "x-match"},
		"built in":        {"", strings.Replace(badMatch, "exchange: x", "exchange: amq.headers", 1), "x-match"},
		"only live":       {"exchanges: {x: {type: headers}}", badMatch, "x-match"},
		"external":        {"exchanges: {x: {type: x-consistent-hash}}", "exchanges: {x: {external: true}}" + badWeight, "weight"},
		"being replaced":  {"exchanges: {x: {type: direct}}", "exchanges: {x: {type: x-consistent-hash}}" + badWeight, "weight"},
		"of another type": {"exchanges: {x: {type: headers}}", "exchanges: {x: {type: direct}}" + badMatch, ""},
	} {
		_, problems := diffOffline(t, c.live, c.file)
		if (len(problems) == 0) != (c.want == "") || !strings.Contains(problems.Error(), c.want) {
			t.Errorf("%s: got problems %q, want one about %q", name, problems.Error(), c.want)
		}
	}
}

func TestPolicyKeysShowOnWhatTheyActOn(t *testing.T) {
	const objects = "exchanges: {shard: {type: x-modulus-hash}}\nqueues: {q: {}}\n"
	v := planOffline(t, objects, objects+"policies: {s: {pattern: ^(shard|q)$, definition: {shards-per-node: 4, routing-key: '1', queue-mode: lazy}}}", nil)
	var got []string
	for _, change := range effectsOf([]*vhostPlan{v}).Settings {
		got = append(got, change.Name+" "+change.Setting)
	}
	expectLines(t, "settings", got, []string{"shard routing-key", "shard shards-per-node", "q queue-mode"})
}

func TestNewRoutesComeBeforeOldOnesGo(t *testing.T) {
	v := planOffline(t, `
exchanges: {in: {type: topic}, swapped: {type: direct}, ring: {type: x-consistent-hash}, gone: {type: fanout}}
queues:
  work: {bindings: [{exchange: in, key: old}, {exchange: ring, key: '1'}]}
  retired: {bindings: [{exchange: in, key: retired}]}
policies:
  old.high: {pattern: ^work$, priority: 9, definition: {max-length: 9}}
  old.low: {pattern: ^work$, priority: 1, definition: {max-length: 9}}
`, `
vhost: {name: /, description: shop}
exchanges: {in: {type: topic}, swapped: {type: topic}, ring: {type: x-consistent-hash}, new: {type: fanout}}
queues:
  work: {message_ttl: 1h, bindings: [{exchange: in, key: new}, {exchange: ring, key: '2'}, {exchange: swapped, key: k}]}
  added: {bindings: [{exchange: new}]}
policies:
  for.added: {pattern: ^added$, definition: {max-length: 9}}
  low: {pattern: ^work$, priority: 2, definition: {max-length: 9}}
  very.high: {pattern: ^work$, priority: 20, definition: {max-length: 9}}
`+pruneAll, nil)
	phases := v.phases()
	var got []string
	for p := phaseCluster; p < phaseWithItsEnd; p++ {
		got = append(got, describeChanges(phases[p])...)
	}
	expectLines(t, "order", got, []string{
		"update vhost /", "create exchange new", "create queue added", "create policy for.added",
		"create binding new -> added", "create binding in -> work (new)", "create binding ring -> work (2)",
		"create policy very.high", "create policy low",
		"replace exchange swapped", "create binding swapped -> work (k)", "replace queue work",
		"delete policy old.low", "delete policy old.high",
		"delete binding ring -> work (1)", "delete binding in -> work (old)", "delete queue retired", "delete exchange gone",
	})
	expectLines(t, "left to the broker", describeChanges(phases[phaseWithItsEnd]), []string{"delete binding in -> retired (retired)"})
}
