package bench

import (
	"os"
	"os/exec"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
)

// series is the wall times of one job. Jobs take turns, so that all meet the same load.
type series []time.Duration

func (s *series) time(job func()) {
	runtime.GC()
	start := time.Now()
	job()
	*s = append(*s, time.Since(start))
}

func (s series) median() float64 {
	return float64(slices.Sorted(slices.Values(s))[len(s)/2]) / float64(time.Millisecond)
}

// run times the built program, start-up included, and returns how it ended.
func (s *series) run(b *testing.B, environment []string, arguments ...string) *os.ProcessState {
	b.Helper()
	command := exec.CommandContext(b.Context(), testbroker.Binary(b), arguments...)
	command.Env = append(os.Environ(), environment...)
	s.time(func() {
		if output, err := command.CombinedOutput(); err != nil {
			b.Fatalf("%v\n%s", err, output[max(0, len(output)-2000):])
		}
	})
	return command.ProcessState
}

func (s series) report(b *testing.B) {
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(s.median(), "ms")
}

func (s series) reportAgainst(b *testing.B, baseline series, name string) {
	s.report(b)
	b.ReportMetric(baseline.median(), name+"-ms")
	b.ReportMetric(s.median()/baseline.median(), "x-"+name)
}
