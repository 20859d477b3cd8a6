package broker_test

import (
	"errors"
	"net/http"
	"testing"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
)

func TestWhatIsReadAheadServesOneReadingOfItsOwnVhost(t *testing.T) {
	testbroker.Each(t, func(t *testing.T, b *testbroker.Broker) {
		vhost := b.Vhost(t)
		reader, err := broker.NewReader(broker.Config{URL: b.URL})
		check(t, err)
		t.Cleanup(reader.Close)
		reader.ReadAhead(t.Context(), vhost)
		if _, err := reader.ReadVhost(t.Context(), b.VhostName(t)); !errors.Is(err, broker.ErrNotFound) {
			t.Errorf("a missing vhost gives %v", err)
		}
		_, err = reader.ReadVhost(t.Context(), vhost)
		check(t, err)
		b.API(t, http.MethodPut, testbroker.Path("queues", vhost, "later"), map[string]bool{"durable": true}, nil)
		state, err := reader.ReadVhost(t.Context(), vhost)
		check(t, err)
		if len(state.Vhost.Queues) != 1 {
			t.Errorf("the second reading has %d queues", len(state.Vhost.Queues))
		}
	})
}
