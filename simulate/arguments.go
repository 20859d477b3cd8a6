package simulate

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/rmqtopo/rmqtopo/topology"
)

// Arguments returns the arguments that, after `rmqtopo simulate FILE`, run the scenario.
// They are not quoted for a shell.
func Arguments(scenario topology.Scenario) []string {
	var arguments []string
	add := func(flag, value string) {
		if strings.HasPrefix(value, "-") {
			arguments = append(arguments, flag+"="+value)
		} else {
			arguments = append(arguments, flag, value)
		}
	}
	m := scenario.Message
	add("--exchange", m.Exchange)
	add("--key", m.Key)
	if arePlain(m.Headers) {
		for _, name := range m.Headers.Keys() {
			text, _ := m.Headers[name].(string)
			add("--header", name+"="+text)
		}
	} else {
		add("--headers", m.Headers.String())
	}
	if m.User != "" {
		add("--user", m.User)
	}
	if m.Mandatory {
		arguments = append(arguments, "--mandatory")
	}
	if m.ExpirationMillis != nil {
		add("--expiration", strconv.FormatInt(*m.ExpirationMillis, 10)+"ms")
	}
	if m.Priority != nil {
		add("--priority", strconv.FormatInt(*m.Priority, 10))
	}
	for _, queue := range slices.Sorted(maps.Keys(scenario.Requeue)) {
		add("--requeue", countArgument(queue, scenario.Requeue[queue]))
	}
	for _, queue := range slices.Sorted(maps.Keys(scenario.Reject)) {
		add("--reject", countArgument(queue, scenario.Reject[queue]))
	}
	for _, queue := range scenario.Full {
		add("--full", queue)
	}
	for _, queue := range scenario.Ack {
		add("--ack", queue)
	}
	return arguments
}

// arePlain reports whether every header can be written as NAME=TEXT.
func arePlain(headers topology.Table) bool {
	for name, value := range headers {
		if _, isText := value.(string); !isText || name == "" || strings.Contains(name, "=") {
			return false
		}
	}
	return true
}

// countArgument spells out "always" where a bare name could be read as QUEUE=N.
func countArgument(queue string, count int) string {
	switch {
	case count != topology.EveryTime:
		return queue + "=" + strconv.Itoa(count)
	case strings.Contains(queue, "="):
		return queue + "=always"
	}
	return queue
}
