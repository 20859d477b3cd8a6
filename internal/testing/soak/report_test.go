package soak

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
)

// failure is a way for a round to fail.
type failure string

const (
	lostMessages    failure = "lost"
	alteredMessages failure = "altered"
	misrouted       failure = "misrouted"
	unreadable      failure = "unreadable"
	leftShut        failure = "vhost left shut"
	hung            failure = "hung"
	crashed         failure = "crashed"
	brokenTrial     failure = "trial error"
)

// result is how a round went.
type result struct {
	*round
	balance
	runs []run
	// refusal is why the tool did not finish, or "".
	refusal string
	// unfinished says that the refusal left temporary objects behind.
	unfinished bool
	failures   map[failure][]string
	took       time.Duration
}

func (r *result) fail(kind failure, detail string) {
	if r.failures == nil {
		r.failures = map[failure][]string{}
	}
	r.failures[kind] = append(r.failures[kind], detail)
}

func (r *result) failed() bool { return len(r.failures) > 0 }

func (r *result) landed() []faultKind {
	var landed []faultKind
	for _, run := range r.runs {
		landed = append(landed, run.landed...)
	}
	return landed
}

func (r *result) headline() string {
	outcome := "finished"
	if r.refusal != "" {
		outcome = "refused: " + r.refusal
	}
	if r.unfinished {
		outcome += " (left unfinished)"
	}
	if r.failed() {
		outcome = fmt.Sprintf("FAILED %q, %s", slices.Sorted(maps.Keys(r.failures)), outcome)
	}
	return fmt.Sprintf("seed %d: %.0fs, %d confirmed, with %q, faults %q, %s", r.seed, r.took.Seconds(), r.confirmed, r.features(), r.landed(), outcome)
}

// features names the kinds of migration that only some rounds have.
func (r *round) features() (names []string) {
	if r.fenced {
		names = append(names, "a fence")
	}
	if r.before.Queues[jobQueue] != nil {
		names = append(names, "a retry loop")
	}
	if r.renamed != "" {
		names = append(names, "a rename")
	}
	return names
}

// reproduction is all that is needed to understand the round and to play it again.
func (r *result) reproduction(replay string) string {
	var text strings.Builder
	section := func(title string, lines ...string) {
		fmt.Fprintf(&text, "--- %s\n", title)
		for _, line := range lines {
			fmt.Fprintf(&text, "    %s\n", line)
		}
	}
	fmt.Fprintln(&text, r.headline())
	for _, kind := range slices.Sorted(maps.Keys(r.failures)) {
		section(string(kind), r.failures[kind]...)
	}
	section("before.yaml", strings.Split(strings.TrimSpace(r.before.text()), "\n")...)
	section("after.yaml", strings.Split(strings.TrimSpace(r.wanted().text()), "\n")...)
	section("traffic and faults", r.script()...)
	for i, run := range r.runs {
		section(fmt.Sprintf("run %d: exit code %d, met %q", i+1, run.exitCode, run.landed), run.output...)
	}
	section("replay", replay)
	return text.String()
}

// script describes what the round draws besides its files.
func (r *round) script() []string {
	lines := []string{fmt.Sprintf("the tool starts after %s of traffic, and a refusal is tried again %d times", r.lead, r.retries)}
	if r.fenced {
		lines = append(lines, fmt.Sprintf("the tool may disconnect clients, and the vhost's limit on connections is %d", r.connectionLimit))
	}
	if r.link != nil {
		lines = append(lines, "link: "+r.link.String())
	}
	for _, s := range r.streams {
		lines = append(lines, s.String())
	}
	for _, c := range r.consumers {
		lines = append(lines, c.String())
	}
	for _, f := range r.faults {
		lines = append(lines, "fault: "+f.String())
	}
	return lines
}

func abridge(items []string) string {
	const shown = 4
	if len(items) <= 2*shown {
		return strings.Join(items, ", ")
	}
	return strings.Join(items[:shown], ", ") + ", ..., " + strings.Join(items[len(items)-shown:], ", ")
}

