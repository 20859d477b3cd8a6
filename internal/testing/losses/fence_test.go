package losses

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
)

func (s *scene) migrateFenced(yaml string, flags ...string) *process {
	s.Helper()
	return s.apply(yaml, append(flags, "--migrate", "--disconnect-clients")...)
}

const noLimit = -1

func (s *scene) connectionLimit() int {
	s.Helper()
	var listed []struct{ Value map[string]int }
	s.admin.API(s, http.MethodGet, testbroker.Path("vhost-limits", s.vhost), nil, &listed)
	for _, limits := range listed {
		if limit, set := limits.Value["max-connections"]; set {
			return limit
		}
	}
	return noLimit
}

func (s *scene) hasLimit(want int) {
	s.Helper()
	if got := s.connectionLimit(); got != want {
		s.Fatalf("the vhost takes %d connections, and should take %d", got, want)
	}
}

func TestFenceLosesNothingThatIsSentByName(t *testing.T) {
	const atLeastOnce = "type: quorum, overflow: reject-publish, dead_letter: {exchange: amq.fanout, strategy: at-least-once}"
	eachCase(t, map[string][2]string{
		"classic to quorum":      {"type: classic", "type: quorum"},
		"quorum to classic":      {"type: quorum, " + bound, "type: classic, " + bound},
		"at least once":          {atLeastOnce, atLeastOnce + ", message_ttl: 2h"},
		"single active consumer": {"single_active_consumer: true", "message_ttl: 2h"},
	}, func(t *testing.T, forms [2]string) {
		onBrokers(t, work(forms[0]), func(s *scene) {
			backlog := s.publish("", "work", numbered("old", 50)...)
			s.hold("work", 5)
			consumer, publisher := s.consumer("work", 10, 0, nil), s.publisher("", "work", 15*time.Millisecond)
			after := work(forms[1]) + "\npublishers: {app: {exchange: '', keys: [work]}}"
			s.plan(after).succeeds("Apply needs --migrate --disconnect-clients\n", "of user guest")
			s.Log(s.migrateFenced(after).succeeds("allowed by --disconnect-clients", "clients can connect again").printed())
			s.hasLimit(noLimit)
			got, confirmed := s.stopAll(publisher, consumer)
			s.noneLost(got, append(backlog, confirmed...))
			s.isApplied(after)
		})
	})
}

// duringFence has rmqtopo go through a proxy, which lets decide judge each request that comes once the limit is set.
func (s *scene) duringFence(decide func(*http.Request) testbroker.Fault) *scene {
	proxy := s.admin.Proxy(s)
	var raised atomic.Bool
	proxy.Intercept(func(r *http.Request) testbroker.Fault {
		if raised.Load() {
			return decide(r)
		}
		raised.Store(isLimitWrite(r))
		return testbroker.Pass
	})
	return s.through(proxy.Broker)
}

func isLimitWrite(r *http.Request) bool {
	return r.Method != http.MethodGet && strings.Contains(r.URL.Path, "/vhost-limits/")
}

func isDeclarationOf(queue string) func(*http.Request) bool {
	return func(r *http.Request) bool {
		return r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, "/"+queue)
	}
}

func isDisconnection(r *http.Request) bool {
	return r.Method == http.MethodDelete && strings.Contains(r.URL.Path, "/connections/")
}

