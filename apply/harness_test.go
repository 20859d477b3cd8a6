package apply_test

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/apply"
	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
	"github.com/rmqtopo/rmqtopo/topology"
)

func TestMain(m *testing.M) { os.Exit(testbroker.RunWaitingTests(m)) }

// site is one vhost on a real broker.
type site struct {
	*testing.T
	broker *testbroker.Broker
	vhost  string
}

// onBrokers runs the test on each broker, in parallel, in a new vhost.
func onBrokers(t *testing.T, test func(s site)) {
	testbroker.EachParallel(t, func(t *testing.T, b *testbroker.Broker) { test(site{t, b, b.Vhost(t)}) })
}

func (s site) through(b *testbroker.Broker) site { return site{s.T, b, s.vhost} }

func (s site) connection() apply.Connection {
	return apply.Connection{URL: s.broker.URL, AMQPURL: s.broker.AMQPURL}
}

func parse(t testing.TB, text string) *topology.Topology {
	t.Helper()
	parsed, err := topology.Parse("test.yaml", []byte("version: 1\n"+text), topology.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func (s site) file(text string) *topology.Topology {
	s.Helper()
	parsed := parse(s, text)
	parsed.Vhosts[0].Name = s.vhost
	return parsed
}

func (s site) plan(text string) *apply.Plan {
	s.Helper()
	desired := s.file(text)
	plan, err := apply.NewPlan(s.Context(), s.connection(), desired, pruneIfBounded(desired))
	if err != nil {
		s.Fatal(err)
	}
	return plan
}

func pruneIfBounded(desired *topology.Topology) apply.PlanOptions {
	return apply.PlanOptions{Prune: len(desired.Vhosts[0].Prune.Only) > 0}
}

func (s site) try(text string, options apply.Options) (*apply.Result, error) {
	s.Helper()
	desired := s.file(text)
	options.PlanOptions = pruneIfBounded(desired)
	return apply.Apply(s.Context(), s.connection(), desired, options)
}

func (s site) apply(text string) *apply.Result {
	s.Helper()
	return s.applyWith(text, apply.Allowances{})
}

// applyWith also checks what holds for every apply: a second plan is empty, and the broker
// has just the objects that the plan said it would.
func (s site) applyWith(text string, allow apply.Allowances) *apply.Result {
	s.Helper()
	result, err := s.try(text, apply.Options{Allow: allow})
	if err != nil {
		s.Fatal(err)
	}
	if len(result.Done) != len(result.Changes) {
		s.Errorf("%d of %d changes are reported done", len(result.Done), len(result.Changes))
	}
	again := s.plan(text)
	expect(s, "second plan", changes(again))
	expect(s, "the broker against the plan's after", inventory(again.Vhosts[0].Before), inventory(result.Vhosts[0].After)...)
	return result
}

func inventory(vhost *topology.Vhost) (objects []string) {
	for _, exchange := range vhost.Exchanges {
		objects = append(objects, fmt.Sprint("exchange ", exchange.Name, " ", exchange.Type))
	}
	for _, queue := range vhost.Queues {
		objects = append(objects, fmt.Sprint("queue ", queue.Name, " ", queue.Type))
	}
	for _, binding := range vhost.Bindings {
		objects = append(objects, "binding "+binding.String())
	}
	for _, policy := range slices.Concat(vhost.Policies, vhost.OperatorPolicies) {
		objects = append(objects, fmt.Sprint("policy ", policy.Name, " ", policy.Definition))
	}
	// A shovel from an exchange makes a queue of its own, under a name that no plan can know.
	objects = slices.DeleteFunc(objects, func(object string) bool { return strings.Contains(object, " amq.gen-") })
	slices.Sort(objects)
	return objects
}

func changes(plan *apply.Plan) (lines []string) {
	for _, change := range plan.Changes {
		lines = append(lines, fmt.Sprint(change.Action, " ", change.Kind, " ", change.Name))
	}
	return lines
}

func unmanaged(plan *apply.Plan) (lines []string) {
	for _, object := range plan.Unmanaged {
		lines = append(lines, strings.TrimSuffix(fmt.Sprint(object.Kind, " ", object.Name, ": ", object.Spared), ": "))
	}
	return lines
}

// expectBlocked is for a hazard that no flag allows.
func (s site) expectBlocked(text, code, message string) {
	s.Helper()
	blockers := s.expectRefusal(text, apply.Allowances{}, "").Blockers(apply.Allowances{})
	if !slices.ContainsFunc(blockers, func(h apply.Hazard) bool { return h.Code == code && strings.Contains(h.Message, message) }) {
		s.Errorf("%s\nthe blockers are %v, want %s with %q", text, blockers, code, message)
	}
}

// hazards lists those with the given codes as "CHANGE CODE FLAG".
func hazards(plan *apply.Plan, codes ...string) (lines []string) {
	for _, change := range plan.Changes {
		for _, hazard := range change.Hazards {
			if slices.Contains(codes, hazard.Code) {
				lines = append(lines, strings.TrimSpace(fmt.Sprint(change.Name, " ", hazard.Code, " ", hazard.Flag, " ", hazard.Queue)))
			}
		}
	}
	return lines
}

func expect(t testing.TB, what string, got []string, want ...string) {
	t.Helper()
	if difference := cmp.Diff(want, got, cmpopts.EquateEmpty()); difference != "" {
		t.Errorf("%s (-want +got):\n%s", what, difference)
	}
}

func expectError(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("error is %v, want one with %q", err, part)
		}
	}
}

// publish returns once the broker has confirmed that many messages for the queue.
func (s site) publish(queue string, count int) {
	s.Helper()
	channel := s.broker.Channel(s, s.vhost)
	s.must(channel.Confirm(false))
	for range count {
		confirmation, err := channel.PublishWithDeferredConfirm("", queue, true, false, amqp.Publishing{Body: []byte("0123456789")})
		if s.must(err); !confirmation.Wait() {
			s.Fatal("a message was not confirmed")
		}
	}
}

func (s site) depth(queue string) int {
	s.Helper()
	state, err := s.broker.Channel(s, s.vhost).QueueDeclarePassive(queue, false, false, false, false, nil)
	s.must(err)
	return state.Messages
}

func (s site) expectDepth(queue string, want int) {
	s.Helper()
	if got := s.depth(queue); got != want {
		s.Errorf("queue %s holds %d messages, want %d", queue, got, want)
	}
}

func (s site) remove(kind, name string) {
	s.Helper()
	s.broker.API(s, http.MethodDelete, testbroker.Path(kind, s.vhost, name), nil, nil)
}

func (s site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}
