package topology_test

import (
	"fmt"
	"net/http"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
	"github.com/rmqtopo/rmqtopo/topology"
)

// enoughDeliveries is more than the default limit allows.
const enoughDeliveries = 25

// TestDeliveryLimitThatIsNoInteger requeues a message until it dies, and compares the count with the resolved limit.
func TestDeliveryLimitThatIsNoInteger(t *testing.T) {
	testbroker.EachParallel(t, func(t *testing.T, b *testbroker.Broker) {
		version, err := topology.ParseVersion(b.Version)
		if err != nil {
			t.Fatal(err)
		}
		vhost := b.Vhost(t)
		for i, c := range []struct{ argument, policy any }{{"2", nil}, {2.5, nil}, {"2", int64(4)}, {"2", int64(-1)}} {
			name := fmt.Sprint("q", i)
			queue := &topology.Queue{Name: name, Type: topology.Quorum, Durable: true, Arguments: topology.Table{
				"x-delivery-limit": c.argument, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": name + ".dead",
			}}
			model := &topology.Vhost{Name: vhost, Version: version, Queues: []*topology.Queue{queue}}
			if c.policy != nil {
				model.Policies = []*topology.Policy{{Name: name, Pattern: name, ApplyTo: "all", Definition: topology.Table{"delivery-limit": c.policy}}}
			}
			resolved := topology.Resolve(model)
			if len(resolved.Refusals()) > 0 { // 3.13 takes no negative limit in a policy.
				continue
			}
			for _, policy := range model.Policies {
				b.API(t, http.MethodPut, testbroker.Path("policies", vhost, name), topology.Table{"pattern": name, "definition": policy.Definition}, nil)
			}
			b.API(t, http.MethodPut, testbroker.Path("queues", vhost, name+".dead"), topology.Table{"durable": true}, nil)
			b.API(t, http.MethodPut, testbroker.Path("queues", vhost, name), topology.Table{"durable": true, "arguments": queue.BrokerArguments(version)}, nil)
			predicted := int64(enoughDeliveries)
			if limit := resolved.Queue(name).DeliveryLimit; limit.Set {
				predicted = limit.Value + 1
			}
			if seen := deliveriesUntilDeath(t, b.Channel(t, vhost), name); seen != predicted {
				t.Errorf("argument %#v and policy %v: %d deliveries, predicted %d", c.argument, c.policy, seen, predicted)
			}
		}
	})
}

func deliveriesUntilDeath(t *testing.T, channel *amqp.Channel, queue string) (count int64) {
	t.Helper()
	consume := func(name string) <-chan amqp.Delivery {
		deliveries, err := channel.Consume(name, "", false, false, false, false, nil)
		if err != nil {
			t.Fatal(err)
		}
		return deliveries
	}
	alive, dead := consume(queue), consume(queue+".dead")
	if err := channel.PublishWithContext(t.Context(), "", queue, false, false, amqp.Publishing{}); err != nil {
		t.Fatal(err)
	}
	for ; count < enoughDeliveries; count++ {
		select {
		case <-dead:
			return count
		case delivery := <-alive:
			if err := delivery.Reject(true); err != nil {
				t.Fatal(err)
			}
		}
	}
	return count
}
