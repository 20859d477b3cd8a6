package released

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/apply"
	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
	"github.com/rmqtopo/rmqtopo/simulate"
)

const (
	shopBefore = "testdata/input/before.yaml"
	shopAfter  = "testdata/input/after.yaml"
	faulty     = "testdata/input/faulty.yaml"
)

func TestReleasedJSONOffline(t *testing.T) {
	p := newProgram(t)
	ExpectKept(t, "testdata/json_offline.txt", slices.Concat(
		p.fields(1, "validate", faulty, "--strict"),
		p.fields(0, "simulate", shopAfter, "--exchange", "orders", "--key", "order.created", "--reject", "work=1"),
		p.fields(1, "test", faulty),
		p.fields(0, "diff", shopBefore, shopAfter),
		p.fields(0, "dlq alerts", shopAfter),
		p.fields(0, "explain"),
		p.fields(0, "version"),
	))
}

// The types have the fields that are left out of most output. Those of dlq are guarded in its package.
func TestReleasedJSONOfTypes(t *testing.T) {
	ExpectKept(t, "testdata/json_types.txt", slices.Concat(
		FieldsOfType[simulate.Trace]("simulate.Trace"),
		FieldsOfType[apply.Plan]("apply.Plan"),
		FieldsOfType[apply.Result]("apply.Result"),
	))
}

func TestReleasedJSONOnABroker(t *testing.T) {
	testbroker.Each(t, func(t *testing.T, b *testbroker.Broker) {
		vhost, saved := b.Vhost(t), filepath.Join(t.TempDir(), "saved.plan")
		p := newProgram(t, append(b.Env(), "VHOST="+vhost)...)
		applied := p.fields(0, "apply", shopBefore, "--yes")
		planned := p.fields(0, "plan", shopAfter, "--out", saved)
		savedPlan, err := os.ReadFile(saved)
		must(t, err)
		leaveDeadLetter(t, b, vhost)
		ExpectKept(t, "testdata/json_broker.txt", slices.Concat(
			applied,
			planned,
			FieldsOfOutput(t, "plan --out", savedPlan),
			p.fields(0, "test --live", shopAfter),
			p.fields(0, "dlq status", shopBefore),
			p.fields(0, "dlq peek", "dead", "--vhost", vhost),
			p.fields(0, "dlq replay", "dead", "--vhost", vhost, "--yes"),
		))
	})
}

// leaveDeadLetter has a message die that has every property which a dead letter can keep.
func leaveDeadLetter(t *testing.T, b *testbroker.Broker, vhost string) {
	channel := b.Channel(t, vhost)
	must(t, channel.Publish("", "work", false, false, amqp.Publishing{
		ContentType: "text/plain", ContentEncoding: "identity", DeliveryMode: amqp.Persistent, Priority: 1, CorrelationId: "c",
		ReplyTo: "r", Expiration: "0", MessageId: "m", Timestamp: time.Now(), Type: "t", UserId: b.Username, AppId: "a",
	}))
	testbroker.Eventually(t, "the message has died", func() bool {
		dead, err := channel.QueueDeclarePassive("dead", true, false, false, false, nil)
		must(t, err)
		return dead.Messages == 1
	})
}
