package apply

import (
	"fmt"
	"strings"
	"testing"
)

func TestTargetsTakeWhatTheyNeed(t *testing.T) {
	const estate = `
exchanges: {events: {type: topic}, dlx: {type: fanout}, idle: {type: fanout}}
queues:
  billing: {dead_letter: {exchange: dlx}, bindings: [{exchange: events, key: paid}]}
  shipping: {dead_letter: {queue: parked}, bindings: [{exchange: events, key: sent}]}
  dead: {bindings: [{exchange: dlx}]}
  parked: {}
policies: {ttl: {pattern: ^bill, definition: {message-ttl: 9}}}`
	for name, c := range map[string]struct {
		live, file, target string
		want               []string
	}{
		"routes and policy": {"", estate, "bill*", []string{
			"create exchange dlx", "create exchange events", "create queue billing", "create queue dead",
			"create binding dlx -> dead", "create binding events -> billing (paid)", "create policy ttl",
		}},
		"dead letters by name":    {"", estate, "shipping", []string{"create exchange events", "create queue parked", "create queue shipping", "create binding events -> shipping (sent)"}},
		"no consumer of a source": {"", estate, "events", []string{"create exchange events"}},
		"a key needs its type": {
			"exchanges: {x: {type: direct}}\nqueues: {a: {}, b: {}, c: {}}",
			"exchanges: {x: {type: topic}}\nqueues: {a: {bindings: [{exchange: x, key: a.*}]}, b: {bindings: [{exchange: x, key: b.*}]}, c: {type: quorum}}",
			"a", []string{"replace exchange x", "create binding x -> a (a.*)", "create binding x -> b (b.*)"},
		},
		"a rename is whole": {
			"queues: {old: {}, wait: {dead_letter: {queue: old}}}", "queues: {new: {renamed_from: old}, wait: {dead_letter: {queue: new}}, other: {}}",
			"new", []string{"create queue new", "delete queue old", "replace queue wait"},
		},
		"a rename is left out": {
			"queues: {old: {bindings: [{exchange: amq.fanout}]}}", "queues: {new: {renamed_from: old, bindings: [{exchange: amq.fanout}]}, other: {}}",
			"other", []string{"create queue other"},
		},
		"a prune waits for those who use it": {
			"exchanges: {a.dlx: {type: fanout}}\nqueues: {a.dead: {bindings: [{exchange: a.dlx}]}, a.park: {}, a.idle: {}, b: {dead_letter: {exchange: a.dlx}}, c: {}}\n" +
				"policies: {p: {pattern: ^c$, definition: {dead-letter-exchange: '', dead-letter-routing-key: a.park}}}",
			"queues: {b: {}, c: {}}\nprune: {only: ['*']}", "a.*", []string{"delete queue a.idle"},
		},
		"a policy that stops matching": {
			"queues: {o: {}}\npolicies: {p: {pattern: ., definition: {max-length: 3}}}", "queues: {o: {}, a: {}}\npolicies: {p: {pattern: ^o$, definition: {max-length: 3}}}",
			"a", []string{"create queue a", "update policy p"},
		},
		"a prune takes its bindings": {
			"queues: {a: {bindings: [{exchange: amq.fanout}]}, b: {}}", "prune: {only: ['*']}", "a", []string{"delete queue a", "delete binding amq.fanout -> a"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			v, problems := diffOffline(t, c.live, c.file)
			if len(problems) > 0 {
				t.Fatal(problems)
			}
			all := len(v.changes)
			narrow([]string{c.target}, v)
			assessOffline(v, nil)
			expectLines(t, "changes", describeChanges(v.changes), c.want)
			if len(v.leftOut) != all-len(c.want) {
				t.Errorf("%d of %d changes are left out", len(v.leftOut), all)
			}
			after := &vhostPlan{name: v.name, version: v.version, before: newIndex(v.after), desired: v.desired}
			for _, change := range v.leftOut {
				if !after.current(change).equal(change.Before) {
					t.Errorf("%s is left out, and is not as it was", change.Subject())
				}
			}
			if err := checkTargets([]string{c.target, "misspelt"}, []*vhostPlan{v}); err == nil {
				t.Error("a target that matches nothing passes")
			}
		})
	}
}

