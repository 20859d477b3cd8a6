package broker_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
	"github.com/rmqtopo/rmqtopo/topology"
)

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func expectError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

func open(t *testing.T, config broker.Config) *broker.Writer {
	t.Helper()
	writer, err := broker.NewWriter(config)
	check(t, err)
	t.Cleanup(writer.Close)
	return writer
}

func as(b *testbroker.Broker) broker.Config { return broker.Config{URL: b.URL, AMQPURL: b.AMQPURL} }

func onBrokers(t *testing.T, test func(t *testing.T, b *testbroker.Broker, vhost string)) {
	testbroker.EachParallel(t, func(t *testing.T, b *testbroker.Broker) { test(t, b, b.Vhost(t)) })
}

var (
	queue   = &topology.Queue{Name: "q", Type: topology.Classic, Durable: true}
	binding = &topology.Binding{Source: "amq.topic", Destination: "q", DestinationKind: topology.KindQueue, Key: "k", Arguments: topology.Table{"n": int64(1)}}
	policy  = &topology.Policy{Name: "p", Pattern: "none", Definition: topology.Table{"max-length": int64(1)}}
)

func TestReadVhostKeepsTypesAndSetsAsideWhatIsOwned(t *testing.T) {
	onBrokers(t, func(t *testing.T, b *testbroker.Broker, vhost string) {
		w, ctx := open(t, as(b)), t.Context()
		arguments := topology.Table{"big": int64(1<<53 + 1), "whole": 2.0, "nested": topology.Table{"list": []any{int64(1), "a", true}}}
		connection, err := w.DialAMQP(ctx, vhost, broker.AMQPOptions{})
		check(t, err)
		defer connection.Close()
		channel, err := connection.Channel()
		check(t, err)
		_, err = channel.QueueDeclare("q", true, false, false, false, broker.ToAMQP(arguments))
		check(t, err)
		private, err := channel.QueueDeclare("", false, false, true, false, nil)
		check(t, err, channel.QueueBind(private.Name, "k", "amq.topic", false, nil), w.Bind(ctx, vhost, binding))

		state, err := w.ReadVhost(ctx, vhost)
		check(t, err)
		if v := state.Vhost; len(v.Queues) != 1 || !v.Queues[0].Arguments.Equal(arguments) || len(v.Bindings) != 1 || len(v.Exchanges) != 0 || v.Version.String() != b.Version {
			t.Errorf("read %+v", v)
		}
		if len(state.Owned.Queues) != 1 || len(state.Owned.Bindings) != 1 {
			t.Errorf("owned: %+v", state.Owned)
		}
		if _, err := w.ReadVhost(ctx, vhost+"-missing"); !errors.Is(err, broker.ErrNotFound) {
			t.Errorf("a missing vhost gave %v", err)
		}
	})
}

func TestDeletingWhatIsGoneSucceeds(t *testing.T) {
	onBrokers(t, func(t *testing.T, b *testbroker.Broker, vhost string) {
		w, ctx := open(t, as(b)), t.Context()
		check(t, w.DeclareQueue(ctx, vhost, queue), w.Bind(ctx, vhost, binding))
		state, err := w.ReadVhost(ctx, vhost)
		check(t, err)
		for range 2 {
			check(t, w.Unbind(ctx, vhost, binding, state.PropertiesKeys[binding.ID()]...), w.Unbind(ctx, vhost, binding),
				w.DeleteQueue(ctx, vhost, "q", true), w.DeleteExchange(ctx, vhost, "e"), w.DeletePolicy(ctx, vhost, topology.KindPolicy, "p"))
		}
	})
}

func TestDenialsSayWhatIsMissing(t *testing.T) {
	onBrokers(t, func(t *testing.T, b *testbroker.Broker, vhost string) {
		ctx := t.Context()
		check(t, open(t, as(b)).DeclareQueue(ctx, vhost, queue))
		readAs := func(config broker.Config) error { _, err := open(t, config).ReadVhost(ctx, vhost); return err }
		expectError(t, readAs(as(b.User(t, "", testbroker.FullAccess(vhost)))), "needs the management tag")
		expectError(t, readAs(as(b.User(t, "monitoring"))), "needs permissions in vhost")

		user := b.User(t, "management", testbroker.ListOnly(vhost))
		w := open(t, as(user))
		expectError(t, w.DeclareQueue(ctx, vhost, queue), `needs configure permission on "q"`)
		expectError(t, w.Bind(ctx, vhost, binding), `needs read permission on "amq.topic" and write permission on "q"`)
		expectError(t, w.PutPolicy(ctx, vhost, topology.KindPolicy, policy), "needs the policymaker tag")
		expectError(t, w.PutPolicy(ctx, vhost, topology.KindOperatorPolicy, policy), "needs the administrator tag")
		expectError(t, w.PutVhost(ctx, &topology.Vhost{Name: vhost}), "needs the administrator tag")
		expectError(t, open(t, as(b.User(t, "administrator"))).DeclareQueue(ctx, vhost, queue), "in vhost")
		_, err := w.DialAMQP(ctx, vhost+"-missing", broker.AMQPOptions{})
		expectError(t, err, "it must exist")

		mistyped := as(user)
		mistyped.URL = strings.Replace(mistyped.URL, user.Password+"@", "mistyped@", 1)
		err = readAs(mistyped)
		if expectError(t, err, "check the password"); strings.Contains(err.Error(), "mistyped") {
			t.Errorf("the password is in %q", err)
		}
	})
}

