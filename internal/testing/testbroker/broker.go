// Package testbroker gives tests, benchmarks and the demo real RabbitMQ brokers.
//
// Tests call [Each], which uses the brokers listed in RMQTOPO_TEST_URL. The withbrokers
// command starts throwaway ones and sets that variable for the command it runs.
package testbroker

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// The environment variables that name the brokers to test against.
const (
	// EnvURL lists management URLs with an administrator's credentials, separated by commas.
	EnvURL = "RMQTOPO_TEST_URL"
	// EnvAMQPURL lists the matching AMQP URLs, for brokers behind mapped ports.
	EnvAMQPURL = "RMQTOPO_TEST_AMQP_URL"
	// EnvCertificates is the folder of the certificates that the brokers' TLS listeners trust.
	EnvCertificates = "RMQTOPO_TEST_CERTIFICATES"
)

// Broker is a running RabbitMQ node, as one user sees it.
type Broker struct {
	// URL is the management API and AMQPURL the AMQP listener, both with credentials.
	URL, AMQPURL       string
	Username, Password string
	// Version is the release, such as "4.2.5".
	Version string
	// MetricsURL is the root of the Prometheus plugin, or "" without it.
	MetricsURL string
	// TLS is nil unless the broker was started by this package.
	TLS *TLS
}

// TLS holds the listeners that demand a client certificate, and the PEM files for them.
type TLS struct {
	URL, AMQPURL              string
	CAFile, CertFile, KeyFile string
}

// FromEnvironment connects to the brokers that [EnvURL] lists, if any.
func FromEnvironment(ctx context.Context) ([]*Broker, error) {
	var brokers []*Broker
	amqpURLs := splitList(os.Getenv(EnvAMQPURL))
	for i, address := range splitList(os.Getenv(EnvURL)) {
		b, err := connect(ctx, address, os.Getenv(EnvCertificates), map[string]string{})
		if err != nil {
			return nil, fmt.Errorf("broker %d of %s: %w", i+1, EnvURL, err)
		}
		if i < len(amqpURLs) {
			b.AMQPURL = amqpURLs[i]
		}
		brokers = append(brokers, b)
	}
	return brokers, nil
}

func splitList(list string) []string {
	return strings.Fields(strings.ReplaceAll(list, ",", " "))
}

// connect asks a node for its version and its listeners, which it adds to the hosts by protocol.
// A node without its metrics collector lists none.
func connect(ctx context.Context, address, certificates string, hosts map[string]string) (*Broker, error) {
	base, err := url.Parse(address)
	if err != nil || base.User == nil || base.Host == "" {
		return nil, fmt.Errorf("want a URL of the form %s", "http://USER:PASSWORD@HOST:PORT")
	}
	b := &Broker{URL: strings.TrimSuffix(address, "/"), Username: base.User.Username()}
	b.Password, _ = base.User.Password()

	var overview struct {
		Version   string `json:"rabbitmq_version"`
		Node      string
		Listeners []struct {
			Node, Protocol string
			Port           int
		}
	}
	if err := b.Request(ctx, http.MethodGet, "overview", nil, &overview); err != nil {
		return nil, err
	}
	for _, listener := range overview.Listeners {
		if listener.Node == overview.Node {
			hosts[listener.Protocol] = net.JoinHostPort(base.Hostname(), strconv.Itoa(listener.Port))
		}
	}
	if hosts["amqp"] == "" {
		return nil, fmt.Errorf("%s lists no AMQP listener", base.Redacted())
	}
	at := func(scheme, protocol string) string {
		return (&url.URL{Scheme: scheme, User: base.User, Host: hosts[protocol]}).String()
	}
	b.Version, b.AMQPURL = overview.Version, at("amqp", "amqp")
	if host := hosts["http/prometheus"]; host != "" {
		b.MetricsURL = "http://" + host
	}
	if certificates != "" && hosts["https"] != "" && hosts["amqp/ssl"] != "" {
		b.TLS = &TLS{
			URL: at("https", "https"), AMQPURL: at("amqps", "amqp/ssl"),
			CAFile:   filepath.Join(certificates, "ca.pem"),
			CertFile: filepath.Join(certificates, "client.pem"),
			KeyFile:  filepath.Join(certificates, "client.key"),
		}
	}
	return b, nil
}

// Path joins the segments of a management API path, escaping each.
func Path(segments ...string) string {
	escaped := make([]string, len(segments))
	for i, segment := range segments {
		escaped[i] = url.PathEscape(segment)
	}
	return strings.Join(escaped, "/")
}

// Request calls the management API at a path below /api/. It sends body as JSON and
// decodes the answer into result; either may be nil. Deleting what is missing is no error.
func (b *Broker) Request(ctx context.Context, method, path string, body, result any) error {
	var payload bytes.Buffer
	if body != nil {
		if err := json.NewEncoder(&payload).Encode(body); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute) // deleting a large vhost is slow
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, b.URL+"/api/"+path, &payload)
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Close = true // the broker drops idle connections, and a write on one is not retried
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	switch {
	case err != nil:
		return err
	case method == http.MethodDelete && response.StatusCode == http.StatusNotFound:
		return nil
	case response.StatusCode >= http.StatusMultipleChoices:
		return fmt.Errorf("%s %s: %s: %s", method, path, response.Status, answer)
	case result == nil:
		return nil
	}
	return json.Unmarshal(answer, result)
}

// withAddress returns a URL with its credentials or host changed.
func withAddress(address string, change func(*url.URL)) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return address
	}
	change(parsed)
	return parsed.String()
}
