package apply

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/hazard"
	"github.com/rmqtopo/rmqtopo/internal/migrate"
	"github.com/rmqtopo/rmqtopo/internal/text/group"
)

type hazardCase struct {
	live, file string
	loads      map[string]load
	want       []string
}

func hazardCases() map[string]hazardCase {
	const (
		queue    = "queues: {q: {}}\n"
		quorum   = "queues: {q: {type: quorum}}\n"
		cascades = "exchanges: {x: {type: topic, auto_delete: true}}\nqueues: {q: {%s}}"
		ring     = "exchanges: {x: {type: x-consistent-hash}}\nqueues: {q: {bindings: [{exchange: x, keys: [%s]}]}}"
		stranded = "exchanges: {dlx: {type: fanout}}\nqueues: {q: {message_ttl: 1m, dead_letter: {exchange: dlx}}, dead: {%s}}"
	)
	policy := func(definition string) string {
		return "policies: {p: {pattern: ^q$, definition: {" + definition + "}}}"
	}
	ten := map[string]load{"q": holding(10)}
	sized := func(bytes int64) map[string]load {
		l := holding(10)
		l.bytes, l.bytesKnown = bytes, true
		return map[string]load{"q": l}
	}
	held := holding(10)
	held.Unacked = 1
	discards := []string{"p: policy-discards!--allow-data-loss q"}
	return map[string]hazardCase{
		"an empty queue is pruned":     {queue, pruneAll, nil, nil},
		"a full one is not":            {queue, pruneAll, ten, []string{"q: data-loss!--allow-data-loss q"}},
		"nor one that has no count":    {queue, pruneAll, map[string]load{"q": {}}, []string{"q: data-loss!--allow-data-loss q"}},
		"nor a stream":                 {"queues: {q: {type: stream}}", pruneAll, nil, []string{"q: data-loss!--allow-data-loss q"}},
		"consumers cannot be listed":   {queue, pruneAll, map[string]load{"q": {Counts: broker.Counts{Known: true}}}, []string{"q: at-stake"}},
		"a limit that holds all":       {queue, queue + policy("max-length: 10"), ten, nil},
		"a limit that does not":        {queue, queue + policy("max-length: 9"), ten, discards},
		"bytes that fit":               {queue, queue + policy("max-length-bytes: 100"), sized(100), nil},
		"bytes that do not":            {queue, queue + policy("max-length-bytes: 100"), sized(101), discards},
		"bytes that are unknown":       {queue, queue + policy("max-length-bytes: 100"), ten, discards},
		"a new TTL only warns":         {queue, queue + policy("message-ttl: 1"), ten, []string{"p: policy-tightens"}},
		"deliveries, with none held":   {quorum, quorum + policy("delivery-limit: 2"), ten, []string{"p: policy-tightens"}},
		"deliveries, with some held":   {quorum, quorum + policy("delivery-limit: 2"), map[string]load{"q": held}, discards},
		"a policy that the type skips": {queue, queue + policy("max-length: 1, delivery-limit: 2"), ten, nil},
		"a tie may go either way": {
			queue + "policies: {a: {pattern: q, definition: {max-length: 99}}}",
			queue + "policies: {a: {pattern: q, definition: {max-length: 99}}, p: {pattern: q, definition: {max-length: 1}}}", ten, discards,
		},
		"a deletion uncovers a limit": {
			queue + "policies: {p: {pattern: q, priority: 1, definition: {max-length: 99}}, theirs: {pattern: q, definition: {max-length: 1}}}",
			queue + "prune: {only: [p]}", ten, discards,
		},
		"a replacement": {queue, "queues: {q: {message_ttl: 1m}}", ten, []string{
			"q: replacement!--migrate", "q: redeclare-406", "q: at-stake", "q: ttl-restarts", "q: undeclared-publishers",
		}},
		"a new form that is refused": {queue, "queues: {q: {delivery_limit: 1}}", nil, []string{
			"q: replacement!--migrate", "q: invalid!", "q: undeclared-publishers",
		}},
		"a backlog over the new size": {queue, "queues: {q: {max_length_bytes: 5}}", sized(6), []string{
			"q: replacement!--migrate", "q: redeclare-406", "q: at-stake", "q: backlog-over-limit!", "q: undeclared-publishers",
		}},
		"a cascade": {
			fmt.Sprintf(cascades, "bindings: [{exchange: x}]"), fmt.Sprintf(cascades, ""), nil, []string{"x -> q: auto-delete-cascade"},
		},
		"a pruned exchange is still in use": {
			"exchanges: {x: {type: fanout}}\nqueues: {q: {dead_letter: {exchange: x}}}", "queues: {q: {dead_letter: {exchange: x}}}" + pruneAll,
			nil, []string{"x: still-in-use"},
		},
		"dead letters are stranded": {
			fmt.Sprintf(stranded, "bindings: [{exchange: dlx}]"), fmt.Sprintf(stranded, ""), ten,
			[]string{"dlx -> dead: dead-letters-stranded!--allow-data-loss q"},
		},
		"a weight changes": {fmt.Sprintf(ring, "'1'"), fmt.Sprintf(ring, "'2'"), nil, []string{"x -> q (1): hash-ring-changes"}},
		"a second weight":  {fmt.Sprintf(ring, "'1'"), fmt.Sprintf(ring, "'1', '2'"), nil, []string{"x -> q (2): hash-weight-ignored"}},
	}
}

