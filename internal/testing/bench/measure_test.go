package bench

import (
	"errors"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
)

// series is the runs of one job. Jobs take turns, so that all meet the same load.
type series struct {
	wall []time.Duration
	// ends are those of the runs of the built program.
	ends []*os.ProcessState
}

func (s *series) time(job func()) {
	runtime.GC()
	start := time.Now()
	job()
	s.wall = append(s.wall, time.Since(start))
}

func medianMillis(times []time.Duration) float64 {
	return float64(slices.Sorted(slices.Values(times))[len(times)/2]) / float64(time.Millisecond)
}

// cpuMillis counts both cores. Other load on the machine changes it less than it does wall time.
func (s *series) cpuMillis() float64 {
	var times []time.Duration
	for _, end := range s.ends {
		times = append(times, end.UserTime()+end.SystemTime())
	}
	return medianMillis(times)
}

// run times the built program, start-up included.
func (s *series) run(b *testing.B, environment []string, arguments ...string) {
	b.Helper()
	if output, err := s.try(b, environment, arguments); err != nil {
		b.Fatalf("%v\n%s", err, tail(output))
	}
}

// runToFinding is run for a command that must exit with 1, and print that text.
func (s *series) runToFinding(b *testing.B, want string, arguments ...string) {
	b.Helper()
	output, err := s.try(b, nil, arguments)
	if exit, exited := errors.AsType[*exec.ExitError](err); !exited || exit.ExitCode() != 1 || !strings.Contains(output, want) {
		b.Fatalf("want %q and exit code 1, got %v\n%s", want, err, tail(output))
	}
}

func (s *series) try(b *testing.B, environment, arguments []string) (output string, err error) {
	command := exec.CommandContext(b.Context(), testbroker.Binary(b), arguments...)
	command.Env = append(os.Environ(), environment...)
	var printed []byte
	s.time(func() { printed, err = command.CombinedOutput() })
	s.ends = append(s.ends, command.ProcessState)
	return string(printed), err
}

func tail(output string) string { return output[max(0, len(output)-2000):] }

func (s *series) reportAgainst(b *testing.B, baseline series, name string) {
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(medianMillis(s.wall), "ms")
	b.ReportMetric(medianMillis(baseline.wall), name+"-ms")
	b.ReportMetric(medianMillis(s.wall)/medianMillis(baseline.wall), "x-"+name)
}

func (s *series) reportCPUAgainst(b *testing.B, baseline series, name string) {
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(s.cpuMillis(), "cpu-ms")
	b.ReportMetric(baseline.cpuMillis(), name+"-cpu-ms")
	b.ReportMetric(s.cpuMillis()/baseline.cpuMillis(), "x-"+name+"-cpu")
}
