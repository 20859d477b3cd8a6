//go:build linux

package bench

import (
	"strings"
	"syscall"
	"testing"

	"gopkg.in/yaml.v3"

	"github.com/rmqtopo/rmqtopo/internal/testing/topotest"
)

func (s *series) peakMB() float64 {
	var peakKiB int64
	for _, end := range s.ends {
		peakKiB = max(peakKiB, end.SysUsage().(*syscall.Rusage).Maxrss)
	}
	return float64(peakKiB) * 1024 / 1e6
}

// parse times yaml.v3 alone.
func (s *series) parse(b *testing.B, text string) {
	s.time(func() {
		if err := yaml.Unmarshal([]byte(text), new(yaml.Node)); err != nil {
			b.Fatal(err)
		}
	})
}

func benchmarkValidate(b *testing.B, tenth, whole topotest.Workload) {
	text := changed(whole, withoutTemplates).YAML()
	tenthFile, wholeFile := writeFile(b, tenth.YAML()), writeFile(b, whole.YAML())
	var ofTenth, ofWhole, parse series
	for b.Loop() {
		ofTenth.run(b, nil, "validate", tenthFile)
		ofWhole.run(b, nil, "validate", wholeFile)
		parse.parse(b, text)
	}
	ofWhole.reportAgainst(b, parse, "parse")
	ofWhole.reportAgainst(b, ofTenth, "tenth")
	b.ReportMetric(ofWhole.peakMB(), "peak-MB")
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
