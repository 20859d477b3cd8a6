//go:build upgrade

package upgrade

import (
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
	"github.com/rmqtopo/rmqtopo/validate"
)

const oldRelease, newRelease = "3.13.7", "4.2.5"

// rmqtopo runs the program on the node, with the text as its input.
func rmqtopo(t *testing.T, node *testbroker.Node, input string, arguments ...string) (output []byte, exitCode int) {
	t.Helper()
	command := exec.CommandContext(t.Context(), testbroker.Binary(t), arguments...)
	command.Env, command.Stdin, command.Stderr = append(os.Environ(), node.Env()...), strings.NewReader(input), t.Output()
	output, err := command.Output()
	if command.ProcessState == nil {
		t.Fatal(err)
	}
	return output, command.ProcessState.ExitCode()
}

func applyFile(t *testing.T, node *testbroker.Node, vhost, text string, flags ...string) {
	t.Helper()
	if output, code := rmqtopo(t, node, "vhost: "+vhost+"\n"+text, append([]string{"apply", "-", "--yes"}, flags...)...); code != 0 {
		t.Fatalf("apply exits %d:\n%s", code, output)
	}
}

func predict(t *testing.T, node *testbroker.Node, vhost string, wantExit int) []validate.Finding {
	t.Helper()
	output, code := rmqtopo(t, node, "", "upgrade-check", "--from-broker", "--vhost", vhost, "--to", newRelease, "--output", "json")
	var result struct {
		Findings []struct {
			Rule, Message, Fix, Name string
			Severity                 validate.Severity
			Also                     []string
		}
	}
	if err := json.Unmarshal(output, &result); err != nil || code != wantExit {
		t.Fatalf("upgrade-check exits %d, want %d (%v):\n%s", code, wantExit, err, output)
	}
	var findings []validate.Finding
	for _, f := range result.Findings {
		findings = append(findings, validate.Finding{Rule: f.Rule, Severity: f.Severity, Message: f.Message, Fix: f.Fix, Name: f.Name, Also: f.Also})
	}
	return findings
}

// runFixes runs the commands that the fixes end with. A real shell splits them into words.
func runFixes(t *testing.T, node *testbroker.Node, findings []validate.Finding) {
	t.Helper()
	for _, f := range findings {
		_, commands, found := strings.Cut(f.Fix, "run rabbitmqctl ")
		if !found {
			continue
		}
		script := `rabbitmqctl() { printf '%s\t' "$@"; echo; }; rabbitmqctl ` + commands
		lines, err := exec.CommandContext(t.Context(), "sh", "-c", script).Output()
		if err != nil {
			t.Fatal(err)
		}
		for line := range strings.Lines(string(lines)) {
			if _, err := node.Control(t.Context(), strings.Split(strings.TrimSuffix(line, "\t\n"), "\t")...); err != nil {
				t.Fatal(err)
			}
		}
	}
}

// client is an application in one vhost.
type client struct {
	*testing.T
	channel *amqp.Channel
}

func connect(t *testing.T, node *testbroker.Node, vhost string) client {
	t.Helper()
	c := client{t, node.Channel(t, vhost)}
	c.check(c.channel.Confirm(false))
	return c
}

func (c client) check(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func (c client) publish(queue string, message amqp.Publishing) {
	c.Helper()
	message.DeliveryMode = amqp.Persistent
	confirmation, err := c.channel.PublishWithDeferredConfirm("", queue, false, false, message)
	c.check(err)
	if !confirmation.Wait() {
		c.Fatalf("%s refused a message", queue)
	}
}

func (c client) purge(queue string) {
	c.Helper()
	_, err := c.channel.QueuePurge(queue, false)
	c.check(err)
}

// next waits for a message, and takes it.
func (c client) next(queue string) (delivery amqp.Delivery) {
	c.Helper()
	testbroker.Eventually(c, queue+" has a message", func() bool {
		got, found, err := c.channel.Get(queue, true)
		c.check(err)
		delivery = got
		return found
	})
	return delivery
}

// patience is more deliveries than any default allows.
const patience = 30

// deliveries counts how often a message comes that is put back each time, up to patience. It leaves the queue empty.
func (c client) deliveries(queue string) (count int) {
	c.Helper()
	c.publish(queue, amqp.Publishing{Body: []byte("poison")})
	for count < patience {
		delivery, found, err := c.channel.Get(queue, false)
		c.check(err)
		if !found {
			break
		}
		count++
		if count < patience {
			c.check(delivery.Reject(true))
		} else {
			c.check(delivery.Ack(false))
		}
	}
	return count
}

// keeps counts how many of five messages the queue holds on to. It leaves the queue empty.
func (c client) keeps(queue string) int {
	c.Helper()
	for range 5 {
		c.publish(queue, amqp.Publishing{Body: []byte("x")})
	}
	state, err := c.channel.QueueDeclarePassive(queue, true, false, false, false, nil)
	c.check(err)
	c.purge(queue)
	return state.Messages
}

// firstOut publishes an ordinary message and then an urgent one, and says which is delivered first.
func (c client) firstOut(queue string) string {
	c.Helper()
	c.publish(queue, amqp.Publishing{Body: []byte("ordinary")})
	c.publish(queue, amqp.Publishing{Body: []byte("urgent"), Priority: 9})
	first := c.next(queue)
	c.next(queue)
	return string(first.Body)
}

// deathsAfterTwoDelays sends a message through the wait queue twice, with the headers that it came back with.
func (c client) deathsAfterTwoDelays(delay, target string) int {
	c.Helper()
	c.publish(delay, amqp.Publishing{})
	c.publish(delay, amqp.Publishing{Headers: c.next(target).Headers})
	return int(c.next(target).Headers["x-death"].([]any)[0].(amqp.Table)["count"].(int64))
}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