var (
	// particulars are the names and numbers that differ between refusals of one cause.
	particulars = regexp.MustCompile(`"[^"]*"|'[^' ]*'|amq\.gen-[\w-]+|soak-[\w-]+|\b(work|shard)[.-]\d|\bjob[.-]\w+|\b(mid|ring|spill|spilled|dlx|legacy|retired)\b|\bp?\d[\d,.]*`)
	plurals     = regexp.MustCompile(`(message|consumer|binding)s`)
	// preamble comes before the cause in an error.
	preamble = regexp.MustCompile(`^error: could not (\w+ \w+) \S+`)
)

// causeOf reduces the tool's complaint to words that other refusals of the same cause share.
func causeOf(last run) string {
	cause := preamble.ReplaceAllString(strings.Join(strings.Fields(last.complaint), " "), "$1:")
	if last.hazard != "" {
		cause = "plan: " + last.hazard
	}
	cause = plurals.ReplaceAllString(particulars.ReplaceAllString(cause, "_"), "$1")
	return cmp.Or(fmt.Sprintf("%.110s", cause), fmt.Sprintf("exit code %d", last.exitCode))
}

// summarize counts the results. harms are the faults that the nodes had.
func summarize(results []*result, harms map[faultKind]int, took time.Duration) string {
	var finished, refused, unfinished, failed, confirmed, lost, duplicates, held int
	refusals, excused, landed := map[string]int{}, map[excuse]int{}, map[faultKind]int{}
	failedSeeds, drawnWith, finishedWith := map[failure][]uint64{}, map[string]int{}, map[string]int{}
	for _, r := range results {
		switch {
		case r.failed():
			failed++
		case r.refusal != "":
			refused++
			refusals[r.refusal]++
			if r.unfinished {
				unfinished++
			}
		default:
			finished++
		}
		for _, feature := range r.features() {
			drawnWith[feature]++
			if !r.failed() && r.refusal == "" {
				finishedWith[feature]++
			}
		}
		confirmed += r.confirmed
		lost += r.lost()
		duplicates += r.duplicates
		held += r.held
		for why, count := range r.excused {
			excused[why] += count
		}
		for _, kind := range r.landed() {
			landed[kind]++
		}
		for kind := range r.failures {
			failedSeeds[kind] = append(failedSeeds[kind], r.seed)
		}
	}
	var text strings.Builder
	fmt.Fprintf(&text, "%d rounds in %s: %d finished, %d refused (%d with a migration unfinished), %d failed; %d messages confirmed, %d lost, %d duplicates, %d in holding queues\n",
		len(results), took.Round(time.Second), finished, refused, unfinished, failed, confirmed, lost, duplicates, held)
	for _, kind := range faultKinds {
		fmt.Fprintf(&text, "%6d landed on a running tool: %s", landed[kind], kind)
		if kind.harmsNode() {
			fmt.Fprintf(&text, " (from %d on a node)", harms[kind])
		}
		fmt.Fprintln(&text)
	}
	for _, feature := range sortedNames(drawnWith) {
		fmt.Fprintf(&text, "%6d had %s, and %d of those finished\n", drawnWith[feature], feature, finishedWith[feature])
	}
	writeCounts(&text, "refused", refusals)
	writeCounts(&text, "excused", excused)
	for _, kind := range slices.Sorted(maps.Keys(failedSeeds)) {
		fmt.Fprintf(&text, "%6d failed: %s, seeds %d\n", len(failedSeeds[kind]), kind, failedSeeds[kind])
	}
	return text.String()
}

// writeCounts puts the largest first.
func writeCounts[K ~string](text *strings.Builder, label string, counts map[K]int) {
	byCount := func(a, b K) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) }
	for _, key := range slices.SortedFunc(maps.Keys(counts), byCount) {
		fmt.Fprintf(text, "%6d %s: %s\n", counts[key], label, key)
	}
}
