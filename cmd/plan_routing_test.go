package cmd

import (
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/apply"
	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
	"github.com/rmqtopo/rmqtopo/simulate"
)

// liveVhost runs the program on one vhost of a real broker.
type liveVhost struct {
	*testing.T
	broker *testbroker.Broker
	name   string
}

func (v liveVhost) run(wantCode int, document string, arguments ...string) (stdout, stderr string) {
	v.Helper()
	var out, errOut strings.Builder
	command := exec.CommandContext(v.Context(), "rmqtopo", arguments...)
	if !slices.Contains(arguments, "--plan") {
		command.Args = append(command.Args, "-")
	}
	command.Env = slices.Concat(os.Environ(), v.broker.Env(), []string{"GORACE=atexit_sleep_ms=0"})
	command.Stdin, command.Stdout, command.Stderr = strings.NewReader("version: 1\nvhost: "+v.name+"\n"+document), &out, &errOut
	if err := command.Run(); command.ProcessState == nil || command.ProcessState.ExitCode() != wantCode {
		v.Fatalf("%v: %v, want exit code %d\n%s%s", arguments, err, wantCode, &out, &errOut)
	}
	return out.String(), errOut.String()
}

func (v liveVhost) wantLines(output string, lines ...string) {
	v.Helper()
	for _, line := range lines {
		if !strings.Contains(strings.Join(strings.Fields(output), " "), line) {
			v.Errorf("missing %q in:\n%s", line, output)
		}
	}
}

// reached publishes an example and returns those of the queues that get it.
func (v liveVhost) reached(channel *amqp.Channel, change simulate.RouteChange, queues []string) (reached []string) {
	v.Helper()
	confirm, err := channel.PublishWithDeferredConfirm(change.Exchange, change.Example.RoutingKey, false, false, amqp.Publishing{Headers: amqp.Table(change.Example.Headers)})
	if err != nil || !confirm.Wait() {
		v.Fatal(errors.Join(errors.New("not published"), err))
	}
	for _, queue := range queues {
		if _, got, err := channel.Get(queue, true); err != nil {
			v.Fatal(err)
		} else if got {
			reached = append(reached, queue)
		}
	}
	return reached
}

const otherTeam = `
exchanges:
  orders: {type: topic, external: true}
  regions: {type: headers, bindings: [{exchange: orders, key: order.#}]}
  spare: {type: fanout}
  dlx: {type: fanout}
queues:
  eu: {bindings: [{exchange: regions, headers: {region: eu}}]}
  spare: {bindings: [{exchange: spare}]}
  dead: {bindings: [{exchange: dlx}]}
policies:
  their-dlx: {pattern: ^(eu|billing)$, apply_to: queues, definition: {dead-letter-exchange: dlx}}
  their-alternate: {pattern: ^regions$, apply_to: exchanges, definition: {alternate-exchange: spare}}
`

func ours(key, rest string) string {
	return "exchanges: {orders: {type: topic}}\nqueues: {billing: {bindings: [{exchange: orders, key: '" + key + "'}]}}\n" + rest
}

func eachSharedVhost(t *testing.T, test func(v liveVhost)) {
	t.Parallel()
	testbroker.Each(t, func(t *testing.T, b *testbroker.Broker) {
		t.Parallel()
		v := liveVhost{t, b, b.Vhost(t)}
		v.run(0, ours("#", ""), "apply", "--yes")
		v.run(0, otherTeam, "apply", "--yes")
		test(v)
	})
}

