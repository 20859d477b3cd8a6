package broker_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/rmqtopo/rmqtopo/internal/broker"
)

func TestAnotherProductIsNamed(t *testing.T) {
	for overview, want := range map[string]string{
		`{"lavinmq_version": "2.4.1", "product_name": "LavinMQ", "listeners": [{"port": 5672, "protocol": "amqp"}]}`: `is "LavinMQ 2.4.1", not RabbitMQ`,
		`{"lavinmq_version": "1.0.0", "rabbitmq_version": "3.13.0"}`:                                                 `is "LavinMQ 1.0.0", not RabbitMQ`,
		`{"product_name": "OtherMQ", "product_version": "0.9", "rabbitmq_version": "4.2.0"}`:                         `is "OtherMQ 0.9", not RabbitMQ`,
		`{"product_name": "OtherMQ"}`:  `is "OtherMQ", not RabbitMQ`,
		`{"status": "ok"}`:             "not the management API's answer",
		`{"product_name": "RabbitMQ"}`: "not the management API's answer",
		// An operator or a vendor can rename the product.
		`{"product_name": "Our bus", "product_version": "1", "rabbitmq_version": "4.2.5", "erlang_version": "27"}`: "",
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if strings.HasSuffix(r.URL.Path, "/overview") {
				_, _ = io.WriteString(w, overview)
			} else {
				http.NotFound(w, r)
			}
		}))
		t.Cleanup(server.Close)
		reader, err := broker.NewReader(broker.Config{URL: server.URL})
		check(t, err)
		t.Cleanup(reader.Close)
		if want == "" {
			_, err = reader.Overview(t.Context())
			check(t, err)
		} else {
			_, err = reader.ReadVhost(t.Context(), "/")
			expectError(t, err, want)
		}
	}
}
