package dlq

import (
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/text/group"
	"github.com/rmqtopo/rmqtopo/topology"
)

// frameworkQueues are declared as Spring AMQP, MassTransit and NServiceBus do it.
const frameworkQueues = `
exchanges:
  shop: {type: topic}
  recovered: {type: topic}
  submit: {type: fanout}
  submit_error: {type: fanout}
  submit_skipped: {type: fanout}
  sales: {type: fanout}
  error: {type: fanout}
queues:
  billing: {bindings: [{exchange: shop, key: order.paid}, {exchange: shop, key: order.all}]}
  shipping: {bindings: [{exchange: shop, key: order.packed}, {exchange: shop, key: order.all}]}
  refunds: {bindings: [{exchange: shop, key: payment.failed}]}
  pager: {bindings: [{exchange: shop, key: "error.#"}]}
  set-aside: {bindings: [{exchange: recovered, key: "error.#"}]}
  submit: {bindings: [{exchange: submit}]}
  submit_error: {bindings: [{exchange: submit_error}]}
  submit_skipped: {bindings: [{exchange: submit_skipped}]}
  sales: {bindings: [{exchange: sales}]}
  error: {type: quorum, delivery_limit: 20, bindings: [{exchange: error}]}
`

func TestSpringsRecoveredMessagesGoBack(t *testing.T) {
	onEachBroker(t, frameworkQueues, func(s *stage) {
		for key, exchange := range map[string]string{"order.paid": "shop", "order.packed": "shop", "order.all": "shop", "refunds": ""} {
			s.publish("recovered", "error."+key, amqp.Publishing{MessageId: key, Headers: amqp.Table{
				"x-original-exchange": exchange, "x-original-routingKey": key, "x-exception-message": "no currency",
				"x-exception-stacktrace": "org.example.ListenerFailed: threw\n\tat a.b(C.java:1)\nCaused by: java.lang.IllegalStateException: no currency\n\t... 3 more",
			}})
		}
		stdout, _ := s.run(0, "peek", "set-aside")
		contains(s, stdout, "failed in billing, key order.paid, age unknown", "exception (Spring AMQP): java.lang.IllegalStateException: no currency")
		s.replay("set-aside", ReplayOptions{}, "1 to billing", "1 to refunds", "1 to shipping", "1 unclear_origin")
		again := s.take("billing")
		equal(s, "key", again.RoutingKey, "order.paid")

		// It fails again, and the recoverer records the exchange that the replay used.
		again.Headers["x-original-exchange"] = again.Exchange
		s.publish("recovered", "error.order.paid", amqp.Publishing{Headers: again.Headers})
		s.replay("set-aside", ReplayOptions{}, "1 to billing", "1 unclear_origin")
	})
}

func TestMassTransitsFaultsGoBack(t *testing.T) {
	onEachBroker(t, frameworkQueues, func(s *stage) {
		fault := func(exception, address string) amqp.Publishing {
			return amqp.Publishing{Headers: amqp.Table{
				"MT-Reason": "fault", "MT-Fault-ExceptionType": exception, "MT-Fault-Message": "it broke",
				"MT-Fault-InputAddress": address, "MT-Fault-Timestamp": "2024-05-06T07:08:09.1234567Z",
			}}
		}
		s.publish("submit_error", "", fault("System.TimeoutException", "rabbitmq://broker/shop/submit?bind=true"),
			fault("System.TimeoutException", "rabbitmqs://broker:5671/submit"), fault("System.FormatException", ""))
		s.publish("submit_skipped", "", amqp.Publishing{Headers: amqp.Table{"MT-Reason": "dead-letter"}})
		equal(s, "groups", s.peek("submit_error", 5).Groups, []Group{
			{Origin: Origin{Failed, "submit", ""}, Exception: "System.TimeoutException", Count: 2},
			{Origin: Origin{Failed, "submit", ""}, Exception: "System.FormatException", Count: 1},
		})
		s.replay("submit_error", ReplayOptions{Filter: Filter{Until: time.Date(2024, 5, 6, 7, 8, 8, 0, time.UTC)}}, "3 filtered")
		s.replay("submit_error", ReplayOptions{Filter: Filter{Exceptions: []string{"FormatException"}}}, "1 to submit", "2 filtered")
		s.replay("submit_error", ReplayOptions{Filter: Filter{Until: time.Date(2024, 5, 6, 7, 8, 9, 0, time.UTC)}}, "2 to submit")
		s.replay("submit_skipped", ReplayOptions{Filter: Filter{Reasons: []string{"skipped"}}}, "1 to submit")
	})
}

func TestNServiceBussFailuresGoBack(t *testing.T) {
	onEachBroker(t, frameworkQueues, func(s *stage) {
		for _, queue := range []string{"sales", "billing", "sales", "gone"} {
			s.publish("error", "", amqp.Publishing{Headers: amqp.Table{
				"NServiceBus.FailedQ": queue, "NServiceBus.TimeOfFailure": "2024-05-06 07:08:09:123456 Z",
				"NServiceBus.ExceptionInfo.ExceptionType": "System.Exception", "NServiceBus.ExceptionInfo.Message": "BOOM",
				// A delayed retry has left this, and it is not why the message is here.
				facts.DeathsHeader: diedIn("nsb.v2.delay-level-00", 1)[0].Headers[facts.DeathsHeader],
			}})
		}
		stdout, _ := s.run(0, "peek", "error", "--rotate", "--since", "2024-05-06T07:08:09Z", "--until", "2024-05-06T07:08:10Z")
		contains(s, stdout, "failed in sales", "exception (NServiceBus): System.Exception: BOOM")
		s.replay("error", ReplayOptions{}, "1 to billing", "2 to sales", "1 target_missing gone")
	})
}

func TestFrameworksErrorQueuesAreWatched(t *testing.T) {
	want := []string{"error", "set-aside", "submit_error", "submit_skipped"}
	name := func(w Watched) string { return w.Queue }
	equal(t, "in the file", group.Names(Watch(topology.Resolve(parse(frameworkQueues))), name), want)
	onEachBroker(t, frameworkQueues, func(s *stage) {
		stdout, _ := s.run(0, "status", "--from-broker", "-o", "json")
		equal(s, "on the broker", group.Names(decode[Status](stdout).Queues, func(q QueueStatus) string { return q.Name }), want)
	})
}
