package losses

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
)

func ring(exchange, keys string) string {
	return fmt.Sprintf("exchanges: {spread: {type: x-consistent-hash%s}}\nqueues: {shard: {bindings: [{exchange: spread, keys: [%s]}]}}", exchange, keys)
}

func TestRingKeepsRoutingWhileItsBindingsChange(t *testing.T) {
	eachCase(t, map[string][2]string{
		"new weight":                 {ring("", `"1"`), ring("", `"10"`)},
		"one of two bindings goes":   {ring("", `"1", "2"`), ring("", `"1"`)},
		"new weight on new exchange": {ring("", `"1"`), ring(", arguments: {hash-property: message_id}", `"10"`)},
		"exchange as destination": {
			`exchanges: {spread: {type: x-consistent-hash}, on: {type: fanout, bindings: [{exchange: spread, key: "1"}]}}` + "\nqueues: {shard: {bindings: [{exchange: on}]}}",
			`exchanges: {spread: {type: x-consistent-hash}, on: {type: fanout, bindings: [{exchange: spread, key: "2"}]}}` + "\nqueues: {shard: {bindings: [{exchange: on}]}}",
		},
	}, func(t *testing.T, files [2]string) {
		onBrokers(t, files[0], func(s *scene) {
			p := s.publisher("spread", "k", 5*time.Millisecond)
			s.migrate(files[1]).succeeds("hash ring")
			confirmed := p.awaitMore(20).stop()
			if duplicates := s.noneLost(s.takeIDs("shard"), confirmed); duplicates > 0 {
				s.Errorf("%d duplicates", duplicates)
			}
			s.isApplied(files[1])
		})
	})
}

func TestNewWeightTakesEffect(t *testing.T) {
	const file = `exchanges: {spread: {type: x-consistent-hash}}
queues: {light: {bindings: [{exchange: spread, key: "1"}]}, heavy: {bindings: [{exchange: spread, key: "%d"}]}}`
	onBrokers(t, fmt.Sprintf(file, 1), func(s *scene) {
		s.apply(fmt.Sprintf(file, 19)).succeeds()
		channel := s.admin.Channel(s, s.vhost)
		for i := range 400 {
			s.ok(channel.Publish("spread", strconv.Itoa(i), false, false, amqp.Publishing{}))
		}
		testbroker.Eventually(s, "all are routed", func() bool { return s.depth("light")+s.depth("heavy") == 400 })
		if heavy := s.depth("heavy"); heavy < 350 {
			s.Errorf("%d of 400 went to the queue that has 19 parts of 20", heavy)
		}
	})
}

// Each run is killed one request later than the last, from its first write on. The file goes back and forth between runs.
func TestWeightChangeSurvivesAKillAtEachRequest(t *testing.T) {
	onBrokers(t, ring("", `"1"`), func(s *scene) {
		p, proxy := s.publisher("spread", "k", 10*time.Millisecond), s.admin.Proxy(s)
		kills := 0
		for finished := false; !finished; kills++ {
			var requests atomic.Int64
			var deleted atomic.Bool
			killAt := int64(kills)
			proxy.Intercept(func(r *http.Request) testbroker.Fault {
				if (r.Method != http.MethodGet || requests.Load() > 0) && requests.Add(1) > killAt {
					return testbroker.Unavailable
				}
				if r.Method == http.MethodDelete && strings.Contains(r.URL.Path, "/exchanges/") { // the last write
					deleted.Store(true)
				}
				return testbroker.Pass
			})
			run := s.through(proxy.Broker).apply(ring("", `"10"`))
			run.await("its request or the end", func() bool { return requests.Load() > killAt || isClosed(run.exited) })
			finished = requests.Load() <= killAt || deleted.Load()
			run.kill()
			p.awaitMore(3)
			s.apply(ring("", `"1"`)).succeeds()
			s.isApplied(ring("", `"1"`))
		}
		if kills < 5 {
			s.Errorf("only %d kills", kills)
		}
		s.noneLost(s.takeIDsAfter(p, "shard"))
	})
}

// The other exchange types keep an index of their own too, which a removal must not take too much from.
func TestBindingThatStaysStillRoutes(t *testing.T) {
	const file = "exchanges: {x: {type: %s}}\nqueues: {q: {bindings: [%s]}}"
	const plain, marked = "{exchange: x, key: a.b}", "{exchange: x, key: a.b, arguments: {note: 1}}"
	eachCase(t, map[string][3]string{
		"direct, arguments come": {"direct", plain, marked},
		"direct, arguments go":   {"direct", marked, plain},
		"topic, arguments come":  {"topic", plain, marked},
		"topic, arguments go":    {"topic", marked, plain},
		"topic, longer key goes": {"topic", "{exchange: x, key: a.b.c}", plain},
		"topic, prefix goes":     {"topic", "{exchange: x, key: a}", plain},
		"fanout, key changes":    {"fanout", "{exchange: x, key: old}", plain},
		"headers, key changes":   {"headers", "{exchange: x, key: old}", plain},
	}, func(t *testing.T, c [3]string) {
		onBrokers(t, fmt.Sprintf(file, c[0], c[1]), func(s *scene) {
			s.apply(fmt.Sprintf(file, c[0], c[2])).succeeds()
			confirmed := s.publish("x", "a.b", numbered("m", 3)...)
			s.noneLost(s.takeIDs("q"), confirmed)
		})
	})
}

// savePlan gives the file of a plan, and applySaved carries it out.
func (s *scene) savePlan(yaml string) string {
	s.Helper()
	saved := filepath.Join(s.TempDir(), "saved.plan")
	s.plan(yaml, "--out", saved).succeeds()
	return saved
}

func (s *scene) applySaved(saved string) *process {
	s.Helper()
	return s.start("apply", "--yes", "--lock-timeout", "2m", "--plan", saved)
}

// Each run is killed once its changes are made, and before it removes something of rmqtopo's own.
func TestSavedPlanClearsUpAfterItsKilledRun(t *testing.T) {
	type story struct{ file, method, pathEnd, leftover string }
	const marker = "rmqtopo.writing-policies"
	eachCase(t, map[string]story{
		"weight": {ring("", `"10"`), http.MethodGet, "/bindings/destination", "rmqtopo.ring."},
		"policy": {ring("", `"1"`) + "\npolicies: {ttl: {pattern: ., definition: {message-ttl: 60000}}}", http.MethodDelete, marker, marker},
	}, func(t *testing.T, c story) {
		onBrokers(t, ring("", `"1"`), func(s *scene) {
			saved := s.savePlan(c.file)
			isMoment := func(r *http.Request) bool { return r.Method == c.method && strings.HasSuffix(r.URL.Path, c.pathEnd) }
			s.killAt(isMoment, func(through *scene) *process { return through.applySaved(saved) })
			s.applySaved(saved).succeeds(c.leftover)
			s.isApplied(c.file)
		})
	})
}

func TestWeightChangeChecksItsPermissionsFirst(t *testing.T) {
	onBrokers(t, ring("", `"1"`), func(s *scene) {
		const names = `^(spread|shard|rmqtopo\.lock.*)$`
		access := testbroker.FullAccess(s.vhost)
		access.Configure, access.Write, access.Read = names, names, names
		s.through(s.admin.User(s, "management", access)).apply(ring("", `"10"`)).fails("rmqtopo.ring.", "nothing was changed")
		s.isApplied(ring("", `"1"`))
	})
}