// front serves the broker under /prefix, unless the handler answers a request itself.
func front(t *testing.T, b *testbroker.Broker, answers func(http.ResponseWriter, *http.Request) bool) (broker.Config, *atomic.Int64) {
	target, err := url.Parse(b.URL)
	check(t, err)
	forward := http.StripPrefix("/prefix", httputil.NewSingleHostReverseProxy(target))
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !answers(w, r) {
			forward.ServeHTTP(w, r)
		}
	}))
	connections := new(atomic.Int64)
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	server.Start()
	t.Cleanup(server.Close)
	return broker.Config{URL: server.URL + "/prefix/", Username: b.Username, Password: b.Password}, connections
}

func TestAPathPrefixAndKeepAlive(t *testing.T) {
	onBrokers(t, func(t *testing.T, b *testbroker.Broker, vhost string) {
		config, connections := front(t, b, func(http.ResponseWriter, *http.Request) bool { return false })
		w := open(t, config)
		const requests = 20
		for range requests {
			check(t, w.DeclareQueue(t.Context(), vhost, queue))
		}
		if connections.Load() > requests/2 {
			t.Errorf("%d connections for %d requests", connections.Load(), requests)
		}
		config.URL = strings.TrimSuffix(config.URL, "/prefix/")
		_, err := open(t, config).ReadVhost(t.Context(), vhost)
		if expectError(t, err, "path prefix"); errors.Is(err, broker.ErrNotFound) {
			t.Error("a wrong prefix reads as a missing vhost")
		}
	})
}

func TestNoStateComesFromABadReply(t *testing.T) {
	replies := map[string]func(http.ResponseWriter){
		"HTML":          func(w http.ResponseWriter) { _, _ = io.WriteString(w, "<html>Sign in</html>") },
		"nothing":       func(http.ResponseWriter) {},
		"null":          func(w http.ResponseWriter) { _, _ = io.WriteString(w, "null") },
		"half a list":   func(w http.ResponseWriter) { _, _ = io.WriteString(w, `[{"name": "q"`) },
		"missing field": func(w http.ResponseWriter) { _, _ = io.WriteString(w, `[{"type": "classic", "durable": true}]`) },
		"null table": func(w http.ResponseWriter) {
			_, _ = io.WriteString(w, `[{"name": "q", "type": "classic", "durable": true, "auto_delete": false, "internal": false, "arguments": null}]`)
		},
		"redirect": func(w http.ResponseWriter) { w.Header().Set("Location", "/login"); w.WriteHeader(http.StatusFound) },
		"not found": func(w http.ResponseWriter) {
			w.WriteHeader(http.StatusNotFound)
			_, _ = io.WriteString(w, `{"error": "Object Not Found"}`)
		},
	}
	onBrokers(t, func(t *testing.T, b *testbroker.Broker, vhost string) {
		for name, reply := range replies {
			for _, list := range []string{"overview", "whoami", "vhosts", "exchanges", "queues", "bindings", "policies", "operator-policies"} {
				config, _ := front(t, b, func(w http.ResponseWriter, r *http.Request) bool {
					spoilt := strings.Contains(r.URL.Path, "/api/"+list)
					if spoilt {
						reply(w)
					}
					return spoilt
				})
				w := open(t, config)
				if state, err := w.ReadVhost(t.Context(), vhost); state != nil || err == nil || errors.Is(err, broker.ErrNotFound) {
					t.Errorf("%s for %s: got %v, %v", name, list, state, err)
				}
				if list == "queues" && w.DeclareQueue(t.Context(), vhost, queue) == nil {
					t.Errorf("%s passed for a successful write", name)
				}
			}
		}
	})
}

