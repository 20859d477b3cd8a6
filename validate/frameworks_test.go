package validate

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rmqtopo/rmqtopo/simulate"
)

// ladder is the delay of NServiceBus and of Celery: each bit of the key says whether to wait at one level.
// No name in it speaks of waiting.
func ladder(levels int) string {
	var exchanges, queues strings.Builder
	below := "out"
	for level := range levels {
		name, skipped := fmt.Sprint("step", level), strings.Repeat("*.", levels-1-level)
		fmt.Fprintf(&exchanges, "  %s: {type: topic, bindings: [{exchange: %s, key: '%s0.#'}]}\n", below, name, skipped)
		fmt.Fprintf(&queues, "  %[1]s: {type: quorum, message_ttl: %[2]ds, overflow: reject-publish, dead_letter: {exchange: %[3]s, strategy: at-least-once},"+
			" bindings: [{exchange: %[1]s, key: '%[4]s1.#'}]}\n", name, 1<<level, below, skipped)
		below = name
	}
	return "exchanges:\n" + exchanges.String() + "  " + below + ": {type: topic}\n" +
		"  tasks: {type: topic, bindings: [{exchange: out, key: '#.tasks'}]}\n" +
		"queues:\n" + queues.String() + "  tasks: {type: quorum, bindings: [{exchange: tasks, keys: [tasks, '#.tasks']}]}\n"
}

func warningsOf(t *testing.T, text string) (warnings []string) {
	t.Helper()
	for _, f := range Check(resolveText(t, "t.yaml", text), Options{}) {
		if f.Severity != Info {
			warnings = append(warnings, describe(f))
		}
	}
	return warnings
}

func TestADelayLadderIsDecidedAndSound(t *testing.T) {
	for _, version := range []string{"3.13", "4.2"} {
		if warnings := warningsOf(t, "rabbitmq: '"+version+"'\n"+ladder(28)); warnings != nil {
			t.Errorf("%s: %q", version, warnings)
		}
	}
}

func TestALadderStillShowsADeclaredKeyThatIsLost(t *testing.T) {
	bits := strings.Repeat("*.", 28)
	warnings := strings.Join(warningsOf(t, ladder(28)+"publishers: {p: {exchange: step27, keys: ['"+strings.Repeat("1.", 28)+"task']}}"), "\n")
	if !strings.Contains(warnings, "dead letters of step0 are") {
		t.Errorf("got %s", warnings)
	}
	if warnings := strings.Join(warningsOf(t, ladder(28)+"publishers: {p: {exchange: step27, keys: ['"+bits+"tasks']}}"), "\n"); strings.Contains(warnings, "undecided") || strings.Count(warnings, "dead-letter-unroutable") > 1 {
		t.Errorf("got %s", warnings)
	}
}

func TestTheRoutingOfALadderCanBeCompared(t *testing.T) {
	before, after := resolveText(t, "a.yaml", ladder(28)), resolveText(t, "b.yaml", strings.Replace(ladder(28), "key: '#.tasks'", "key: '#.task'", 1))
	if diff := simulate.Diff(before, after); len(diff.Undecided) > 0 || len(diff.DeadLettering) == 0 {
		t.Errorf("undecided %v, with %d changes of dead letters", diff.Undecided, len(diff.DeadLettering))
	}
}

func TestAnUndecidedPlaceWeakensNoFindingElsewhere(t *testing.T) {
	var text strings.Builder
	// Six hard places use up the common reserve. The sound part then needs more than one question's allowance.
	for i := range 6 {
		text.WriteString(strings.NewReplacer("events", fmt.Sprint("events", i), "search", fmt.Sprint("search", i), "audit", fmt.Sprint("audit", i),
			"relay", fmt.Sprint("relay", i), `"#.a.#.b.#.c.#.d.#.e.#"`, `"#.a.#.b.#.c.#.d.#.e.#.f.#.g.#"`).Replace(analysisUndecided.Bad) + "---\n")
	}
	text.WriteString("exchanges: {zz: {type: topic}, zz.dlx: {type: direct}}\nqueues:\n  zz.dead: {bindings: [{exchange: zz.dlx, key: b}]}\n")
	for i := range 500 {
		fmt.Fprintf(&text, "  other%d: {bindings: [{exchange: zz, key: k%[1]d}]}\n", i)
	}
	text.WriteString("  work: {dead_letter: {exchange: zz.dlx}, bindings: [{exchange: zz, key: 'a.#'}]}\n")
	warnings := strings.Join(warningsOf(t, text.String()), "\n")
	if !strings.Contains(warnings, "warning undecided") || !strings.Contains(warnings, "error dead-letter-unroutable: dead letters of work") {
		t.Errorf("got %s", warnings)
	}
}

