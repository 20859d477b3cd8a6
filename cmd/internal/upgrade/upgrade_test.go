package upgrade

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/text/group"
	"github.com/rmqtopo/rmqtopo/internal/upgraderule"
	"github.com/rmqtopo/rmqtopo/topology"
	"github.com/rmqtopo/rmqtopo/validate"
)

func version(t *testing.T, text string) topology.Version {
	t.Helper()
	parsed, err := topology.ParseVersion(text)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func parse(t *testing.T, text string) *topology.Topology {
	t.Helper()
	loaded, err := topology.Parse("t.yaml", []byte(text), topology.Options{})
	if err != nil {
		t.Fatalf("%v\nin:\n%s", err, text)
	}
	return loaded
}

func findingsOf(t *testing.T, loaded *topology.Topology, to string) []validate.Finding {
	t.Helper()
	result, err := Check(loaded, Options{To: version(t, to), Notice: func(string) {}})
	if err != nil || len(result.Vhosts) == 0 {
		t.Fatalf("checked %d vhosts: %v", len(result.Vhosts), err)
	}
	return result.Findings
}

// outline reads "error upgrade-mirroring a b" for each finding.
func outline(findings []validate.Finding) (lines []string) {
	for _, f := range findings {
		lines = append(lines, strings.TrimSpace(fmt.Sprint(f.Severity, " ", f.Rule, " ", f.Name, " ", strings.Join(f.Also, " "))))
	}
	slices.Sort(lines)
	return lines
}

// quiet silences what any quorum queue or wait queue is told.
const quiet = "lint: {rules: {upgrade-behaviour: 'off'}}\n"

var cases = []struct {
	name, from, to, text string
	want                 []string
}{
	{"faults on both versions are left to validate", "3.13", "4.2", `
queues:
  a: {max_length: 1, dead_letter: {queue: a}}
  b: {delivery_limit: 5}
  c: {message_ttl: 1s, arguments: {x-queue-mode: lazy}, durable: false}
  s: {type: stream}`, nil},
	{"a refusal that names the version is the same", "4.0", "4.2", `
queues: {a: {}, q: {type: quorum}}
policies: {ha: {pattern: a, definition: {ha-mode: all}}}`, nil},
	{"mirroring is one finding for each policy", "3.13", "4.0", `
queues: {a: {}, b: {}, single: {}, theirs: {external: true}, z: {}, s: {type: stream}}
policies:
  ha: {pattern: '^[abst]', definition: {ha-mode: all, ha-sync-mode: automatic}}
  one: {pattern: ^single, priority: 1, definition: {ha-mode: exactly, ha-params: 1}}
operator_policies:
  imposed: {pattern: ^z, apply_to: queues, definition: {ha-mode: exactly, ha-params: 2}}`,
		[]string{"error upgrade-mirroring a b", "error upgrade-mirroring one", "error upgrade-mirroring z"}},
	{"mirroring keys keep a policy from other types", "3.13", "4.2", quiet + `
exchanges: {m.x: {type: fanout}}
queues: {m.classic: {}, m.quorum: {type: quorum, delivery_limit: 3}}
policies: {ha: {pattern: ^m, definition: {ha-mode: all, max-length: 2, alternate-exchange: amq.fanout}}}`,
		[]string{"error upgrade-mirroring m.classic"}},
	{"a mirroring policy hides another", "3.13", "4.2", `
queues: {a: {}, b: {}}
policies:
  ha: {pattern: ^a, priority: 1, definition: {ha-mode: all}}
  ttl: {pattern: '.*', apply_to: queues, definition: {message-ttl: 1000}}`, []string{"error upgrade-mirroring a"}},
	{"the default limit, by what becomes of the message", "3.13", "4.2", quiet + `
exchanges: {nowhere: {type: direct}}
queues:
  bare: {type: quorum}
  expiring: {type: quorum, message_ttl: 1h}
  dead: {type: quorum, consumed: false}
  handled: {type: quorum, dead_letter: {queue: dead}}
  misrouted: {type: quorum, dead_letter: {exchange: nowhere}}
  delay: {type: quorum, message_ttl: 1s, dead_letter: {queue: limited}}
  limited: {type: quorum, delivery_limit: 5}
  unlimited: {type: quorum, delivery_limit: unlimited}
  theirs: {type: quorum, external: true}`,
		[]string{"error upgrade-delivery-limit bare expiring dead", "error upgrade-delivery-limit misrouted", "info upgrade-delivery-limit handled delay"}},
	{"a policy that classic queues share", "3.13", "4.2", quiet + `
queues: {a.classic: {}, a.quorum: {type: quorum}, b: {type: quorum}, 'c ${x} ''"[,': {type: quorum}}
policies:
  shared: {pattern: ^a, definition: {max-length: 2}}
  unlimited-deliveries: {pattern: ^b, apply_to: quorum_queues, definition: {max-length: 3}}`,
		[]string{"error upgrade-delivery-limit a.quorum", "error upgrade-delivery-limit b", `error upgrade-delivery-limit c ${x} '"[,`}},
	{"a retry loop becomes a cycle", "3.13", "4.2", quiet + `
queues:
  work: {type: quorum, dead_letter: {queue: wait}}
  wait: {message_ttl: 1s, consumed: false, dead_letter: {queue: work}}`, []string{"warning dead-letter-cycle work"}},
	{"what else lint makes of the limit", "3.13", "4.2", quiet + `
exchanges: {dlx: {type: fanout}}
queues: {jobs: {type: quorum}, jobs.dlq: {bindings: [{exchange: dlx}]}}`, []string{"error upgrade-delivery-limit jobs"}},
	{"a shovel uses the limit up", "3.13", "4.2", quiet + `
queues: {outbox: {type: quorum}, inbox: {max_length: 5, overflow: reject-publish}}
shovels: {move: {from: {queue: outbox}, to: {queue: inbox}}}`, []string{"error upgrade-delivery-limit outbox"}},
	{"a policy starts to apply", "3.13", "4.1", quiet + `
queues: {a: {}, b: {}, q: {type: quorum, delivery_limit: 1}, s: {type: stream}, x: {}}
policies:
  spread: {pattern: '^[abqs]', priority: 1, apply_to: queues, definition: {queue-leader-locator: balanced, max-length-bytes: 20}}
  old: {pattern: ^a, definition: {dead-letter-exchange: amq.fanout}}
  idle: {pattern: ^x, apply_to: classic_queues, definition: {queue-leader-locator: balanced}}`,
		[]string{"error upgrade-setting a b", "info upgrade-setting x"}},
	{"values are read in another way", "3.13", "4.2", quiet + `
queues:
  brief: {type: quorum, delivery_limit: 1, expires: 1m}
  negative: {type: quorum, arguments: {x-delivery-limit: -1}}
policies: {expiry: {pattern: brief, definition: {expires: 3600000}}}`,
		[]string{"error upgrade-setting brief", "warning upgrade-setting negative"}},
	{"behaviour from 4.0", "3.13", "4.2", `
queues:
  q: {type: quorum, delivery_limit: 5}
  delay: {message_ttl: 1s, dead_letter: {queue: q}}
  work: {dead_letter: {queue: wait}}
  wait: {message_ttl: 1s, dead_letter: {queue: work}}
  v1: {arguments: {x-queue-version: 1}}
  v2: {arguments: {x-queue-version: 2}}
users: {a.b: {external: true}, ab: {external: true}}
permissions:
  a.b: {write: '.*', topics: {amq.topic: {write: '^{username}$', read: ''}}}
  ab: {write: '.*', topics: {amq.topic: {write: '^{username}$', read: ''}}}`,
		[]string{"info upgrade-behaviour a.b/amq.topic", "info upgrade-behaviour delay", "info upgrade-behaviour q", "info upgrade-behaviour v1"}},
	{"4.3", "4.2", "4.3", `
exchanges: {later: {type: x-delayed-message, arguments: {x-delayed-type: direct}}}
queues:
  v1: {arguments: {x-queue-version: 1}}
  sized: {type: quorum, max_length_bytes: 1000, delivery_limit: unlimited}
  limited: {type: quorum, delivery_limit: 5}
  held: {type: quorum, arguments: {x-delayed-retry-type: all, x-delayed-retry-min: 1000}}`,
		[]string{
			"error setting-invalid later", "error setting-invalid v1", "info upgrade-behaviour held", "info upgrade-behaviour sized limited held",
			"warning upgrade-behaviour limited", "warning upgrade-behaviour sized", "warning upgrade-setting held",
		}},
	{"a work queue with a TTL", "3.13", "4.2", "exchanges: {dlx: {type: fanout}}\nqueues: {work: {type: quorum, message_ttl: 1h, dead_letter: {exchange: dlx}}}",
		[]string{"error upgrade-delivery-limit work", "info upgrade-behaviour work"}},
	{"a denied key that keeps a policy from quorum queues", "4.2", "4.3", `
queues: {c: {type: classic}, q: {type: quorum, delivery_limit: unlimited, consumed: false}}
policies: {place: {pattern: '.*', apply_to: queues, definition: {queue-master-locator: min-masters, max-length: 3}}}
`, []string{"error setting-invalid place"}},
	{"no direct path", "4.1", "4.3", "queues: {a: {}}", []string{"warning upgrade-path"}},
	{"a patch release", "4.3.4", "4.3.5", "queues: {a: {bindings: [{exchange: amq.topic, key: '#.a.#.b.#'}]}}",
		[]string{"error setting-invalid amq.topic -> a (#.a.#.b.#)"}},
	{"silencing", "3.13", "4.2", `
vhost: {name: v, lint_ignore: [upgrade-behaviour]}
lint: {rules: {upgrade-delivery-limit: warning}}
queues: {a: {type: quorum, lint_ignore: [upgrade-delivery-limit]}, b: {type: quorum}, c: {lint_ignore: [upgrade-mirroring]}, d: {}}
policies:
  c: {pattern: ^c, definition: {ha-mode: all}}
  d: {pattern: ^d, definition: {ha-mode: all}, lint_ignore: [upgrade-mirroring]}`,
		[]string{"error upgrade-mirroring c", "warning upgrade-delivery-limit b"}},
	{"a misspelt rule", "4.1", "4.2", "queues: {a: {lint_ignore: [upgrade-mirrorring]}}", []string{"error schema a"}},
}

func parseCase(t *testing.T, from, text string) *topology.Topology {
	t.Helper()
	return parse(t, "rabbitmq: '"+from+"'\n"+strings.ReplaceAll(text, "${", "$${"))
}

func TestFindings(t *testing.T) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			findings := findingsOf(t, parseCase(t, c.from, c.text), c.to)
			if diff := cmp.Diff(c.want, outline(findings)); diff != "" {
				t.Error(diff)
			}
			for _, f := range findings {
				if f.Fix == "" || f.Pos.File == "" {
					t.Errorf("no fix or no place: %+v", f)
				}
			}
		})
	}
}