func TestACutOffReplyIsAskedForAgain(t *testing.T) {
	onBrokers(t, func(t *testing.T, b *testbroker.Broker, vhost string) {
		check(t, open(t, as(b)).DeclareQueue(t.Context(), vhost, queue))
		var cut atomic.Bool
		config, _ := front(t, b, func(w http.ResponseWriter, r *http.Request) bool {
			if !strings.Contains(r.URL.Path, "/queues/") || cut.Swap(true) {
				return false
			}
			w.Header().Set("Content-Length", "100")
			_, _ = io.WriteString(w, "[]")
			return true
		})
		state, err := open(t, config).ReadVhost(t.Context(), vhost)
		if check(t, err); len(state.Vhost.Queues) != 1 {
			t.Errorf("queues: %v", state.Vhost.Queues)
		}
		if !cut.Load() {
			t.Error("no reply was cut off")
		}
	})
}

func TestASilentServerTimesOut(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer silent.Close()
	w := open(t, broker.Config{URL: "http://" + silent.Addr().String(), AMQPURL: "amqp://" + silent.Addr().String(), Timeout: 50 * time.Millisecond})
	_, err = w.Overview(t.Context())
	expectError(t, err, "--timeout")
	_, err = w.DialAMQP(t.Context(), "/", broker.AMQPOptions{})
	expectError(t, err, "--timeout")
}

func TestFromAMQPGivesOnlyTableValues(t *testing.T) {
	got := broker.FromAMQP(amqp.Table{
		"widths": []any{int8(-1), uint8(2), int16(3), int32(4), float32(0.5)}, "bytes": []byte("b"),
		"inner": amqp.Table{"time": time.Unix(7, 0), "decimal": amqp.Decimal{Scale: 1, Value: 15}},
	})
	if want := `{"bytes":"b","inner":{"decimal":1.5,"time":7},"widths":[-1,2,3,4,0.5]}`; got.String() != want || !got.Equal(broker.FromAMQP(broker.ToAMQP(got))) {
		t.Errorf("got %s, want %s", got, want)
	}
}

// The real crash depends on a race, so the reply that 3.13.7 gave is played back.
func TestACrashWithinTheBrokerIsRetried(t *testing.T) {
	onBrokers(t, func(t *testing.T, b *testbroker.Broker, vhost string) {
		var deletes atomic.Int64
		config, _ := front(t, b, func(w http.ResponseWriter, r *http.Request) bool {
			if r.Method != http.MethodDelete || deletes.Add(1) > 1 {
				return false
			}
			http.Error(w, `{"error":"bad_request","reason":"Request to node a@b failed with {'EXIT',\n {function_clause, []}}"}`, http.StatusBadRequest)
			return true
		})
		check(t, open(t, config).DeleteExchange(t.Context(), vhost, "gone"))
		if deletes.Load() != 2 {
			t.Errorf("%d deletes, want 2", deletes.Load())
		}
	})
}

// Over HTTP, many of the bindings whose client goes away are listed by 3.13 and route nothing.
func TestABindingRoutesThoughItsClientIsCutOff(t *testing.T) {
	onBrokers(t, func(t *testing.T, b *testbroker.Broker, vhost string) {
		proxy := b.Proxy(t)
		w := open(t, broker.Config{URL: b.URL, AMQPURL: proxy.AMQPURL})
		check(t, w.DeclareQueue(t.Context(), vhost, queue))
		var group sync.WaitGroup
		var made, cuts atomic.Int64
		for worker := range broker.Workers {
			group.Go(func() {
				for i := range 20 {
					binding := &topology.Binding{Source: "amq.topic", Destination: queue.Name, DestinationKind: topology.KindQueue, Key: fmt.Sprint(worker, ".", i)}
					bound := w.TryBindOverAMQP(t.Context(), vhost, binding)
					if !bound {
						continue
					}
					count := made.Add(1)
					if count%20 == 0 {
						cuts.Add(int64(proxy.CutAMQP()))
					}
				}
			})
		}
		group.Wait()
		if cuts.Load() == 0 {
			t.Fatal("no connection was cut")
		}
		listed, err := w.BindingsFrom(t.Context(), vhost, "amq.topic")
		check(t, err)
		if len(listed) < 20 {
			t.Fatalf("only %d bindings were made", len(listed))
		}
		for _, binding := range listed {
			testbroker.Eventually(t, "key "+binding.Key+" routes", func() bool {
				var reply struct{ Routed bool }
				message := topology.Table{"routing_key": binding.Key, "properties": topology.Table{}, "payload": "", "payload_encoding": "string"}
				b.API(t, http.MethodPost, testbroker.Path("exchanges", vhost, "amq.topic", "publish"), message, &reply)
				return reply.Routed
			})
		}
	})
}
