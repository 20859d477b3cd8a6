package console

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
	"github.com/rmqtopo/rmqtopo/internal/testing/testbrowser"
)

func TestAnIncidentWithTheKeyboardAlone(t *testing.T) {
	const count = 1200
	onBrokers(t, deadLetters, func(s *stage) {
		s.fill("dead", count)
		r := s.start("--allow-writes")
		p := r.open()
		search := func(found string) {
			s.Helper()
			p.Use("#read")
			p.Await("#found", found)
		}
		act := func(button, preview string) {
			s.Helper()
			p.Use(button)
			p.Await("#preview", preview)
		}
		finish := func(result string) {
			s.Helper()
			p.Use("#confirm")
			p.Await("#result", result)
		}
		p.Use("#view-dead")
		p.Await(".watched", "dead", "1,200", "over its limit of 10")
		p.Use(".watched")
		p.Use("#read")
		p.Await("#workspace", "delivery limit, so no message was touched")
		if strings.Contains(r.log(), "write:") {
			s.Errorf("it wrote unasked:\n%s", r.log())
		}
		p.Use("#consent")
		p.Await(".groups tr", "1,188", "rejected in work")

		p.Fill("#select-header", "order=1111")
		search("1 of 1,200 messages match")
		p.Await("#letter", "order-1111", "\n  \"total\": 12345678901234567890\n", "rejected in work, 1 time")
		act("#replay", "would replay 1 of 1,200")
		finish("Replayed 1 of 1,200")
		p.Use("#close")
		if id := s.head("work").MessageId; id != "order-1111" {
			s.Errorf("%s was replayed", id)
		}

		p.Use("#clear")
		search("1,199 messages")
		p.Use(".groups tr:nth-child(2) .only")
		p.Await("#found", "12 of 1,199")
		act("#download", "12 messages")
		finish("Downloaded 12")
		_, archive := r.request(http.MethodGet, testbrowser.Evaluate[string](p, `file.getAttribute("href")`), "", nil)
		s.check(os.WriteFile(filepath.Join(s.folder, "copy.txt"), []byte(archive), 0o600))
		s.contains(s.run("dlq", "restore", "copy.txt", "--to", "plain", "--vhost", s.vhost, "--yes"), "Restored 12 of 12")
		p.Use("#close")

		p.TabTo("#letters .open button")
		p.Press(kb.ArrowDown)
		p.Await("#letter h1", "order-199")
		p.TabTo("#letters .open input")
		p.Press(" ")
		act("#discard", "would discard 1 of 1,199")
		p.Await("#confirm:disabled")
		p.Fill("#typed", "dead")
		finish("Discarded 1 of 1,199")

		s.awaitDepth("dead", count-2)
		for i := range count {
			if i == 199 || i == 1111 {
				continue
			}
			if got := s.head("dead"); got.MessageId != fmt.Sprint("order-", i) || got.Redelivered {
				s.Fatalf("in place of order %d is %+v", i, got)
			}
		}
		s.contains(r.log(), "write: the replay of dead in vhost "+s.vhost+" begins (--header=order=1111)", "the discard of dead in vhost "+s.vhost+" ended, with 1 of 1,199")
	})
}

func TestLoadAndPlanAndABrokerThatGoesAway(t *testing.T) {
	onBrokers(t, shop, func(s *stage) {
		s.fill("billing", 3)
		_, err := s.channel.Consume("mail", "", false, false, false, false, nil)
		s.check(err)
		s.save(strings.NewReplacer("key: order.created.*", "key: order.new", "billing: {dead", "billing: {message_ttl: 1h, dead").Replace(shop))
		proxy := s.broker.Proxy(s)
		s.environment = proxy.Env()
		p := s.start().open()
		for _, badge := range []string{"3 messages", "empty · 1 consumer", "to replace"} {
			p.Await(".badge", badge)
		}
		p.ClickOn("#view-plan")
		p.Await("#plan-summary", "1 to replace", "lost")
		p.Await(".hazard.error", "needs --migrate")
		p.Await("#routing .error", "billing", "loses keys")

		proxy.Intercept(func(*http.Request) testbroker.Fault { return testbroker.Unavailable })
		p.Await("#broker", "unavailable")
		p.Await("#banners", "keeps trying")
		p.ClickOn("#view-try")
		p.Await("#outcome")
		proxy.Intercept(func(*http.Request) testbroker.Fault { return testbroker.Pass })
		p.Await("#broker", "RabbitMQ "+s.broker.Version)
		p.Expect("#banners", "")
	})
}

func TestTheBrokersOwnTopologyStaysText(t *testing.T) {
	const markup = `<img src=x onerror="window.ran=1">`
	onBrokers(t, "queues: {'"+markup+"': {}, work: {dead_letter: {queue: '"+markup+"'}}}", func(s *stage) {
		s.check(os.Remove(filepath.Join(s.folder, "rmqtopo.yaml")))
		s.check(s.channel.Publish("", markup, false, false, amqp.Publishing{
			MessageId: markup, Body: []byte("</pre>" + markup + "\u202e"), Headers: amqp.Table{markup: markup, "x-exception-message": markup},
		}))
		p := s.start().open()
		p.Await(".source", "the broker's own topology")
		p.Await(".node .name", "<img")
		p.Await("#mode", "Read-only")
		p.ClickOn("#view-dead")
		p.ClickOn(".watched")
		p.ClickOn("#read")
		p.Await("#body", "</pre>"+markup+`\u202e`)
		p.Await("#replay:disabled")
		if made := testbrowser.Evaluate[int](p, `document.querySelectorAll("img").length + (window.ran ?? 0)`); made > 0 {
			s.Error("a name was read as markup")
		}
	})
}