func TestRenames(t *testing.T) {
	const (
		live    = "queues: {old: {bindings: [{exchange: amq.direct, key: k}]}}"
		file    = "queues: {new: {renamed_from: old, bindings: [{exchange: amq.direct, key: k}]}}"
		rename  = "old: rename!--migrate"
		note    = "old: old-name-in-use"
		refusal = "old: old-name-in-use!--allow-data-loss old"
	)
	moves := []string{"create queue new", "delete queue old"}
	for name, c := range map[string]struct {
		live, file       string
		changes, hazards []string
	}{
		"bindings move":  {live, file, moves, []string{rename, note}},
		"not pruned too": {live, file + "\nprune: {only: ['*']}", moves, []string{rename, note}},
		"already done":   {"queues: {new: {bindings: [{exchange: amq.direct, key: k}]}}", file, nil, nil},
		"publisher":      {live, file + "\npublishers: {p: {exchange: '', keys: [old]}}", moves, []string{rename, refusal, note}},
		"another's dead letters": {
			"queues: {old: {}, theirs: {dead_letter: {queue: old}}}", "queues: {new: {renamed_from: old}}", moves, []string{"old: held-still", rename, refusal, note},
		},
		"both bound": {
			"queues: {old: {bindings: [{exchange: amq.direct, key: k}]}, new: {bindings: [{exchange: amq.direct, key: k}]}}", file,
			[]string{"delete queue old"}, []string{rename, "old: rename-target", note},
		},
	} {
		t.Run(name, func(t *testing.T) {
			v := planOffline(t, c.live, c.file, nil)
			expectLines(t, "changes", describeChanges(v.changes), c.changes)
			expectLines(t, "hazards", describeHazards(v), c.hazards)
			// Only the route by the old name ends.
			for _, route := range effectsOf([]*vhostPlan{v}).Routing {
				if route.Exchange != "" || route.Example.RoutingKey != "old" {
					t.Errorf("routing changes: %+v", route)
				}
			}
		})
	}
}

func TestMigrationDoesNotStrandItsBacklog(t *testing.T) {
	const (
		dead     = "exchanges: {dlx: {type: direct}}\nqueues:\n  dead: {bindings: [{exchange: dlx, key: k}]}\n"
		policy   = "\npolicies: {p: {pattern: ^old$, definition: {dead-letter-exchange: dlx}}}"
		bound    = "message_ttl: 1m, bindings: [{exchange: amq.direct, key: k}]"
		argument = bound + ", dead_letter: {exchange: dlx}"
	)
	for name, c := range map[string]struct {
		live, file string
		blocks     bool
	}{
		"the policy misses the new name": {dead + "  old: {" + bound + "}" + policy, dead + "  new: {renamed_from: old, " + bound + "}" + policy, true},
		"the argument goes":              {dead + "  old: {" + argument + "}", dead + "  old: {" + bound + "}", true},
		"the route goes":                 {dead + "  old: {" + argument + "}", strings.Replace(dead, "key: k", "key: other", 1) + "  new: {renamed_from: old, " + argument + "}", true},
		"all stays":                      {dead + "  old: {" + argument + "}", dead + "  new: {renamed_from: old, " + argument + "}", false},
	} {
		t.Run(name, func(t *testing.T) {
			hazards := describeHazards(planOffline(t, c.live, c.file, map[string]load{"old": holding(10)}))
			if blocks := strings.Contains(strings.Join(hazards, "\n"), "dead-letters-stranded!--allow-data-loss old"); blocks != c.blocks {
				t.Errorf("the hazards are %q", hazards)
			}
		})
	}
}

func TestRenameShowsThePolicyThatItLeaves(t *testing.T) {
	const policies = "\npolicies: {own: {pattern: ^old$, priority: 1, definition: {max-length: 5}}, other: {pattern: ^new$, definition: {message-ttl: 5}}}"
	v := planOffline(t, "queues: {old: {}}"+policies, "queues: {new: {renamed_from: old}}"+policies, nil)
	var got []string
	for _, change := range effectsOf([]*vhostPlan{v}).Settings {
		got = append(got, fmt.Sprintf("%s %s: %q to %q", change.Name, change.Setting, valueOf(change.Before).Policy, valueOf(change.After).Policy))
	}
	expectLines(t, "settings", got, []string{`new max-length: "own" to ""`, `new message-ttl: "" to "other"`})
}
