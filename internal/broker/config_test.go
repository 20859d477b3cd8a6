package broker

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func writeFile(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestConfigResolves(t *testing.T) {
	for want, config := range map[string]Config{
		"http://localhost:15672 guest guest": {},
		"https://h/rabbit u p/#":             {URL: "https://u:p%2F%23@h/rabbit/api/", Username: "other", Password: "other"},
		"http://h:1 u given":                 {URL: " http://u@h:1/#/queues\n", Password: "given"},
		"http://h given given":               {URL: "http://h", Username: "given", Password: "given"},
		"http://h u from file":               {URL: "http://u:p@h", PasswordFile: writeFile(t, "from file\r\n")},
	} {
		s, err := config.resolve()
		if err != nil {
			t.Fatal(err)
		}
		if got := s.endpoint.String() + " " + s.username + " " + s.password; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestBadSettingsAreExplainedWithoutThePassword(t *testing.T) {
	for _, c := range []struct {
		config Config
		want   string
	}{
		{Config{URL: "http://u:s3cret/x@h"}, "percent-encode"},
		{Config{URL: "http://u:12/s3cret@h"}, "percent-encode"},
		{Config{URL: "http://u:#s3cret@h"}, "percent-encode"},
		{Config{URL: "http://u:?s3cret@h"}, "percent-encode"},
		{Config{URL: "http://u:s3cret%zz@h"}, "percent-encode"},
		{Config{URL: "u:s3cret@h"}, "must start with http:// or https://"},
		{Config{URL: "amqp://u:s3cret@h"}, "must start with http://"},
		{Config{URL: "http://u:s3cret@"}, "no host"},
		{Config{AMQPURL: "http://u:s3cret@h"}, "must start with amqp://"},
		{Config{PasswordFile: writeFile(t, "\n")}, "is empty"},
		{Config{URL: "https://h", CACert: writeFile(t, "s3cret")}, "no PEM certificate"},
		{Config{URL: "https://h", ClientCert: writeFile(t, "s3cret")}, "client certificate"},
		{Config{URL: "https://h", ClientKey: "key.pem"}, "--client-cert"},
		{Config{URL: "http://h", CACert: "ca.pem"}, "neither URL uses TLS"},
		{Config{Timeout: -1}, "positive"},
	} {
		if _, err := c.config.resolve(); err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%+v: got %v, want %q", c.config, err, c.want)
		}
	}
}

func TestAMQPAddressIsDerived(t *testing.T) {
	const plain, encrypted = `{"protocol": "amqp", "port": 1}`, `{"protocol": "amqp/ssl", "port": 2}`
	for _, c := range []struct{ scheme, listeners, want string }{
		{"http", "", "amqp://127.0.0.1:5672"},
		{"http", plain + "," + encrypted, "amqp://127.0.0.1:1"},
		{"http", plain + `, {"protocol": "amqp", "port": 3, "node": "this"}`, "amqp://127.0.0.1:3"},
		{"http", encrypted, "amqps://127.0.0.1:2"},
		{"https", plain + "," + encrypted, "amqps://127.0.0.1:2"},
		{"https", plain, "amqps://127.0.0.1:5671"},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, `{"rabbitmq_version": "4.2.5", "node": "this", "listeners": [`+c.listeners+`]}`)
		}))
		t.Cleanup(server.Close)
		writer, err := NewWriter(Config{URL: server.URL})
		if err != nil {
			t.Fatal(err)
		}
		if _, err := writer.Overview(t.Context()); err != nil {
			t.Fatal(err)
		}
		writer.client.endpoint.Scheme = c.scheme
		if got, err := writer.amqpAddress(t.Context()); err != nil || got.String() != c.want {
			t.Errorf("%s with %s: got %v, %v; want %s", c.scheme, c.listeners, got, err, c.want)
		}
	}
}
