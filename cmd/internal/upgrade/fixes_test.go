package upgrade

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
	"github.com/rmqtopo/rmqtopo/internal/text/group"
	"github.com/rmqtopo/rmqtopo/topology"
	"github.com/rmqtopo/rmqtopo/validate"
)

var (
	writes  = regexp.MustCompile(`write ((?:operator_)?policies: \{.*\})$`)
	deletes = regexp.MustCompile(`delete (operator )?policy (\S+) from the file, and run rabbitmqctl clear_`)
)

// applyFix does what a fix says to the policies. It is false for any other fix.
func applyFix(t *testing.T, vhost *topology.Vhost, fix string) bool {
	t.Helper()
	remove := func(list *[]*topology.Policy, name string) {
		*list = slices.DeleteFunc(slices.Clone(*list), func(p *topology.Policy) bool { return p.Name == name })
	}
	if match := deletes.FindStringSubmatch(fix); match != nil {
		list := &vhost.Policies
		if match[1] != "" {
			list = &vhost.OperatorPolicies
		}
		remove(list, match[2])
		return true
	}
	match := writes.FindStringSubmatch(fix)
	if match == nil {
		return false
	}
	written := parse(t, match[1]).Vhosts[0]
	for list, policies := range map[*[]*topology.Policy][]*topology.Policy{&vhost.Policies: written.Policies, &vhost.OperatorPolicies: written.OperatorPolicies} {
		for _, policy := range policies {
			remove(list, policy.Name)
			*list = append(*list, policy)
		}
	}
	return true
}

// checkFixes applies at once all fixes that are policies. Their findings must go, both versions must
// take the result, and on the old one nothing may change. It returns how many there were.
func checkFixes(t *testing.T, loaded *topology.Topology, to string) (applied int) {
	t.Helper()
	vhost := loaded.Vhosts[0]
	original := *vhost
	before, had := topology.Resolve(&original), findingsOf(t, loaded, to)
	var left []validate.Finding
	for _, f := range had {
		if applyFix(t, vhost, f.Fix) {
			applied++
		} else {
			left = append(left, f)
		}
	}
	for _, f := range findingsOf(t, loaded, to) {
		// A policy that starts to apply can hide another that would, which the next run shows.
		if f.Rule == settingRule.Name && !slices.ContainsFunc(had, func(other validate.Finding) bool { return other.Pos == f.Pos }) && applyFix(t, vhost, f.Fix) {
			continue
		}
		if !slices.ContainsFunc(left, func(other validate.Finding) bool { return other.Rule == f.Rule }) {
			t.Errorf("after the fixes: %s: %s", f.Rule, f.Message)
		}
	}
	fixed := topology.Resolve(vhost)
	if refusals := fixed.Refusals(); len(refusals) > len(before.Refusals()) {
		t.Errorf("the old version refuses a fix: %+v", refusals)
	}
	for _, q := range before.Queues {
		for _, c := range changesOfQueue(q, fixed.Queue(q.Name)) {
			if c.key != "queue-version" && c.key != "queue-master-locator" {
				t.Errorf("the fixes change queue %s: %s", q.Name, c)
			}
		}
	}
	for _, x := range before.Exchanges {
		if was, is := effective.OfExchange(x), effective.OfExchange(fixed.Exchange(x.Name)); len(changesBetween(was, is)) > 0 {
			t.Errorf("the fixes change exchange %s: %s", x.Name, changesBetween(was, is))
		}
	}
	if t.Failed() {
		for _, f := range had {
			t.Log(f.Rule, f.Name, f.Fix)
		}
	}
	return applied
}

func TestFixesOfCases(t *testing.T) {
	applied := 0
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) { applied += checkFixes(t, parseCase(t, c.from, c.text), c.to) })
	}
	if applied < 15 {
		t.Errorf("only %d fixes were policies", applied)
	}
}

func TestFixForManyQueues(t *testing.T) {
	for name, c := range map[string]struct {
		policies string
		broad    bool
	}{
		"no policy":              {"other: {pattern: '7$', apply_to: quorum_queues, definition: {delivery-limit: 3}}", true},
		"a shared policy":        {"all: {pattern: ^service, definition: {max-length: 9}}", true},
		"with one just above it": {"all: {pattern: ^service, definition: {max-length: 9}}, other: {pattern: '7$', priority: 1, definition: {delivery-limit: 3}}", false},
	} {
		t.Run(name, func(t *testing.T) {
			var text strings.Builder
			text.WriteString(quiet + "policies: {" + c.policies + "}\nqueues:\n")
			for i := range 200 {
				fmt.Fprintf(&text, "  service.number.%d: {type: quorum}\n", i)
			}
			loaded := parseCase(t, "3.13", text.String())
			had := len(loaded.Vhosts[0].Policies)
			checkFixes(t, loaded, "4.2")
			if added := len(loaded.Vhosts[0].Policies) - had; added == 0 || (added == 1) != c.broad {
				t.Errorf("the fix adds %d policies", added)
			}
		})
	}
}

// Policies that overlap are where one fix can undo another, or reach too far.
func TestFixesOfRandomPolicies(t *testing.T) {
	applied := 0
	for seed := range uint64(1000) {
		random := rand.New(rand.NewPCG(seed, 0))
		pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
		text := quiet + "exchanges: {ax: {type: fanout}}\nqueues:\n  dead: {bindings: [{exchange: amq.fanout}]}\n"
		for _, name := range []string{"aa", "ab", "ba", "bb", "c"} {
			text += fmt.Sprintf("  %s: {type: %s}\n", name, pick("classic", "quorum", "quorum", "stream"))
		}
		text += "policies:\n"
		for i := range 1 + random.IntN(4) {
			text += fmt.Sprintf("  p%d: {pattern: '%s', apply_to: %s, priority: %d, definition: {%s}}\n",
				i, pick("^[abc]", "^a", "b$", "^ab$"), pick("all", "queues", "queues", "quorum_queues", "classic_queues"), i,
				pick("ha-mode: all", "ha-mode: all, max-length: 5", "ha-mode: all, alternate-exchange: amq.fanout", "max-length-bytes: 9",
					"delivery-limit: 3", "queue-leader-locator: balanced, max-length-bytes: 7", "dead-letter-exchange: amq.fanout", "alternate-exchange: amq.direct"))
		}
		applied += checkFixes(t, parseCase(t, "3.13", text), "4.2")
		if t.Failed() {
			t.Fatalf("seed %d:\n%s", seed, text)
		}
	}
	if applied < 1000 {
		t.Errorf("only %d fixes were policies", applied)
	}
}

func TestFixesLeaveAnExternalPolicyToItsOwner(t *testing.T) {
	found := findingsOf(t, parse(t, `
rabbitmq: '3.13'
queues: {q: {type: quorum}, c: {type: classic}}
policies:
  provider: {external: true, pattern: '^q$', apply_to: quorum_queues, definition: {max-length: 1000}}
  -ha: {external: true, pattern: '^c', definition: {ha-mode: all}}
`), "4.2")
	fixes := strings.Join(group.Names(found, func(f validate.Finding) string { return f.Fix }), "\n")
	for _, want := range []string{"write policies: {unlimited-deliveries:", "max-length: 1000", "have its owner run rabbitmqctl clear_policy -p / -- -ha"} {
		if !strings.Contains(fixes, want) || strings.Contains(fixes, "external: true") {
			t.Errorf("want %q in:\n%s", want, fixes)
		}
	}
}