func TestHazardsOffline(t *testing.T) {
	for name, c := range hazardCases() {
		t.Run(name, func(t *testing.T) {
			expectLines(t, "hazards", describeHazards(planOffline(t, c.live, c.file, c.loads)), c.want)
		})
	}
}

func TestChecksDoNotDependOnTheirOrder(t *testing.T) {
	reversed := slices.Clone(checks)
	slices.Reverse(reversed)
	for name, c := range hazardCases() {
		v, _ := diffOffline(t, c.live, c.file)
		e := newEvidence(v)
		e.addObservations(observations{loads: c.loads})
		for _, change := range v.changes {
			forwards, backwards := hazard.Run(checks, checkedChange{e, change}), hazard.Run(reversed, checkedChange{e, change})
			if !slices.Equal(forwards, backwards) {
				t.Errorf("%s: %v forwards, and %v backwards", name, forwards, backwards)
			}
		}
	}
}

func TestCatalogAndChecksHaveTheSameHazards(t *testing.T) {
	checked := migrate.CheckedTypes()
	for _, check := range checks {
		checked = append(checked, check.Type)
	}
	codes := func(types []*hazard.Type) []string {
		return slices.Sorted(slices.Values(group.Names(types, func(t *hazard.Type) string { return t.Code })))
	}
	expectLines(t, "checked codes", codes(checked), codes(hazard.Types()))
	if len(codes(hazard.Types())) != len(hazard.Types()) {
		t.Error("two types in the catalog have one code")
	}
}

func TestSavedPlanGoesByWhatHappensNotByItsWording(t *testing.T) {
	const (
		live = "exchanges: {x: {type: fanout}}\nqueues: {q: {dead_letter: {exchange: x}}%s}"
		file = "queues: {q: {dead_letter: {exchange: x}}}\nprune: {only: [x]}"
	)
	for name, c := range map[string]struct {
		liveNow string
		// firstRelease takes out the list of side effects, which that release did not save.
		firstRelease, stale bool
	}{
		"the same":                         {fmt.Sprintf(live, ""), false, false},
		"the same, from the first release": {fmt.Sprintf(live, ""), true, false},
		"one more user":                    {fmt.Sprintf(live, ", other: {dead_letter: {exchange: x}}"), false, true},
		"one more, from the first release": {fmt.Sprintf(live, ", other: {dead_letter: {exchange: x}}"), true, true},
		"another user":                     {strings.Replace(fmt.Sprintf(live, ""), "{q:", "{other:", 1), false, true},
		"another, from the first release":  {strings.Replace(fmt.Sprintf(live, ""), "{q:", "{qq:", 1), true, true},
	} {
		plan := newPlan(&Cluster{}, []*vhostPlan{planOffline(t, fmt.Sprintf(live, ""), file, nil)})
		plan.Changes[0].Hazards[0].Message = "as another release put it"
		if c.firstRelease {
			plan.Changes[0].Hazards[0].Message = "it is the dead-letter exchange of queue q, whose messages will find no exchange there"
			plan.inputs[0].SideEffects = nil
		}
		saved := saveAndRead(t, plan)
		v := readOffline(t, c.liveNow)
		if err := v.rebase(saved.Changes, saved.inputs[0], nil); err != nil {
			t.Fatal(err)
		}
		assessOffline(v, nil)
		if err := v.unreviewedSideEffects(saved.Changes, saved.inputs[0]); (err != nil) != c.stale {
			t.Errorf("%s: got %v, want stale: %t", name, err, c.stale)
		}
	}
}

func saveAndRead(t *testing.T, plan *Plan) *Plan {
	t.Helper()
	var file bytes.Buffer
	if err := plan.Save(&file); err != nil {
		t.Fatal(err)
	}
	saved, err := ReadPlan(&file)
	if err != nil {
		t.Fatal(err)
	}
	return saved
}
