//go:build linux

package bench

import (
	"strings"
	"syscall"
	"testing"

	"gopkg.in/yaml.v3"

	"github.com/rmqtopo/rmqtopo/internal/testing/topotest"
)

func benchmarkValidate(b *testing.B, tenth, whole topotest.Workload) {
	text := whole.YAML()
	tenthFile, wholeFile := writeFile(b, tenth.YAML()), writeFile(b, text)
	var ofTenth, ofWhole, parse series
	var peakKiB int64
	for b.Loop() {
		ofTenth.run(b, nil, "validate", tenthFile)
		peakKiB = max(peakKiB, ofWhole.run(b, nil, "validate", wholeFile).SysUsage().(*syscall.Rusage).Maxrss)
		parse.time(func() {
			if err := yaml.Unmarshal([]byte(text), new(yaml.Node)); err != nil {
				b.Fatal(err)
			}
		})
	}
	ofWhole.reportAgainst(b, parse, "parse")
	ofWhole.reportAgainst(b, ofTenth, "tenth")
	b.ReportMetric(float64(peakKiB)*1024/1e6, "peak-MB")
}

func benchmarkDiff(b *testing.B, w topotest.Workload) {
	before := w.YAML()
	old, edited := writeFile(b, before), writeFile(b, strings.Replace(before, "'service77.order.#'", "'service77.order.*'", 1))
	var diff, validate series
	for b.Loop() {
		diff.run(b, nil, "diff", old, edited)
		validate.run(b, nil, "validate", old)
	}
	diff.reportAgainst(b, validate, "validate")
}

func BenchmarkValidate(b *testing.B) {
	b.Run("large", func(b *testing.B) { benchmarkValidate(b, small, large) })
	for _, a := range awkward {
		b.Run(a.name, func(b *testing.B) { benchmarkValidate(b, changed(small, a.change), changed(large, a.change)) })
	}
}

func BenchmarkDiff(b *testing.B) {
	b.Run("large", func(b *testing.B) { benchmarkDiff(b, large) })
	for _, a := range awkward {
		b.Run(a.name, func(b *testing.B) { benchmarkDiff(b, changed(large, a.change)) })
	}
}

func BenchmarkSimulate(b *testing.B) {
	const runsPerRound = 20 // each takes only milliseconds
	var simulate, version series
	for b.Loop() {
		for range runsPerRound {
			simulate.run(b, nil, "simulate", "../../../examples/orders.yaml", "--exchange", "orders", "--key", "order.created.eu")
			version.run(b, nil, "version")
		}
	}
	simulate.reportAgainst(b, version, "version")
}
