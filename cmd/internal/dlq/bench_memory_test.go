//go:build linux

package dlq

import (
	"math/rand/v2"
	"path/filepath"
	"syscall"
	"testing"
)

// BenchmarkMemory reports each command's peak on 500 messages of 1 MB that follow small ones, by which batches have grown.
func BenchmarkMemory(b *testing.B) {
	const small, large = 1500, 500
	big := diedIn("work", 1)[0]
	big.Body = make([]byte, 1_000_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(big.Body)
	onEachBenchQueue(b, func(b *testing.B, s *stage) {
		s.publish("", "dead", diedIn("work", small)...)
		for range large {
			s.publish("", "dead", big)
		}
		path := filepath.Join(b.TempDir(), "a.jsonl")
		for _, args := range [][]string{
			{"peek", "dead", "--all", "--rotate", "-o", "json"},
			{"archive", "dead", "--out", path, "--yes"},
			{"restore", path, "--to", "dead", "--yes"},
			{"replay", "dead", "--yes"},
			{"discard", "work", "--allow-data-loss", "work", "--yes", "-o", "json"},
		} {
			if args[0] == "discard" {
				equal(s, "messages", s.depth("work"), small+large)
			}
			command := s.command(args...)
			s.check(command.Run())
			b.ReportMetric(float64(command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)*1024/1e6, args[0]+"-MB")
		}
	})
}
