package console

import (
	"net/http"
	"os"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
)

func TestOnlyItsOwnPageIsAnswered(t *testing.T) {
	r := offline(t, shop).start()
	for name, change := range map[string]func(*http.Request){
		"no token":       func(request *http.Request) { request.Header.Del("Authorization") },
		"another token":  func(request *http.Request) { request.Header.Set("Authorization", "Bearer "+strings.ToLower(r.token)) },
		"another host":   func(request *http.Request) { request.Host = "shop.example.com:" + request.URL.Port() },
		"a similar host": func(request *http.Request) { request.Host = "127.0.0.1.example.com" },
		"another origin": func(request *http.Request) { request.Header.Set("Origin", "http://127.0.0.1:1") },
		"no origin":      func(request *http.Request) { request.Header.Set("Origin", "null") },
	} {
		for path, method := range map[string]string{"/": http.MethodGet, "/api/topology": http.MethodGet, "/api/jobs": http.MethodPost} {
			if status, text := r.request(method, path, "{}", change); status != http.StatusForbidden || strings.Contains(text, "billing") {
				t.Errorf("%s: %s gives %d", name, path, status)
			}
		}
	}
	byLink := func(request *http.Request) { request.Header.Del("Authorization") }
	if status, _ := r.request(http.MethodPost, "/api/jobs?token="+r.token, "{}", byLink); status != http.StatusForbidden {
		t.Errorf("a form that knows the address gets %d", status)
	}
	_, page := r.request(http.MethodGet, "/?token="+r.token, "", byLink)
	r.contains(page, "default-src 'none'", "connect-src 'self'", "script-src 'sha256-")
}

func TestItListensOnlyOnLoopback(t *testing.T) {
	for _, address := range []string{":0", "0.0.0.0:0", "[::]:0", "8080"} {
		if listener, err := Listen(address); err == nil {
			listener.Close()
			t.Errorf("it listens on %q", address)
		}
	}
}

const deadLetters = `
queues:
  work: {dead_letter: {queue: dead}}
  dead: {type: quorum, delivery_limit: 3, alert: {max_messages: 10}}
  plain: {}
`

func TestWithoutAllowWritesNothingChanges(t *testing.T) {
	onBrokers(t, deadLetters, func(s *stage) {
		s.fill("dead", 5)
		s.fill("plain", 1100)
		r := s.start()
		for _, kind := range []string{replay, discard} {
			s.contains(r.job("/api/jobs", jobRequest{Kind: kind, Vhost: s.vhost, Queue: "plain"}).Error, "--allow-writes")
		}
		for _, kind := range []string{search, download} {
			s.contains(r.job("/api/jobs", jobRequest{Kind: kind, Vhost: s.vhost, Queue: "dead", Rotate: true}).Error, "no message was touched")
		}
		s.contains(r.job("/api/jobs", jobRequest{Kind: search, Vhost: "/", Queue: "plain"}).Error, "alone")
		first := r.job("/api/jobs", jobRequest{Kind: search, Vhost: s.vhost, Queue: "plain"})
		all := r.job("/api/jobs", jobRequest{Kind: search, Vhost: s.vhost, Queue: "plain", Hold: true})
		if first.Needs != "hold" || first.Examined != 1000 || all.Examined != 1100 {
			s.Errorf("it read %d, asked for %q, and then read %d", first.Examined, first.Needs, all.Examined)
		}
		s.contains(r.job("/api/jobs/"+all.ID+"/confirm", confirmation{"plain"}).Error, "no preview")
		if limited, plain := s.head("dead"), s.head("plain"); limited.Redelivered || limited.Exchange+plain.Exchange != "" || strings.Contains(r.log(), "write:") {
			s.Errorf("a message was touched: %+v, %+v\n%s", limited, plain, r.log())
		}
	})
}

func TestAWriteNeedsItsPreviewOnce(t *testing.T) {
	onBrokers(t, deadLetters, func(s *stage) {
		s.fill("plain", 3)
		r := s.start("--allow-writes")
		request := jobRequest{Kind: discard, Vhost: s.vhost, Queue: "plain", Selectors: []string{"order-1"}}
		s.contains(r.job("/api/jobs", request).Error, "no selector")
		request.Selectors = nil
		confirm := "/api/jobs/" + r.job("/api/jobs", request).ID + "/confirm"
		s.check(s.channel.Publish("", "plain", false, false, amqp.Publishing{MessageId: "late"}))
		s.awaitDepth("plain", 4)
		s.contains(r.job(confirm, confirmation{"dead"}).Error, "type the queue's name")
		if done := r.job(confirm, confirmation{"plain"}); done.Picked != 3 || s.head("plain").MessageId != "late" {
			s.Errorf("got %+v", done)
		}
		s.contains(r.job(confirm, confirmation{"plain"}).Error, "no preview")
	})
}

func TestCtrlCFinishesTheBatchInHand(t *testing.T) {
	onBrokers(t, deadLetters, func(s *stage) {
		s.fill("dead", 100)
		r := s.start("--allow-writes")
		preview := r.job("/api/jobs", jobRequest{Kind: replay, Vhost: s.vhost, Queue: "dead", Rate: 3})
		r.request(http.MethodPost, "/api/jobs/"+preview.ID+"/confirm", "{}", nil)
		testbroker.Eventually(s, "the first message", func() bool { return s.depth("work") > 0 })
		s.contains(r.job("/api/jobs", jobRequest{Kind: search, Vhost: s.vhost, Queue: "plain"}).Error, "still running")
		s.check(r.process.Process.Signal(os.Interrupt))
		s.check(r.process.Wait())
		s.awaitDepth("dead", 100-s.depth("work"))
		if s.head("dead").Redelivered {
			s.Error("the stop cost a delivery")
		}
		s.contains(r.log(), "write: the replay of dead", "stopped (")
	})
}

func TestCredentialsNeverReachThePage(t *testing.T) {
	const secret = "s3cret-in-the-file"
	onBrokers(t, deadLetters, func(s *stage) {
		account := s.broker.User(s, "administrator", testbroker.FullAccess(s.vhost))
		s.environment = account.Env()
		s.save(deadLetters + "users: {" + s.vhost + ": {password: " + secret + "}}\n")
		r := s.start()
		all := ""
		ask := func() {
			for _, path := range []string{"/", "/api/topology", "/api/broker?vhost=" + s.vhost, "/api/plan", "/api/dead-letters"} {
				_, text := r.request(http.MethodGet, path, "", nil)
				all += text
			}
		}
		ask()
		s.save("users: {app: {password: " + secret + ", tgas: []}}\n")
		ask()
		s.contains(all, `"state":"up"`, `"action":"create"`, "tgas")
		if strings.Contains(all, secret) || strings.Contains(all, account.Password) {
			s.Error("a password is in an answer")
		}
	})
}