func TestPlanRoutingIsWhatTheBrokerThenDoes(t *testing.T) {
	eachSharedVhost(t, func(v liveVhost) {
		// Our new policy displaces both of theirs.
		changed := ours("order.*", "policies: {cap: {pattern: ^(eu|regions)$, priority: 5, definition: {max-length: 9}}}\n")
		text, _ := v.run(1, changed, "plan", "--fail-on-lost-routes", "--detailed-exitcode")
		v.wantLines(text, "- orders -> billing loses keys such as", "- orders -> spare loses", "- regions -> spare loses",
			"- dead letters of eu no longer reach dead", `~ exchange regions - alternate-exchange: "spare" from policy their-alternate`,
			`~ queue eu - dead-letter-exchange: "dlx" from policy their-dlx + max-length: 9 from policy cap`)

		var plan apply.Plan
		output, _ := v.run(2, changed, "plan", "--output", "json", "--detailed-exitcode")
		if err := json.Unmarshal([]byte(output), &plan); err != nil || len(plan.Routing) != 5 {
			v.Fatalf("%v; want three losses and two unroutable entries in:\n%s", err, output)
		}
		channel, queues := v.broker.Channel(v, v.name), []string{"billing", "eu", "spare", "dead"}
		if err := channel.Confirm(false); err != nil {
			v.Fatal(err)
		}
		arrives := func(change simulate.RouteChange) bool {
			reached := v.reached(channel, change, queues)
			return slices.Contains(reached, change.Queue) || change.Effect == simulate.EffectUnroutable && len(reached) > 0
		}
		for _, change := range plan.Routing {
			if !arrives(change) {
				v.Errorf("before the apply, this does not arrive: %+v", change)
			}
		}
		applied, _ := v.run(0, changed, "apply", "--yes")
		v.wantLines(applied, "- regions -> spare loses")
		for _, change := range plan.Routing {
			if arrives(change) {
				v.Errorf("after the apply, this still arrives: %+v", change)
			}
		}
		var eu struct{ Policy string }
		testbroker.Eventually(v, "the broker reports the new policy", func() bool {
			v.broker.API(v, http.MethodGet, testbroker.Path("queues", v.name, "eu"), nil, &eu)
			return eu.Policy == "cap"
		})
		if text, _ = v.run(0, changed, "plan", "--fail-on-lost-routes"); strings.Contains(text, "Routing") {
			v.Errorf("an empty plan tells of routing:\n%s", text)
		}
	})
}

func TestPlanRoutingFollowsPrune(t *testing.T) {
	eachSharedVhost(t, func(v liveVhost) {
		document := ours("#", "prune: {only: [dead]}\n")
		v.run(0, document, "plan", "--fail-on-lost-routes")
		text, _ := v.run(1, document, "plan", "--fail-on-lost-routes", "--prune")
		v.wantLines(text, "- default exchange -> dead loses keys such as dead, which now reach no queue", "- dead letters of billing no longer reach dead")
	})
}

func TestFileTestsRunOnWhatThePlanLeaves(t *testing.T) {
	eachSharedVhost(t, func(v liveVhost) {
		const test = "tests: [{name: only billed, publish: {exchange: orders, key: order.new}, expect: {queues: [billing]}}]\n"
		changed := ours("order.*", test)
		v.run(0, changed, "test")
		comment, log := v.run(1, changed, "plan", "--output", "markdown")
		v.wantLines(log, `<stdin>:5:`, "expected queues [billing], got [billing, spare]", "it passes on the file alone")
		v.wantLines(comment, "**Apply refuses this plan because of 1 lint error.**", `"only billed"`)
		v.run(1, changed, "apply", "--yes")

		_, log = v.run(0, ours("#", test), "plan", "--detailed-exitcode") // so the apply changed nothing
		v.wantLines(log, "the next change will be refused")
		v.run(0, changed, "plan", "--skip-lint")
		mended := strings.NewReplacer("[billing]", "[billing, spare]", "queues: {", "queues: {spare: {external: true}, ").Replace(changed)
		v.run(0, mended, "apply", "--yes")
	})
}

func TestLintKnowsWhereOtherTeamsPoliciesSendMessages(t *testing.T) {
	eachSharedVhost(t, func(v liveVhost) {
		for _, c := range []struct {
			exchange string
			code     int
		}{{"dlx", 0}, {"", 0}, {"missing", 1}} {
			v.broker.API(v, http.MethodPut, testbroker.Path("policies", v.name, "their-dlx"), map[string]any{
				"pattern": "^billing$", "definition": map[string]string{"dead-letter-exchange": c.exchange, "dead-letter-routing-key": "dead"},
			}, nil)
			v.run(c.code, ours("order.*", ""), "plan")
		}
	})
}

func TestSavedPlanNamesTheSamePublishers(t *testing.T) {
	eachSharedVhost(t, func(v liveVhost) {
		const want = `- orders -> eu loses keys such as order.new.eu with headers {"region":"eu"}, which now reach no queue (publisher europe)`
		document := strings.Replace(otherTeam, "order.#", "order.*", 1) + "publishers: {europe: {exchange: orders, keys: [order.new.eu], headers: {region: eu}}}\n"
		saved := filepath.Join(v.TempDir(), "saved.plan")
		v.run(0, ours("order.*", ""), "apply", "--yes")
		planned, _ := v.run(0, document, "plan", "--skip-lint", "--out", saved)
		applied, _ := v.run(0, "", "apply", "--plan", saved, "--yes")
		v.wantLines(planned, want)
		v.wantLines(applied, want)
	})
}