func TestQueuesThatConsumersFillWithFailuresAreWatched(t *testing.T) {
	resolved := resolveText(t, "t.yaml", `
exchanges: {submit_error: {type: fanout}, events: {type: topic}}
queues:
  submit: {}
  submit_error: {type: quorum, bindings: [{exchange: submit_error}]}
  submit_skipped: {}
  error: {}
  payment: {}
  payment.failed: {bindings: [{exchange: events, key: payment.failed}]}
  parse_error: {}
`)
	var watched []string
	for _, catcher := range simulate.Catchers(resolved) {
		watched = append(watched, catcher.Queue)
	}
	if want := []string{"submit_error", "submit_skipped", "error"}; !slices.Equal(watched, want) {
		t.Errorf("got %q, want %q", watched, want)
	}
	if i := slices.IndexFunc(Check(resolved, Options{}), func(f Finding) bool { return f.Severity != Info }); i >= 0 {
		t.Errorf("a guess from a name gives a warning: %s", describe(Check(resolved, Options{})[i]))
	}
}

func TestAGapInALadderIsOneFindingWhateverTheNames(t *testing.T) {
	bypass := func(level int) string {
		return fmt.Sprintf(", bindings: [{exchange: step%d, key: '%s0.#'}]", level, strings.Repeat("*.", 27-level))
	}
	for want, broken := range map[string]string{
		"exchange step27 is a level":                                 strings.Replace(ladder(28), bypass(27), "", 1),
		"exchange step11 is a level":                                 strings.Replace(ladder(28), bypass(11), "", 1),
		"exchange step0 is a level":                                  strings.Replace(ladder(28), bypass(0), "", 1),
		"exchange step5 is a level":                                  regexp.MustCompile(`  step5: \{type: quorum.*\n`).ReplaceAllString(ladder(28), ""),
		"step9 is a level of a delay ladder, and has no dead-letter": strings.Replace(ladder(28), "dead_letter: {exchange: step8, strategy: at-least-once},", "", 1),
	} {
		for _, name := range []string{"step", "delay"} {
			warnings := warningsOf(t, strings.ReplaceAll(broken, "step", name))
			if len(warnings) != 1 || !strings.Contains(warnings[0], "delay-ladder-gap: "+strings.ReplaceAll(want, "step", name)) {
				t.Errorf("want %q, got %q", want, warnings)
			}
		}
	}
}

func TestALadderWithAThousandEndpointsIsDecided(t *testing.T) {
	var text strings.Builder
	text.WriteString(ladder(28) + "  dead: {bindings: [{exchange: amq.direct, key: other}]}\n")
	text.WriteString("  first: {dead_letter: {exchange: amq.direct}, bindings: [{exchange: out, key: '#.first'}]}\n")
	for i := range 1000 {
		fmt.Fprintf(&text, "  shop.ep%d: {bindings: [{exchange: out, key: '#.shop.ep%[1]d'}]}\n", i)
	}
	if warnings := warningsOf(t, text.String()); len(warnings) != 1 || !strings.Contains(warnings[0], "error dead-letter-unroutable: dead letters of first") {
		t.Errorf("got %q", warnings)
	}
}

func TestWhatApplicationsFillAndDeclareThemselves(t *testing.T) {
	const capped = "  clicks: {max_length: 10000}\n"
	for text, want := range map[string]int{
		"queues:\n  orders: {}\n  orders.parkingLot: {}\n" + capped:                                             0,
		"queues:\n  parking: {bindings: [{exchange: amq.topic, key: 'parking.#'}]}\n" + capped:                  0,
		"queues:\n  jobs: {}\n  jobs.delay.7200000: {message_ttl: 2h, expires: 4h, dead_letter: {queue: jobs}}": 0,
		"exchanges: {dlx: {type: fanout}}\nqueues:\n  clicks.failed: {bindings: [{exchange: dlx}]}\n" + capped:  1,
	} {
		if warnings := warningsOf(t, text); len(warnings) != want {
			t.Errorf("%s\ngives %q", text, warnings)
		}
	}
}