func TestRuleExamples(t *testing.T) {
	if diff := cmp.Diff(upgraderule.Names(), group.Names(Rules(), func(rule validate.Rule) string { return rule.Name })); diff != "" {
		t.Error(diff)
	}
	for _, rule := range Rules() {
		reports := func(text string) bool {
			return slices.ContainsFunc(findingsOf(t, parse(t, text), "4.3"), func(f validate.Finding) bool { return f.Rule == rule.Name && f.Severity != validate.Info })
		}
		if rule.Bad != "" && (!reports(rule.Bad) || reports(rule.Good)) {
			t.Errorf("%s: reported in the bad example: %t; in the good one: %t", rule.Name, reports(rule.Bad), reports(rule.Good))
		}
	}
}

func TestFeatureFlags(t *testing.T) {
	on := func(name string) broker.FeatureFlag { return broker.FeatureFlag{Name: name, State: "enabled"} }
	off := func(name string) broker.FeatureFlag { return broker.FeatureFlag{Name: name, State: "disabled"} }
	for _, c := range []struct {
		from, to string
		flag     broker.FeatureFlag
		wantFix  string
	}{
		{"3.13.7", "4.2", off("message_containers"), "enable_feature_flag message_containers"},
		{"3.13.7", "4.2", on("message_containers"), ""},
		{"3.13.7", "4.2", off("quorum_queue_non_voters"), ""},
		{"3.13.7", "4.2", on("khepri_db"), "new cluster"},
		{"3.13.7", "4.3", off("khepri_db"), ""},
		{"4.1.3", "4.2", on("khepri_db"), ""},
		{"4.2.5", "4.3", off("khepri_db"), "enable_feature_flag khepri_db"},
	} {
		live := &liveCheck{Options: Options{To: version(t, c.to)}, from: version(t, c.from)}
		live.judgeFlags([]broker.FeatureFlag{c.flag})
		fixes := strings.Join(group.Names(live.findings, func(f validate.Finding) string { return f.Fix }), "\n")
		if !strings.Contains(fixes, c.wantFix) || c.wantFix == "" && fixes != "" {
			t.Errorf("%+v: got %q", c, fixes)
		}
	}
}
