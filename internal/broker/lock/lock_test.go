package lock

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
)

func TestMain(m *testing.M) { os.Exit(testbroker.RunWaitingTests(m)) }

func acquire(t *testing.T, b *testbroker.Broker, options Options, vhosts ...string) (*Held, error) {
	w, err := broker.NewWriter(broker.Config{URL: b.URL, AMQPURL: b.AMQPURL})
	if err != nil {
		return nil, err
	}
	t.Cleanup(w.Close)
	held, err := Acquire(t.Context(), w, vhosts, options)
	if err == nil {
		t.Cleanup(held.Release)
	}
	return held, err
}

func mustAcquire(t *testing.T, b *testbroker.Broker, options Options, vhosts ...string) *Held {
	t.Helper()
	held, err := acquire(t, b, options, vhosts...)
	if err != nil {
		t.Fatal(err)
	}
	return held
}

func TestHeldLockNamesItsHolder(t *testing.T) {
	testbroker.EachParallel(t, func(t *testing.T, b *testbroker.Broker) {
		first, second := b.Vhost(t), b.Vhost(t)
		first, second = min(first, second), max(first, second)
		held := mustAcquire(t, b, Options{}, second)

		_, err := acquire(t, b, Options{Timeout: 300 * time.Millisecond}, second, first)
		if busy, ok := errors.AsType[*HeldError](err); !ok || busy.Vhost != second || !strings.Contains(busy.Holder, fmt.Sprint("pid ", os.Getpid())) {
			t.Fatalf("got %v, want the holder", err)
		}
		mustAcquire(t, b, Options{}, first) // the failed attempt has let go of it
		mustAcquire(t, b, Options{Timeout: time.Minute, Waiting: func(*HeldError) { held.Release() }}, second)
		if cause := context.Cause(held.Context()); cause == nil || errors.Is(cause, ErrLost) {
			t.Errorf("after a release the context has the cause %v", cause)
		}
	})
}

// That is what an apply holds when the first queue was left on a node that has since come back.
func TestSpareQueueIsTheLockToo(t *testing.T) {
	testbroker.EachParallel(t, func(t *testing.T, b *testbroker.Broker) {
		vhost := b.Vhost(t)
		if _, err := b.Channel(t, vhost).QueueDeclare(queueNames[1], false, false, true, false, map[string]any{holderArgument: "them"}); err != nil {
			t.Fatal(err)
		}
		_, err := acquire(t, b, Options{Timeout: 300 * time.Millisecond}, vhost)
		if busy, ok := errors.AsType[*HeldError](err); !ok || busy.Holder != "them" {
			t.Errorf("got %v, want the holder", err)
		}
	})
}

func TestRacersTakeTurns(t *testing.T) {
	testbroker.EachParallel(t, func(t *testing.T, b *testbroker.Broker) {
		vhost := b.Vhost(t)
		var inside atomic.Int32
		var racers sync.WaitGroup
		for range 6 {
			racers.Go(func() {
				held, err := acquire(t, b, Options{Timeout: 2 * time.Minute}, vhost)
				if err != nil {
					t.Error(err)
					return
				}
				defer held.Release()
				defer inside.Add(-1)
				if inside.Add(1) > 1 {
					t.Error("two hold the lock")
				}
				time.Sleep(100 * time.Millisecond)
			})
		}
		racers.Wait()
	})
}

func TestLosingTheLockEndsItsContext(t *testing.T) {
	testbroker.EachParallel(t, func(t *testing.T, b *testbroker.Broker) {
		vhost, proxy := b.Vhost(t), b.Proxy(t)
		held := mustAcquire(t, proxy.Broker, Options{}, vhost)
		proxy.CutAMQP()
		testbroker.Eventually(t, "the loss is noticed", func() bool { return errors.Is(context.Cause(held.Context()), ErrLost) })
		mustAcquire(t, b, Options{Timeout: time.Minute}, vhost)
	})
}

func TestLockOutlastsAnExpiryPolicy(t *testing.T) {
	testbroker.EachParallel(t, func(t *testing.T, b *testbroker.Broker) {
		vhost := b.Vhost(t)
		held := mustAcquire(t, b, Options{}, vhost)
		b.API(t, http.MethodPut, testbroker.Path("queues", vhost, "unused"), map[string]bool{"durable": true}, nil)
		b.API(t, http.MethodPut, testbroker.Path("policies", vhost, "expiry"), map[string]any{"pattern": ".", "definition": map[string]int{"expires": 200}}, nil)
		testbroker.Eventually(t, "an unused queue expires", func() bool {
			return b.Request(t.Context(), http.MethodGet, testbroker.Path("queues", vhost, "unused"), nil, nil) != nil
		})
		if _, err := acquire(t, b, Options{}, vhost); err == nil || held.Context().Err() != nil {
			t.Error("the lock has expired")
		}
	})
}

func TestObstaclesAreExplained(t *testing.T) {
	testbroker.EachParallel(t, func(t *testing.T, b *testbroker.Broker) {
		vhost, proxy := b.Vhost(t), b.Proxy(t)
		proxy.RefuseAMQP(true)
		_, err := acquire(t, proxy.Broker, Options{}, vhost)
		if _, ok := errors.AsType[*broker.ConnectionError](err); !ok {
			t.Errorf("without AMQP: %v", err)
		}
		if _, err := acquire(t, b.User(t, "management", testbroker.ListOnly(vhost)), Options{}, vhost); err == nil || !strings.Contains(err.Error(), `"rmqtopo."`) {
			t.Errorf("without permissions: %v", err)
		}
		b.API(t, http.MethodPut, testbroker.Path("queues", vhost, QueueName), map[string]bool{"durable": true}, nil)
		if _, err := acquire(t, b, Options{}, vhost); err == nil || !strings.Contains(err.Error(), "ordinary queue") {
			t.Errorf("with the name taken: %v", err)
		}
	})
}

func TestURLsOfTwoBrokersAreRefused(t *testing.T) {
	t.Parallel()
	brokers := testbroker.All(t)
	if len(brokers) < 2 {
		t.Skip("needs two brokers")
	}
	vhost, mixed := brokers[0].Vhost(t), *brokers[0]
	brokers[1].API(t, http.MethodPut, testbroker.Path("vhosts", vhost), struct{}{}, nil)
	defer brokers[1].API(t, http.MethodDelete, testbroker.Path("vhosts", vhost), nil, nil)
	mixed.AMQPURL = brokers[1].AMQPURL
	if _, err := acquire(t, &mixed, Options{}, vhost); err == nil || !strings.Contains(err.Error(), "same cluster") {
		t.Errorf("got %v", err)
	}
}
