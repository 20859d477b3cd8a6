package dlq

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/cmd/internal/dlq"

	"gopkg.in/yaml.v3"

	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
	"github.com/rmqtopo/rmqtopo/topology"
)

// oddName needs escaping in PromQL, in a template and in a shell.
const oddName = `dead "{{é}}" \.*`

// series is a metric with its labels, and its values a minute apart in promtool's notation.
type series struct{ Series, Values string }

// firing is the alerts that are expected at one time, by their summaries.
type firing struct {
	at, alert string
	summaries []string
}

func alertsOn(vhost, alert string, match ...string) *RuleFile {
	declarations := fmt.Sprintf("vhost: %q\nqueues: {%q: {alert: %s}, work: {dead_letter: {queue: %[2]q}}}", vhost, oddName, alert)
	vhosts := must(topology.Parse("test.yaml", []byte(declarations), topology.Options{})).Vhosts
	return must(Alerts(dlq.Watch(topology.Resolve(vhosts[0])), match))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func writeFile(t testing.TB, name, content string) string {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// promtoolAgrees has promtool check the rules, and play the series through them.
func promtoolAgrees(t testing.TB, rules *RuleFile, labels map[string]string, input []series, expected ...firing) {
	t.Helper()
	var text strings.Builder
	if err := rules.YAML(&text); err != nil {
		t.Fatal(err)
	}
	path := writeFile(t, "rules.yaml", text.String())
	labels["severity"], labels["queue"] = "warning", oddName
	descriptions := map[string]string{}
	for _, rule := range rules.Groups[0].Rules {
		descriptions[rule.Alert] = strings.ReplaceAll(rule.Annotations["description"], literal("{{"), "{{")
	}
	var cases []map[string]any
	for _, f := range expected {
		var alerts []map[string]any
		for _, summary := range f.summaries {
			annotations := map[string]string{"summary": oddName + " " + summary, "description": descriptions[f.alert]}
			alerts = append(alerts, map[string]any{"exp_labels": labels, "exp_annotations": annotations})
		}
		cases = append(cases, map[string]any{"eval_time": f.at, "alertname": f.alert, "exp_alerts": alerts})
	}
	test := writeFile(t, "test.yaml", string(must(yaml.Marshal(map[string]any{
		"rule_files": []string{path},
		"tests":      []map[string]any{{"interval": "1m", "input_series": input, "alert_rule_test": cases}},
	}))))
	for _, args := range [][]string{{"check", "rules", path}, {"test", "rules", test}} {
		if output, err := exec.Command(testbroker.Tool(t, "promtool"), args...).CombinedOutput(); err != nil {
			t.Errorf("promtool %s: %v\n%s", args[0], err, output)
		}
	}
}

func TestAlertsFire(t *testing.T) {
	t.Parallel()
	depth := func(labels, values string) series {
		return series{fmt.Sprintf(`rabbitmq_queue_messages{vhost="shop", queue=%q, %s}`, oddName, labels), values}
	}
	rules := alertsOn("shop", "{max_messages: 10, for: 1h30m, max_per_minute: 50}", "cluster=a")
	promtoolAgrees(t, rules, map[string]string{"vhost": "shop", "cluster": "a"},
		[]series{
			// At the threshold until 9m, then over it. The queue moves to another node at 41m.
			depth(`cluster="a", instance="1"`, "10x9 60 111 111x28 stale"),
			depth(`cluster="a", instance="2"`, "_x41 111x69 stale"),
			depth(`cluster="b", instance="3"`, "0+1000x200"),
		},
		firing{"99m", "DeadLetterQueueTooDeep", nil},
		firing{"100m", "DeadLetterQueueTooDeep", []string{"has a depth of 111, over 10"}},
		firing{"10m", "DeadLetterQueueGrowing", nil},
		firing{"11m", "DeadLetterQueueGrowing", []string{"grew by 51 in a minute, over 50"}},
		firing{"12m", "DeadLetterQueueGrowing", nil},
		firing{"115m", "DeadLetterQueueUnwatched", nil},
		firing{"125m", "DeadLetterQueueUnwatched", []string{"has no metrics"}},
	)
}

func TestAlertsFireOnTheBrokersOwnMetrics(t *testing.T) {
	t.Parallel()
	testbroker.Each(t, func(t *testing.T, b *testbroker.Broker) {
		if b.MetricsURL == "" {
			t.Skip("this broker has no Prometheus plugin")
		}
		t.Parallel()
		for _, queueType := range []string{"classic", "quorum"} {
			t.Run(queueType, func(t *testing.T) {
				t.Parallel()
				vhost := b.Vhost(t)
				channel := b.Channel(t, vhost)
				must(channel.QueueDeclare(oddName, true, false, false, false, amqp.Table{"x-queue-type": queueType}))
				for range 7 {
					must(channel.PublishWithDeferredConfirm("", oddName, false, false, amqp.Publishing{}))
				}
				for _, path := range []string{"/metrics/per-object", "/metrics/detailed?family=queue_coarse_metrics"} {
					var input []series
					testbroker.Eventually(t, "the depth in "+path, func() (current bool) {
						input, current = scrape(b.MetricsURL+path, vhost, "7")
						return current
					})
					promtoolAgrees(t, alertsOn(vhost, "{max_messages: 6}"), map[string]string{"vhost": vhost}, input,
						firing{"4m", "DeadLetterQueueTooDeep", nil},
						firing{"5m", "DeadLetterQueueTooDeep", []string{"has a depth of 7, over 6"}},
						firing{"12m", "DeadLetterQueueUnwatched", nil})
				}
			})
		}
	})
}

// scrape gives the vhost's series as steady ones, and whether a total shows that depth yet.
func scrape(url, vhost, depth string) (input []series, current bool) {
	response, err := http.Get(url)
	if err != nil {
		return nil, false
	}
	defer response.Body.Close()
	for line := range strings.Lines(string(must(io.ReadAll(response.Body)))) {
		if end := strings.LastIndex(line, "} "); end > 0 && strings.Contains(line, fmt.Sprintf("{vhost=%q,queue=", vhost)) {
			value := strings.TrimSpace(line[end+1:])
			if strings.Trim(value, "0123456789") == "" {
				input = append(input, series{line[:end+1], value + "x15"})
			}
			current = current || strings.Contains(line, "_messages{") && value == depth
		}
	}
	return input, current
}
