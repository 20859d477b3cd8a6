package losses

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"testing"

	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
)

func (s *scene) limit(name string, value int) {
	s.Helper()
	s.put("vhost-limits", name, map[string]int{"value": value})
}

// It runs alone, as a broker under the other tests' load can take longer to create a vhost than an apply waits.
func TestAppliesThatRaceOnANewVhostAllSucceed(t *testing.T) {
	testbroker.Each(t, func(t *testing.T, b *testbroker.Broker) {
		for range 3 {
			s := &scene{t, b, b, b.VhostName(t)}
			var runs []*process
			for range 4 {
				runs = append(runs, s.apply(work(bound)))
			}
			for _, run := range runs {
				run.succeeds()
			}
		}
	})
}

func TestLimitOfQueuesStopsAnApplyBeforeItStarts(t *testing.T) {
	const file = "queues: {a: {}, b: {}}"
	onBrokers(t, file, func(s *scene) {
		s.limit("max-queues", 2)
		s.apply(file).succeeds("No changes")
		s.apply("queues: {a: {}}\nprune: {only: [b]}", "--prune").fails("max-queues", "--no-lock")
		s.limit("max-queues", 4)
		s.apply("queues: {c: {}, d: {}}").fails("Raise max-queues by 1", "nothing was changed")
		s.migrate("queues: {a: {type: quorum}}").fails("Raise max-queues by 1", "nothing was changed")
		s.isApplied(file)
	})
}

func TestPruneKeepsWithinALimitOfConnections(t *testing.T) {
	file := "queues:\n"
	for i := range 24 {
		file += fmt.Sprintf("  old-%d: {type: %s}\n", i, []string{"classic", "quorum"}[i%2])
	}
	onBrokers(t, file, func(s *scene) {
		const pruned = "queues: {kept: {}}\nprune: {only: ['*']}"
		s.limit("max-connections", 2)
		s.apply(pruned, "--prune").fails("max-connections", "nothing was changed")
		s.limit("max-connections", 10)
		s.apply(pruned, "--prune").succeeds()
	})
}

// This is what 4.2.9 and 4.3.3 do, by their source.
func TestVhostThatAnswers404IsNotTakenForMissing(t *testing.T) {
	eachCase(t, map[string]string{"management": "management", "monitoring": "monitoring"}, func(t *testing.T, tag string) {
		onBrokers(t, work(bound), func(s *scene) {
			outsider := *s.admin.User(s, tag)
			address, err := url.Parse(outsider.URL)
			s.ok(err)
			proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: address.Scheme, Host: address.Host})
			proxy.ModifyResponse = func(response *http.Response) error {
				if response.StatusCode != http.StatusUnauthorized {
					return nil
				}
				response.Header.Del("Content-Length")
				response.StatusCode, response.ContentLength = http.StatusNotFound, -1
				refusal := response.Body
				response.Body = io.NopCloser(bytes.NewBufferString(`{"error":"Object Not Found","reason":"Not Found"}`))
				return refusal.Close()
			}
			server := httptest.NewServer(proxy)
			defer server.Close()
			address.Host = server.Listener.Addr().String()
			outsider.URL = address.String()
			s.through(&outsider).plan(work(bound)).fails("needs permissions in it").neverSays("to create")
		})
	})
}

func TestQueueThatCannotBeAskedIsNotCalledDead(t *testing.T) {
	onBrokers(t, work("type: quorum"), func(s *scene) {
		s.limit("max-connections", 1)
		s.apply(work("type: quorum, " + bound)).succeeds()
	})
}
