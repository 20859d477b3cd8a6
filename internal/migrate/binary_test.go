package migrate

import (
	"bytes"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/broker/mover"
	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
	"github.com/rmqtopo/rmqtopo/topology"
)

// process is a run of the real binary.
type process struct {
	*exec.Cmd
	output bytes.Buffer
	exited chan struct{}
	err    error
}

// start runs a command of rmqtopo on the YAML, in the stage's vhost.
func (s *stage) start(b *testbroker.Broker, yaml string, arguments ...string) *process {
	s.Helper()
	file := filepath.Join(s.TempDir(), "topology.yaml")
	s.ok(os.WriteFile(file, []byte("version: 1\nvhost: "+s.vhost+"\n"+yaml), 0o600))
	p := &process{Cmd: exec.CommandContext(s.Context(), testbroker.Binary(s), append(arguments, file)...), exited: make(chan struct{})}
	p.Env, p.Stdout, p.Stderr = b.Env(), &p.output, &p.output
	s.ok(p.Start())
	go func() {
		p.err = p.Wait()
		close(p.exited)
	}()
	return p
}

func (s *stage) startApply(b *testbroker.Broker, yaml string, flags ...string) *process {
	s.Helper()
	return s.start(b, yaml, append([]string{"apply", "--yes", "--migrate", "--lock-timeout", "2m"}, flags...)...)
}

func (s *stage) succeed(p *process) string {
	s.Helper()
	if <-p.exited; p.err != nil {
		s.Fatalf("%v\n%s", p.err, &p.output)
	}
	return p.output.String()
}

// await polls fast, to catch the process at a moment that passes.
func (s *stage) await(p *process, moment func() bool) {
	s.Helper()
	for !moment() {
		select {
		case <-p.exited:
			s.Fatalf("it ended too early: %v\n%s", p.err, &p.output)
		case <-time.After(5 * time.Millisecond):
		}
	}
}

// holdsOver is the moment at which a queue has more than that many messages.
func holdsOver(connection *amqp.Connection, queue string, count int64) func() bool {
	return func() bool {
		depth, err := broker.QueueDepth(connection, queue)
		return err == nil && depth.Ready > count
	}
}

func TestPlanWeighsTheBacklog(t *testing.T) {
	testbroker.EachParallel(t, func(t *testing.T, b *testbroker.Broker) {
		s := newStage(t, b, "queues: {work: {}}")
		s.fill("", "work", 3, amqp.Publishing{Body: make([]byte, 100)})
		testbroker.Eventually(t, "the broker reports the size", func() bool {
			size, _, _ := s.w.BacklogBytes(t.Context(), s.vhost, "work", 3)
			return size == 300
		})
		p := s.start(b, "queues: {work: {max_length_bytes: 299}}", "plan")
		if <-p.exited; !strings.Contains(p.output.String(), "300 bytes is over the new limit") {
			t.Errorf("the plan does not refuse:\n%s", &p.output)
		}
	})
}

func TestKillNineAtAnyPoint(t *testing.T) {
	// The file knows only its own binding, and may prune everything else.
	const file = `
prune: {only: ["*"], except: [theirs, cap]}
exchanges: {orders: {type: topic}}
queues: {work: {type: quorum, extra_bindings: keep, bindings: [{exchange: orders, key: order.*}]}}`
	testbroker.EachParallel(t, func(t *testing.T, b *testbroker.Broker) {
		s := newStage(t, b, shop("{type: classic}"))
		backlog := s.fill("orders", "order.old", 5000, amqp.Publishing{})
		publisher, proxy, connection := s.publish("theirs", "a/b ü"), b.Proxy(t), b.Dial(t, s.vhost)
		parts := partsOf(topology.KindQueue, "work")

		// atRequest holds the process still at its first request of that sort.
		atRequest := func(method, pathPart string) func() bool {
			reached := make(chan struct{}, 1)
			proxy.Intercept(func(r *http.Request) testbroker.Fault {
				if r.Method != method || !strings.Contains(r.URL.Path, pathPart) {
					return testbroker.Pass
				}
				_, _ = io.Copy(io.Discard, r.Body) // or the server would not notice the hang-up
				select {
				case reached <- struct{}{}:
				default:
				}
				<-r.Context().Done()
				return testbroker.CutBefore
			})
			return func() bool { return len(reached) > 0 }
		}
		whileMoving := func(into string) func() bool {
			atRequest(http.MethodDelete, "/exchanges/") // so that it cannot finish unseen
			return holdsOver(connection, into, 500)
		}
		for _, moment := range []func() func() bool{
			func() func() bool { return atRequest(http.MethodDelete, "/q/work/") },
			func() func() bool { return whileMoving(parts.backlog()) },
			func() func() bool { return atRequest(http.MethodPut, "/work") },
			func() func() bool { return whileMoving("work") },
			func() func() bool { return atRequest(http.MethodDelete, "/e/"+parts.relay()+"/a") },
		} {
			reached := moment()
			p := s.startApply(proxy.Broker, file, "--prune")
			s.await(p, reached)
			s.ok(p.Process.Kill())
			<-p.exited
			if p.ProcessState.Exited() {
				t.Fatalf("it ended before the kill: %v\n%s", p.err, &p.output)
			}
			if plan := s.succeed(s.start(b, file, "plan", "--prune")); !strings.Contains(plan, "did not finish") || strings.Contains(plan, facts.OwnPrefix) {
				t.Fatalf("the plan must show the migration as unfinished, and leave its parts alone:\n%s", plan)
			}
		}
		s.succeed(s.startApply(b, file, "--prune"))
		s.succeed(s.start(b, file, "plan", "--prune", "--detailed-exitcode"))

		confirmed := publisher.stopRouted()
		s.wantQueue("{type: quorum}")
		s.wantTidy()
		if duplicates := s.wantAll(idsOf(s.take("work")), backlog, confirmed); duplicates > 2*mover.MaxBatch {
			t.Errorf("%d duplicates, more than a batch for each kill during a move", duplicates)
		}
	})
}
