package apply_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rmqtopo/rmqtopo/apply"
	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
)

func TestManyBindingsGoOverAMQPWhereTheyCan(t *testing.T) {
	const plainBindings = 200
	text := "queues:\n  q:\n    bindings:\n      - {exchange: amq.headers, headers: {kind: order}}\n"
	for i := range plainBindings {
		text += fmt.Sprintf("      - {exchange: amq.direct, key: k%d}\n", i)
	}
	for name, c := range map[string]struct {
		options  apply.Options
		overHTTP int64
	}{
		"with the lock": {apply.Options{}, 1},
		"without it":    {apply.Options{NoLock: true}, 1 + plainBindings},
	} {
		t.Run(name, func(t *testing.T) {
			onBrokers(t, func(s site) {
				proxy := s.broker.Proxy(s)
				var posts atomic.Int64
				proxy.Intercept(func(request *http.Request) testbroker.Fault {
					if request.Method == http.MethodPost && strings.Contains(request.URL.Path, "/bindings/") {
						posts.Add(1)
					}
					return testbroker.Pass
				})
				_, err := s.through(proxy.Broker).try(text, c.options)
				s.must(err)
				if posts.Load() != c.overHTTP {
					s.Errorf("%d bindings went over HTTP, want %d", posts.Load(), c.overHTTP)
				}
				expect(s, "changes", changes(s.plan(text)))
			})
		})
	}
}
