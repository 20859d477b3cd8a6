// Package dlq writes the results of the dlq commands for people, and alert rules for Prometheus.
package dlq
