package apply_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rmqtopo/rmqtopo/apply"
	"github.com/rmqtopo/rmqtopo/internal/broker/lock"
	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
)

// threeStages has a direct exchange, whose bindings go over HTTP on every version.
const threeStages = `
exchanges: {e: {type: direct}}
queues: {q: {bindings: [{exchange: e, key: k}]}}
policies: {p: {pattern: none, definition: {max-length: 1}}}`

func names(outcomes []apply.Outcome) (names []string) {
	for _, outcome := range outcomes {
		names = append(names, outcome.Name)
	}
	return names
}

func (s site) expectStoppedAtTheBinding(result *apply.Result) {
	s.Helper()
	expect(s, "done", names(result.Done), "e", "q")
	expect(s, "failed", names(result.Failed), "e -> q (k)")
	expect(s, "not tried", names(result.NotTried), "p")
	rerun, err := s.try(threeStages, apply.Options{LockTimeout: time.Minute})
	s.must(err)
	expect(s, "done by the rerun", names(rerun.Done), "e -> q (k)", "p")
}

// onBinding has a proxy treat the request for a binding in that way.
func (s site) onBinding(treat func(*testbroker.Proxy, *http.Request) testbroker.Fault) site {
	proxy := s.broker.Proxy(s)
	proxy.Intercept(func(r *http.Request) testbroker.Fault {
		if r.Method == http.MethodPost {
			return treat(proxy, r)
		}
		return testbroker.Pass
	})
	return s.through(proxy.Broker)
}

func TestApplyRidesOutCutConnectionsAndOutages(t *testing.T) {
	onBrokers(t, func(s site) {
		s.apply("queues: {q: {bindings: [{exchange: amq.topic, key: old}]}, old: {}}")
		proxy := s.broker.Proxy(s)
		var mutex sync.Mutex
		tries := map[string]int{}
		faults := []testbroker.Fault{testbroker.Unavailable, testbroker.CutBefore, testbroker.CutAfter, testbroker.Pass}
		proxy.Intercept(func(r *http.Request) testbroker.Fault {
			mutex.Lock()
			defer mutex.Unlock()
			request := r.Method + r.URL.Path
			tries[request]++
			return faults[min(tries[request], len(faults))-1]
		})
		result := s.through(proxy.Broker).applyWith(threeStages+"\nprune: {only: [old]}", apply.Allowances{DataLoss: []string{"old"}})
		expect(s, "done", names(result.Done), "e", "old", "amq.topic -> q (old)", "e -> q (k)", "p")
		proxy.ExpectInjected(s, faults...)
	})
}

func TestALastingOutageIsReportedAndARerunConverges(t *testing.T) {
	onBrokers(t, func(s site) {
		result, err := s.onBinding(func(*testbroker.Proxy, *http.Request) testbroker.Fault { return testbroker.Unavailable }).try(threeStages, apply.Options{})
		expectError(s, err, "could not create binding e -> q (k): HTTP 503", "tried 6 times")
		s.expectStoppedAtTheBinding(result)
	})
}

func TestAnInterruptionIsReportedAndARerunConverges(t *testing.T) {
	onBrokers(t, func(s site) {
		ctx, interrupt := context.WithCancel(s.Context())
		proxied := s.onBinding(func(*testbroker.Proxy, *http.Request) testbroker.Fault { interrupt(); return testbroker.CutBefore })
		result, err := apply.Apply(ctx, proxied.connection(), s.file(threeStages), apply.Options{})
		if !errors.Is(err, context.Canceled) {
			s.Fatalf("got %v", err)
		}
		s.expectStoppedAtTheBinding(result)
	})
}

func TestLosingTheLockStopsTheWrites(t *testing.T) {
	onBrokers(t, func(s site) {
		returned := make(chan struct{})
		result, err := s.onBinding(func(proxy *testbroker.Proxy, _ *http.Request) testbroker.Fault {
			proxy.CutAMQP()
			<-returned
			return testbroker.CutBefore
		}).try(threeStages, apply.Options{})
		close(returned)
		if !errors.Is(err, lock.ErrLost) {
			s.Fatalf("got %v", err)
		}
		s.expectStoppedAtTheBinding(result)
	})
}

// The broker answers 204 when a queue exists with other arguments that it does not compare.
func TestReadBackCatchesADeclarationThatTheBrokerIgnored(t *testing.T) {
	onBrokers(t, func(s site) {
		result, err := s.try("queues: {q: {arguments: {owner: us}}}", apply.Options{Approve: func(*apply.Plan) error {
			_, err := s.broker.Channel(s, s.vhost).QueueDeclare("q", true, false, false, false, nil)
			return err
		}})
		expectError(s, err, "does not read back as planned", "queue q differs in owner")
		expect(s, "failed", names(result.Failed), "q")
	})
}

