package dlq

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/rmqtopo/rmqtopo/cmd/internal/dlq"
	"github.com/rmqtopo/rmqtopo/cmd/internal/output"

	"gopkg.in/yaml.v3"

	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/internal/text/units"
)

// A queue's depth, as /metrics/per-object and /metrics/detailed name it.
const (
	perObjectMetric = "rabbitmq_queue_messages"
	detailedMetric  = "rabbitmq_detailed_queue_messages"
)

const (
	defaultFor = "5m"
	// absentFor outlasts a restart of the broker.
	absentFor = "10m"
)

// RuleFile is a Prometheus rule file.
type RuleFile struct {
	FormatVersion int         `json:"format_version" yaml:"-"`
	Groups        []RuleGroup `json:"groups" yaml:"groups"`
}

// RuleGroup holds the rules of one vhost.
type RuleGroup struct {
	Name  string `json:"name" yaml:"name"`
	Rules []Rule `json:"rules" yaml:"rules"`
}

// Rule is one alert on one queue.
type Rule struct {
	Alert       string            `json:"alert" yaml:"alert"`
	Expr        string            `json:"expr" yaml:"expr"`
	For         string            `json:"for,omitempty" yaml:"for,omitempty"`
	Labels      map[string]string `json:"labels" yaml:"labels"`
	Annotations map[string]string `json:"annotations" yaml:"annotations"`
}

// Alerts gives the rules for the queues. Each of match, as NAME=VALUE, narrows the series to one cluster's.
func Alerts(watched []dlq.Watched, match []string) (*RuleFile, error) {
	labelName := regexp.MustCompile(`^[a-zA-Z_][a-zA-Z0-9_]*$`)
	scope := map[string]string{}
	for _, pair := range match {
		name, value, found := strings.Cut(pair, "=")
		if !found || !labelName.MatchString(name) || slices.Contains([]string{"vhost", "queue", "__name__"}, name) {
			return nil, fmt.Errorf("--match cannot be %q: give NAME=VALUE, for a label other than vhost and queue", pair)
		}
		scope[name] = value
	}
	file := &RuleFile{output.FormatVersion, []RuleGroup{}}
	for i, w := range watched {
		if i == 0 || w.Vhost != watched[i-1].Vhost {
			file.Groups = append(file.Groups, RuleGroup{Name: "dead letters in " + w.Vhost})
		}
		group := &file.Groups[len(file.Groups)-1]
		group.Rules = append(group.Rules, rulesOn(w, scope)...)
	}
	return file, nil
}

func rulesOn(w dlq.Watched, scope map[string]string) []Rule {
	selector := fmt.Sprintf("vhost=%q, queue=%q", w.Vhost, w.Queue)
	for _, name := range slices.Sorted(maps.Keys(scope)) {
		selector += fmt.Sprintf(", %s=%q", name, scope[name])
	}
	// Without the instance, a queue's move to another node does not restart the clock.
	depth := func(offset string) string {
		return fmt.Sprintf("max by (job) (%[1]s{%[3]s}%[4]s or %[2]s{%[3]s}%[4]s)", perObjectMetric, detailedMetric, selector, offset)
	}
	rule := func(alert, expr, duration, summary, advice string) Rule {
		labels := map[string]string{"severity": "warning", "vhost": literal(w.Vhost), "queue": literal(w.Queue)}
		for name, value := range scope {
			labels[name] = literal(value)
		}
		return Rule{alert, expr, duration, labels, map[string]string{"summary": literal(w.Queue) + " " + summary, "description": literal(advice)}}
	}

	advice := "Look at them with: " + display.ShellLine("rmqtopo", "dlq", "peek", "--vhost="+w.Vhost, "--", w.Queue)
	if fed := feeders(w.FromQueues, w.FromExchanges); fed != "" {
		advice = "Its messages: " + fed + ". " + advice
	}
	threshold, duration := *cmp.Or(w.Alert.MaxMessages, new(int64(0))), defaultFor
	if w.Alert.ForMillis != nil {
		duration = units.FormatDuration(*w.Alert.ForMillis)
	}
	rules := []Rule{rule("DeadLetterQueueTooDeep", fmt.Sprintf("%s > %d", depth(""), threshold), duration,
		fmt.Sprintf("has a depth of {{ $value }}, over %d", threshold), advice)}
	if limit := w.Alert.MaxPerMinute; limit != nil {
		rules = append(rules, rule("DeadLetterQueueGrowing", fmt.Sprintf("%s - %s > %d", depth(""), depth(" offset 1m"), *limit), "",
			fmt.Sprintf("grew by {{ $value }} in a minute, over %d", *limit), advice))
	}
	// The default /metrics has no queue label, and there the other rules would never fire.
	return append(rules, rule("DeadLetterQueueUnwatched", "absent("+depth("")+")", absentFor, "has no metrics",
		"The queue is missing, or Prometheus scrapes neither /metrics/per-object nor /metrics/detailed?family=queue_coarse_metrics."))
}

// literal keeps Prometheus from reading text as a template.
func literal(text string) string { return strings.ReplaceAll(text, "{{", `{{ "{{" }}`) }

// YAML writes the file as Prometheus reads it.
func (f *RuleFile) YAML(w io.Writer) error {
	fmt.Fprintln(w, "# Written by `rmqtopo dlq alerts`. Change the thresholds under `alert` in the topology.")
	encoder := yaml.NewEncoder(w)
	encoder.SetIndent(2)
	return cmp.Or(encoder.Encode(f), encoder.Close())
}
