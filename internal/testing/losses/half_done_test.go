package losses

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
)

// No test can cut a request at the one instant that leaves it half done. So these check the remedies.

func TestApplyThatWasWritingPoliciesLeavesASign(t *testing.T) {
	const file = "queues: {work: {}}\npolicies: {p: {pattern: work, definition: {message-ttl: 3600000}}}"
	onBrokers(t, work(""), func(s *scene) {
		proxy := s.admin.Proxy(s)
		var written atomic.Bool
		proxy.Intercept(func(r *http.Request) testbroker.Fault {
			if written.Load() {
				return testbroker.CutBefore
			}
			if r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, "/p") {
				written.Store(true)
				return testbroker.CutAfter
			}
			return testbroker.Pass
		})
		s.through(proxy.Broker).apply(file).fails()
		proxy.ExpectInjected(s, testbroker.CutAfter, testbroker.CutBefore)
		s.plan(file).succeeds("may be listed and not in effect", "0 to create")
		s.start("import", "--vhost", s.vhost).succeeds("message-ttl").neverSays("rmqtopo.writing")
		s.apply(file).succeeds()
		s.isApplied(file)
	})
}

func TestQuorumQueueIsNotLeftToAnHTTPRequest(t *testing.T) {
	onBrokers(t, "", func(s *scene) {
		var depth atomic.Int64
		through, reached := s.atRequest(http.MethodPut, "/work", func() { depth.Store(int64(s.depth("work"))) })
		through.apply(work("type: quorum")).succeeds()
		if !reached() || depth.Load() != 0 {
			s.Error("the queue was not there before the request")
		}
	})
}

func (s *scene) hasExchange(name string) bool {
	return s.admin.Request(s.Context(), http.MethodGet, testbroker.Path("exchanges", s.vhost, name), nil, nil) == nil
}

func TestRingIsNotLeftToAnHTTPRequest(t *testing.T) {
	onBrokers(t, "", func(s *scene) {
		var declared atomic.Bool
		through, _ := s.atRequest(http.MethodPut, "/spread", func() { declared.Store(s.hasExchange("spread")) })
		through.apply(ring("", `"1"`)).succeeds()
		if !declared.Load() {
			s.Error("the exchange was not there before the request")
		}
	})
}

func TestExchangeDeletionIsNotLeftToAnHTTPRequest(t *testing.T) {
	onBrokers(t, "exchanges: {x: {type: direct}}", func(s *scene) {
		var deleted atomic.Bool
		through, _ := s.atRequest(http.MethodDelete, "/x", func() { deleted.Store(!s.hasExchange("x")) })
		through.migrate("exchanges: {x: {type: topic}}").succeeds()
		if !deleted.Load() {
			s.Error("the exchange was still there at the request")
		}
	})
}

// markAsBeingDeleted leaves what a deletion that is cut short does.
func (s *scene) markAsBeingDeleted(exchange string) {
	s.Helper()
	s.put("parameters/exchange-delete-in-progress", exchange, map[string]bool{"value": true})
	s.put("exchanges", exchange, map[string]string{"type": "direct"})
	if s.hasExchange(exchange) {
		s.Fatal("the broker heeds the declaration")
	}
}

func TestExchangeWhoseDeletionWasCutShortIsDeclaredAgain(t *testing.T) {
	const file = "exchanges: {x: {type: %s}}\nqueues: {q: {bindings: [{exchange: x, key: k}]}}"
	onBrokers(t, "", func(s *scene) {
		s.markAsBeingDeleted("x")
		s.apply(fmt.Sprintf(file, "direct"), "--no-lock").fails("ignores its declaration")
		s.apply(fmt.Sprintf(file, "direct")).succeeds()

		through, reached := s.atRequest(http.MethodPut, "/x", func() { s.markAsBeingDeleted("x") })
		through.migrate(fmt.Sprintf(file, "topic")).succeeds()
		if !reached() {
			s.Error("the name was not marked")
		}
		confirmed := s.publish("x", "k", numbered("m", 3)...)
		s.noneLost(s.takeIDs("q"), confirmed)
	})
}