func TestASecondApplyIsToldWhoHasTheLock(t *testing.T) {
	onBrokers(t, func(s site) {
		_, err := s.try(threeStages, apply.Options{Approve: func(*apply.Plan) error {
			_, err := s.try("queues: {other: {}}", apply.Options{})
			expectError(s, err, "is locked by", "pid", "--lock-timeout")
			expect(s, "unmanaged while locked", unmanaged(s.plan(threeStages)))
			return nil
		}})
		s.must(err)
	})
}

func TestRacingAppliesTakeTurns(t *testing.T) {
	onBrokers(t, func(s site) {
		// Each undoes the other, so any overlap would leave a mixture or fail a read-back.
		file := func(side string) string {
			return fmt.Sprintf("queues: {q: {bindings: [{exchange: amq.topic, keys: [%[1]s1, %[1]s2, %[1]s3]}]}}", side)
		}
		var racers sync.WaitGroup
		for _, side := range []string{"a", "b", "a", "b"} {
			racers.Go(func() {
				if _, err := s.try(file(side), apply.Options{LockTimeout: 2 * time.Minute}); err != nil {
					s.Error(err)
				}
			})
		}
		racers.Wait()
		if a, b := len(s.plan(file("a")).Changes), len(s.plan(file("b")).Changes); a+b != 6 || a*b != 0 {
			s.Errorf("the broker is %d changes from one file and %d from the other", a, b)
		}
	})
}

func TestRacingAppliesBothCreateAVhost(t *testing.T) {
	onBrokers(t, func(s site) {
		s.vhost = s.broker.VhostName(s)
		result, err := s.try(threeStages, apply.Options{Approve: func(*apply.Plan) error { s.apply(threeStages); return nil }})
		if s.must(err); len(result.Done) != 5 {
			s.Errorf("done: %v", result.Done)
		}
	})
}

func TestWithoutAMQP(t *testing.T) {
	onBrokers(t, func(s site) {
		proxy := s.broker.Proxy(s)
		proxy.RefuseAMQP(true)
		limited := s.through(proxy.Broker)
		_, err := limited.try(threeStages, apply.Options{})
		expectError(s, err, "the lock needs AMQP", "--no-lock")
		_, err = limited.try(threeStages, apply.Options{NoLock: true})
		s.must(err)

		const pruning = "exchanges: {new: {type: topic}}\nprune: {only: [q]}"
		result, err := limited.try(pruning, apply.Options{NoLock: true})
		expectError(s, err, "it takes AMQP to delete queue q safely")
		expect(s, "done", names(result.Done))
		_, err = limited.try(pruning, apply.Options{NoLock: true, Allow: apply.Allowances{DataLoss: []string{"q"}}})
		s.must(err)
	})
}

func TestWithoutTheLockBothURLsMustLeadToOneCluster(t *testing.T) {
	brokers := testbroker.All(t)
	if len(brokers) < 2 {
		t.Skip("needs two brokers")
	}
	t.Parallel()
	s := site{t, brokers[0], brokers[0].Vhost(t)}
	other := s.through(brokers[1])
	t.Cleanup(func() {
		_ = other.broker.Request(context.WithoutCancel(t.Context()), http.MethodDelete, testbroker.Path("vhosts", s.vhost), nil, nil)
	})
	s.apply("queues: {old: {}}")
	other.apply("queues: {old: {}}")

	pruning := s.file("queues: {new: {}}\nprune: {only: [old]}")
	options := apply.Options{NoLock: true, PlanOptions: apply.PlanOptions{Prune: true}}
	_, err := apply.Apply(t.Context(), apply.Connection{URL: s.broker.URL, AMQPURL: other.broker.AMQPURL}, pruning, options)
	expectError(t, err, "AMQP leads to cluster")
	other.expectDepth("old", 0)
	_, err = apply.Apply(t.Context(), s.connection(), pruning, options)
	s.must(err)
}

func TestApplyOverTLSWithAClientCertificate(t *testing.T) {
	onBrokers(t, func(s site) {
		tls := s.broker.TLS
		if tls == nil {
			s.Skip("this broker has no TLS listeners")
		}
		// The AMQP port is left for the broker to list.
		connection := apply.Connection{URL: tls.URL, CACert: tls.CAFile, ClientCert: tls.CertFile, ClientKey: tls.KeyFile}
		result, err := apply.Apply(s.Context(), connection, s.file(threeStages), apply.Options{})
		s.must(err)
		expect(s, "done", names(result.Done), "e", "q", "e -> q (k)", "p")

		_, err = apply.NewPlan(s.Context(), apply.Connection{URL: tls.URL}, s.file(threeStages), apply.PlanOptions{})
		expectError(s, err, "--ca-cert")
		_, err = apply.NewPlan(s.Context(), apply.Connection{URL: tls.URL, CACert: tls.CAFile}, s.file(threeStages), apply.PlanOptions{})
		if expectError(s, err, "connection to https://"); strings.Contains(err.Error(), s.broker.Password+"@") {
			s.Errorf("the password is in %q", err)
		}
	})
}
