package testbroker

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

func TestUserHasOnlyItsPermissions(t *testing.T) {
	Each(t, func(t *testing.T, b *Broker) {
		vhost := b.Vhost(t)
		reader := b.User(t, "management", ListOnly(vhost))
		reader.API(t, http.MethodGet, Path("queues", vhost), nil, nil)
		if _, err := reader.Channel(t, vhost).QueueDeclare("q", true, false, false, false, nil); err == nil {
			t.Error("a user without permissions declared a queue")
		}
	})
}

func TestProxyFaults(t *testing.T) {
	Each(t, func(t *testing.T, b *Broker) {
		vhost, proxy := b.Vhost(t), b.Proxy(t)
		for name, c := range map[string]struct {
			fault            Fault
			answered, landed bool
		}{"pass": {Pass, true, true}, "503": {Unavailable, false, false}, "cut/before": {CutBefore, false, false}, "cut/after": {CutAfter, false, true}} {
			proxy.Intercept(func(*http.Request) Fault { return c.fault })
			path := Path("exchanges", vhost, name)
			answered := proxy.Request(t.Context(), http.MethodPut, path, map[string]string{"type": "direct"}, nil) == nil
			landed := b.Request(t.Context(), http.MethodGet, path, nil, nil) == nil
			if answered != c.answered || landed != c.landed {
				t.Errorf("%s: answered %t and landed %t, want %t and %t", name, answered, landed, c.answered, c.landed)
			}
		}
		proxy.ExpectInjected(t, Unavailable, CutBefore, CutAfter)
		connection := proxy.Dial(t, vhost)
		cut := proxy.CutAMQP()
		if cut != 1 {
			t.Errorf("cut %d connections, want 1", cut)
		}
		Eventually(t, "the connection is cut", connection.IsClosed)
		proxy.RefuseAMQP(true)
		if _, err := amqp.Dial(proxy.AMQPURL); err == nil {
			t.Error("connected although AMQP is refused")
		}
	})
}

func TestProxyCutsAtAPublish(t *testing.T) {
	Each(t, func(t *testing.T, b *Broker) {
		proxy := b.Proxy(t)
		proxy.CutAMQPAtNextPublish()
		channel := proxy.Channel(t, b.Vhost(t))
		if err := channel.Confirm(false); err != nil || proxy.CutPublishes() != 0 {
			t.Fatalf("it cut before a publish: %v", err)
		}
		confirmation, err := channel.PublishWithDeferredConfirm("amq.fanout", "", false, false, amqp.Publishing{})
		if err == nil && confirmation.Wait() {
			t.Error("the publish was confirmed")
		}
		if got := proxy.CutPublishes(); got != 1 {
			t.Errorf("%d cuts, want 1", got)
		}
	})
}

func TestTLSListenersDemandClientCertificate(t *testing.T) {
	Each(t, func(t *testing.T, b *Broker) {
		if b.TLS == nil {
			t.Skip("this broker has no TLS listeners of ours")
		}
		authority, err := os.ReadFile(b.TLS.CAFile)
		if err != nil {
			t.Fatal(err)
		}
		client, err := tls.LoadX509KeyPair(b.TLS.CertFile, b.TLS.KeyFile)
		if err != nil {
			t.Fatal(err)
		}
		for _, certificates := range [][]tls.Certificate{nil, {client}} {
			config := &tls.Config{RootCAs: x509.NewCertPool(), Certificates: certificates}
			config.RootCAs.AppendCertsFromPEM(authority)
			response, httpErr := (&http.Client{Transport: &http.Transport{TLSClientConfig: config.Clone()}}).Get(b.TLS.URL + "/api/whoami")
			if httpErr == nil {
				_ = response.Body.Close()
			}
			connection, amqpErr := amqp.DialTLS(b.TLS.AMQPURL, config)
			if amqpErr == nil {
				_ = connection.Close()
			}
			if want := certificates != nil; (httpErr == nil) != want || (amqpErr == nil) != want {
				t.Errorf("with a certificate: %t; HTTP: %v; AMQP: %v", want, httpErr, amqpErr)
			}
		}
	})
}

func TestInstallFallsBackThenExplains(t *testing.T) {
	tools := t.TempDir()
	t.Setenv("PATH", tools)
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	if _, err := Install(t.Context(), Versions(), io.Discard); err == nil || !strings.Contains(err.Error(), EnvURL) {
		t.Errorf("with nothing installed: %v", err)
	}
	server := filepath.Join(tools, "rabbitmq-server")
	if err := os.WriteFile(server, nil, 0o700); err != nil {
		t.Fatal(err)
	}
	if found, err := Install(t.Context(), Versions(), io.Discard); err != nil || len(found) != 1 || found[0].server != server {
		t.Errorf("with a server on PATH: %v, %v", found, err)
	}
}
