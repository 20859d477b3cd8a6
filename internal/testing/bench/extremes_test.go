//go:build linux

package bench

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

// repeated gives a line for each number below count.
func repeated(count int, line string) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, line+"\n", i)
	}
	return text.String()
}

// BenchmarkValidatePolicies has a policy for each queue, at 4,000 and at 400 of each.
func BenchmarkValidatePolicies(b *testing.B) {
	const ownPolicy = `  p%[1]d: {pattern: '^(eu|us)\.service%[1]d\..*$', priority: 1, definition: {max-length: 1000}}`
	for _, shape := range []struct{ name, otherPolicies string }{
		{"alone", ""},
		{"over-a-catch-all", "  all: {pattern: '.*', apply_to: queues, definition: {message-ttl: 1000}}\n"},
	} {
		b.Run(shape.name, func(b *testing.B) {
			file := func(count int) string {
				return writeFile(b, "queues:\n"+repeated(count, "  eu.service%d.work: {}")+"policies:\n"+repeated(count, ownPolicy)+shape.otherPolicies)
			}
			tenthFile, wholeFile := file(400), file(4000)
			var ofTenth, ofWhole series
			for b.Loop() {
				ofTenth.run(b, nil, "validate", tenthFile)
				ofWhole.run(b, nil, "validate", wholeFile)
			}
			ofWhole.reportCPUAgainst(b, ofTenth, "tenth")
		})
	}
}

// tangle has queues whose keys all overlap, and whose dead letters come back to them through that exchange.
func tangle(queues int, deadLetterExchange string) string {
	random := rand.New(rand.NewPCG(1, 2))
	key := func() string {
		choices, words := []string{"#", "#", "*", "a", "b", "c", "d"}, make([]string, 12)
		for i := range words {
			words[i] = choices[random.IntN(len(choices))]
		}
		return strings.Join(words, ".")
	}
	var text strings.Builder
	text.WriteString("exchanges: {events: {type: topic}, dead: {type: topic}}\nqueues:\n")
	for i := range queues {
		fmt.Fprintf(&text, "  q%d:\n    message_ttl: 1s\n    dead_letter: {exchange: %s}\n    bindings:\n", i, deadLetterExchange)
		fmt.Fprintf(&text, "      - {exchange: events, key: '%s'}\n", key())
		if deadLetterExchange != "events" {
			fmt.Fprintf(&text, "      - {exchange: %s, key: '%s'}\n", deadLetterExchange, key())
		}
	}
	return text.String()
}

func BenchmarkValidateManyHashWords(b *testing.B) {
	for _, deadLetterExchange := range []string{"events", "dead"} {
		b.Run("back-through-"+deadLetterExchange, func(b *testing.B) {
			benchmarkAgainstLarge(b, tangle(3000, deadLetterExchange), "[dead-letter-cycle]")
		})
	}
}

func BenchmarkValidateTooManyObjects(b *testing.B) {
	benchmarkAgainstLarge(b, "queues:\n"+repeated(900_000, "  q%d: {}"), "over the limit of 500,000 objects")
}

// benchmarkAgainstLarge compares a file that has that error with the large workload.
func benchmarkAgainstLarge(b *testing.B, text, finding string) {
	file, largeFile := writeFile(b, text), writeFile(b, large.YAML())
	var ofFile, ofLarge series
	for b.Loop() {
		ofFile.runToFinding(b, finding, "validate", file)
		ofLarge.run(b, nil, "validate", largeFile)
	}
	ofFile.reportCPUAgainst(b, ofLarge, "large")
	b.ReportMetric(ofFile.peakMB(), "peak-MB")
	b.ReportMetric(ofFile.peakMB()/ofLarge.peakMB(), "x-large-peak")
}
