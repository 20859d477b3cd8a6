// Package differential tests the simulator against real brokers, with random topologies
// and messages. It has only tests; `make differential` runs thousands of cases.
package differential
