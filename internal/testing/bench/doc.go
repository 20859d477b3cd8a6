// Package bench holds the benchmarks of the built program. Each figure is reported beside a
// baseline from the same run; `make bench` runs them, and docs/performance.md has the results.
package bench
