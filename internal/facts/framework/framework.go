// Package framework knows how client frameworks set failed messages aside. They publish such a message anew
// to an error queue, so it has no x-death, and they record where and why it failed in headers of their own.
package framework

import (
	"slices"
	"strings"
	"time"
)

// Convention names one framework's headers. Those that it lacks are "".
type Convention struct {
	Name string
	// Marks are the headers of which a failed message has at least one.
	Marks []string
	// Queue has the queue in which it failed, or if QueueIsAddress is set, a URL that ends in that.
	Queue          string
	QueueIsAddress bool
	// Exchange and Key are those with which it came to that queue.
	Exchange, Key                            string
	ExceptionType, ExceptionText, StackTrace string
	// Time has when it failed, as TimeLayout spells it.
	Time, TimeLayout string
	// Outcome is Failed for a message that failed, and anything else for one that no consumer wanted.
	Outcome, Failed string
	// ErrorQueue is the usual name of a queue for all failures. Suffixes turn a queue's name into that of its own.
	// KeyPrefix starts the routing key that they are published with.
	ErrorQueue string
	Suffixes   []string
	KeyPrefix  string
}

// Conventions are from each framework's source.
var Conventions = []Convention{
	{
		Name: "Spring AMQP", Marks: []string{"x-exception-stacktrace", "x-exception-message"},
		Exchange: "x-original-exchange", Key: "x-original-routingKey", ExceptionText: "x-exception-message", StackTrace: "x-exception-stacktrace",
		Suffixes: []string{".dlq"}, KeyPrefix: "error.",
	},
	{
		Name: "MassTransit", Marks: []string{"MT-Reason"}, Queue: "MT-Fault-InputAddress", QueueIsAddress: true,
		ExceptionType: "MT-Fault-ExceptionType", ExceptionText: "MT-Fault-Message", StackTrace: "MT-Fault-StackTrace",
		Time: "MT-Fault-Timestamp", TimeLayout: time.RFC3339Nano, Outcome: "MT-Reason", Failed: "fault",
		Suffixes: []string{"_error", "_skipped"},
	},
	{
		Name: "NServiceBus", Marks: []string{"NServiceBus.FailedQ"}, Queue: "NServiceBus.FailedQ",
		ExceptionType: "NServiceBus.ExceptionInfo.ExceptionType", ExceptionText: "NServiceBus.ExceptionInfo.Message", StackTrace: "NServiceBus.ExceptionInfo.StackTrace",
		Time: "NServiceBus.TimeOfFailure", TimeLayout: "2006-01-02 15:04:05.000000 Z", ErrorQueue: "error",
	},
}

// handMadeWords end the names that people give such queues, after a dot, a dash or an underscore, or alone.
var handMadeWords = []string{"error", "errors", "failed", "failures"}

// OwnerOf reads a name such as "orders_error" or "error". The owner is "" in the second form.
func OwnerOf(errorQueue string) (owner string, isNamedSo bool) {
	for _, c := range Conventions {
		if errorQueue == c.ErrorQueue && errorQueue != "" {
			return "", true
		}
		for _, suffix := range c.Suffixes {
			if owner, found := strings.CutSuffix(errorQueue, suffix); found {
				return owner, true
			}
		}
	}
	end := strings.LastIndexAny(errorQueue, "._-")
	return errorQueue[:max(end, 0)], slices.Contains(handMadeWords, strings.ToLower(errorQueue[end+1:]))
}

// IsErrorKey reports whether a binding key is for what a framework republishes.
func IsErrorKey(key string) bool {
	return slices.ContainsFunc(Conventions, func(c Convention) bool { return c.KeyPrefix != "" && strings.HasPrefix(key, c.KeyPrefix) })
}