func TestKilledFenceIsReportedAndLifted(t *testing.T) {
	eachCase(t, map[string]func(*http.Request) bool{
		"clients still connected": isDisconnection, "queue missing": isDeclarationOf("work"), "queue swapped": isLimitWrite,
	}, func(t *testing.T, isMoment func(*http.Request) bool) {
		onBrokers(t, work(""), func(s *scene) {
			s.limit("max-connections", 50)
			publisher, after := s.publisher("", "work", 25*time.Millisecond), work("message_ttl: 2h")
			var reached atomic.Bool
			run := s.duringFence(func(r *http.Request) testbroker.Fault {
				reached.CompareAndSwap(false, isMoment(r))
				if reached.Load() {
					return testbroker.Unavailable
				}
				return testbroker.Pass
			}).migrateFenced(after)
			run.await("its moment", reached.Load)
			run.kill()
			s.hasLimit(0)

			if printed := s.plan(after).succeeds().printed(); !strings.HasPrefix(printed, "Vhost "+s.vhost+" is SHUT") {
				s.Errorf("the plan does not start with the fence:\n%s", printed)
			}
			s.apply(after).fails("is shut to every client", "--migrate")
			s.migrateFenced(after).succeeds("opening it")
			s.hasLimit(50)
			s.noneLost(s.takeIDsAfter(publisher, "work"))
			s.isApplied(after)
		})
	})
}

func TestFenceIsLiftedAfterCtrlCOrAnError(t *testing.T) {
	type trouble struct {
		at     func(*http.Request) bool
		signal os.Signal
	}
	eachCase(t, map[string]trouble{
		"Ctrl-C with the queue missing": {isDeclarationOf("work"), os.Interrupt},
		"a hang-up":                     {isDeclarationOf("work"), syscall.SIGHUP},
		"clients cannot be closed":      {isDisconnection, nil},
	}, func(t *testing.T, c trouble) {
		onBrokers(t, work(""), func(s *scene) {
			publisher, after := s.publisher("", "work", 25*time.Millisecond), work("message_ttl: 2h")
			var reached, interrupted atomic.Bool
			run := s.duringFence(func(r *http.Request) testbroker.Fault {
				if !c.at(r) || interrupted.Load() {
					return testbroker.Pass
				}
				reached.Store(true)
				return testbroker.Unavailable
			}).migrateFenced(after)
			run.await("its moment", reached.Load)
			if c.signal != nil {
				s.ok(run.command.Process.Signal(c.signal))
				run.await("it says that it stops", func() bool { return strings.Contains(run.printed(), "stopping") })
				s.ok(run.command.Process.Signal(c.signal))
				interrupted.Store(true)
			}
			run.fails("clients can connect again")
			s.hasLimit(noLimit)
			publisher.awaitMore(3)
			s.migrateFenced(after).succeeds()
			s.noneLost(s.takeIDsAfter(publisher, "work"))
			s.isApplied(after)
		})
	})
}

func TestFenceSparesAnExclusiveQueuesMessages(t *testing.T) {
	onBrokers(t, work(""), func(s *scene) {
		var declared atomic.Bool
		s.connect(func(ctx context.Context, _ *client, channel *amqp.Channel) {
			_, err := channel.QueueDeclare("replies", false, false, true, false, nil)
			declared.Store(err == nil && channel.QueueBind("replies", "k", "amq.direct", false, nil) == nil)
			<-ctx.Done()
		})
		testbroker.Eventually(s, "the queue is declared", declared.Load)
		s.apply(work("message_ttl: 2h"), "--disconnect-clients").fails("disconnecting clients deletes queue replies", "add --migrate")
		s.publish("", "replies", numbered("reply", 2)...)
		s.migrateFenced(work("message_ttl: 2h")).fails("queue replies is deleted with its 2 messages", "nothing was changed")
	})
}

func TestFenceSparesWhatOtherQueuesConsumersHold(t *testing.T) {
	const others = "queues: {work: {%s}, passing: {auto_delete: true}, limited: {type: quorum, delivery_limit: 1}}"
	onBrokers(t, fmt.Sprintf(others, ""), func(s *scene) {
		for _, queue := range []string{"passing", "limited"} {
			s.publish("", queue, numbered("m", 3)...)
			s.hold(queue, 3)
		}
		after := fmt.Sprintf(others, "message_ttl: 2h")
		testbroker.Eventually(s, "the broker counts what is held", func() bool {
			return strings.Contains(s.plan(after).succeeds().printed(), "queue limited gets back 3 messages")
		})
		s.migrateFenced(after).fails("queue passing is deleted with its 3 messages", "--allow-data-loss limited", "nothing was changed")
	})
}
