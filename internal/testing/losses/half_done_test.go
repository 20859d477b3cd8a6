package losses

import (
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
